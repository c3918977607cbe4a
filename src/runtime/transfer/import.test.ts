import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { writeCallEnd } from '../../boxes/call-end.js';
import { readToolBox, writeToolBox } from '../../boxes/tool-boxes.js';
import { Copy } from './copy.js';
import { importFrom } from './import.js';

const NOW = Date.UTC(2030, 0, 1);
const clean = readFileSync(new URL('../../../test/fixtures/export-v1/chat.full.jsonl', import.meta.url), 'utf8');
const lines = clean.trimEnd().split('\n');
const values = lines.map((line) => JSON.parse(line));
const lineOf = (matches) => values.findIndex(matches) + 1;
const PICTURE = lineOf(({ box }) => box?.type === 'User Attachment');
const RESULT = lineOf(({ box }) => box?.type === 'Tool Result');
const KEY = lineOf(({ key }) => key?.startsWith('\nposition'));
const END = lines.length;

/** What an import would store. */
async function importOf(source, now, lineBytes = 1_000_000) {
  const stored = [];
  const store = { create: async (_id, conversation) => stored.push(conversation) };
  await importFrom(source, { now, lineBytes, begin: (empty) => new Copy(store, 'c', empty) });
  return stored[0];
}

const changed = (line, fields) => lines.with(line - 1, JSON.stringify({ ...values[line - 1], ...fields })).join('\n');
const changedBox = (line, fields) => changed(line, { box: { ...values[line - 1].box, ...fields } });
const without = (line) => lines.toSpliced(line - 1, 1).join('\n');
const endedAt = (time) =>
  writeToolBox({ ...readToolBox(values[RESULT - 1].box), metadata: writeCallEnd({ ending: 'done', endedAt: time }) });

test('a full export reads the same with a byte order mark, CRLF and blank lines', async () => {
  const imported = await importOf(clean, NOW);
  expect(imported).toMatchObject({
    agent: 'painter',
    overview: { control: { settings: { context: { tenant: 'acme' } } } },
  });
  expect(imported.boxes.map(({ time }) => time)).toEqual(values.flatMap(({ time }) => time ?? []));
  expect([imported.files.size, imported.keys.size]).toEqual([2, 2]);
  expect(await importOf(Buffer.from(`\uFEFF\r\n${lines.join('\r\n \r\n')}\r\n\r\n`), NOW)).toEqual({
    ...imported,
    incarnation: expect.any(String),
  });
});

test('a full export that is cut short anywhere is refused', async () => {
  const cuts = lines.flatMap((line) => [clean.indexOf(line) + 1, clean.indexOf(line) + line.length]).slice(0, -1);
  for (const cut of cuts) {
    await expect(importOf(clean.slice(0, cut), NOW)).rejects.toMatchObject({ code: 'invalid_history' });
  }
  await expect(importOf(without(END), NOW)).rejects.toThrow(`Line ${END - 1} is not valid: the export stops there`);
});

test.each([
  ['another format', changed(1, { format: 'other' }), 1, 'format'],
  ['a context that is a list', changed(1, { settings: { title: '', context: [] } }), 1, 'context'],
  ['negative usage', changed(1, { usage: { ...values[0].usage, inputTokens: -1 } }), 1, 'inputTokens'],
  ['a time in microseconds', changed(1, { createdAt: NOW * 1000 }), 1, 'createdAt'],
  ['a time in seconds', changed(1, { createdAt: NOW / 1000 }), 1, 'createdAt'],
  ['an offset of a week', changed(1, { utcOffsets: [[NOW, 10_080]] }), 1, 'utcOffsets'],
  ['a parent', changed(1, { parent: 'other' }), 1, 'parent'],
  ['no header', without(1), 1, 'not a box'],
  ['a negative time', changed(2, { time: { from: -1, to: NOW } }), 2, 'time.from'],
  ['an absurd end of a call', changedBox(RESULT, endedAt(1e20)), RESULT, 'endedAt'],
  ['a missing box', without(3), 3, 'ID must be 2'],
  ['a missing key', without(KEY), END - 1, 'keys'],
  ['a repeated key', changed(KEY + 1, values[KEY - 1]), KEY + 1, 'same key'],
  ["a call's token", changed(KEY, { key: '\ntoken a/1' }), KEY, 'key of a message'],
  ['a position that is no number', changed(KEY, { value: 'x' }), KEY, 'box number'],
  ['a second export after it', clean + clean, END + 1, 'after the end'],
])('a full export with %s is refused at its line', async (_name, source, line, problem) => {
  await expect(importOf(source, NOW)).rejects.toMatchObject({
    code: 'invalid_history',
    message: expect.stringMatching(new RegExp(`^Line ${line} .*${problem}`)),
  });
});

test('neither form can refer to a stored picture', async () => {
  const { boxes } = await importOf(clean, NOW);
  const reference = boxes[PICTURE - 2].box;
  await expect(importOf(changedBox(PICTURE, reference), NOW)).rejects.toThrow(/^Line 3 .*stored file/);
  const plain = boxes.map(({ box }) => JSON.stringify(box)).join('\n');
  await expect(importOf(plain, NOW)).rejects.toThrow(/^Line 2 .*stored file/);
});

test('a newer version is refused as such, whatever else it holds', async () => {
  await expect(importOf(changed(1, { version: 3, more: true }), NOW)).rejects.toMatchObject({
    code: 'store_too_new',
    message: expect.stringMatching(/format 3.*Upgrade/),
  });
});

test('an endless line is refused at the limit, and one of too many values before it is parsed', async () => {
  async function* endless() {
    yield `${lines[0]}\n`;
    for (;;) yield Buffer.alloc(1000, 'x');
  }
  await expect(importOf(endless(), NOW)).rejects.toThrow(/^Line 2 is over the limit importLineBytes of 1000000/);
  await expect(importOf(`[${'{},'.repeat(60_000)}`, NOW)).rejects.toThrow(/^Line 1 .*JSON values/);
});
