import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { open } from '../../src/index.js';
import { call } from '../../src/testing/index.js';
import { runCommand, scratchFile } from '../support/command.js';
import { heldTool, openOn, outline, resultsOf, setUp, startModel, stateOf } from '../support/harness.js';
import { collect, exportOf } from '../support/histories.js';

async function filesOf(folder: string) {
  const paths = (await readdir(folder, { recursive: true })).sort().map((name) => join(folder, name));
  const read = async (path, { mode }) => ({ path, mode, bytes: await readFile(path).catch(() => Buffer.alloc(0)) });
  return Promise.all(paths.map(async (path) => read(path, await stat(path))));
}

test('a fork or an import closes its open calls, starts quiet, and goes its own way', async () => {
  const slow = heldTool('slow', { rerun: true });
  const { model, runtime, chat } = await setUp(({ message }) => (message === 'Go.' ? call('slow') : 'Ok.'), {
    tools: [slow.tool],
  });
  await chat.send('Go.');
  await stateOf(chat, 'waiting');
  const boxes = await chat.boxes();
  const asked = model.requests.length;
  await runtime.import('imported', runtime.export('chat'));
  for (let at = 0; at <= boxes.length; at += 1) {
    expect(await runtime.fork('chat', `at-${at}`, { at })).toMatchObject({ paused: false, status: { state: 'quiet' } });
    const fork = await runtime.conversation(`at-${at}`);
    await fork.settled();
    const copied = await fork.boxes();
    expect(copied.slice(0, at)).toEqual(boxes.slice(0, at));
    expect(outline(copied.slice(at))).toEqual(at < 3 ? [] : [expect.stringMatching(/^Tool Result: error .*not run/)]);
  }
  expect(await runtime.read('imported')).toEqual(await runtime.read(`at-${boxes.length}`));
  expect([model.requests.length, slow.runs.length]).toEqual([asked, 1]);

  slow.finish('built');
  const fork = await runtime.conversation('at-3');
  await fork.ask('Go.');
  expect(resultsOf(await fork.boxes()).at(-1)).toMatchObject({ callId: expect.stringMatching(/\/2$/), text: 'built' });
  await chat.settled();
  expect(resultsOf(await chat.boxes())).toMatchObject([{ text: 'built' }]);
  await expect(runtime.fork('at-0', 'chat')).rejects.toMatchObject({ code: 'already_exists' });
  await expect(runtime.import('chat', exportOf(1))).rejects.toMatchObject({ code: 'already_exists' });
});

test('delete ends the work, erases the text from the disk, and frees the ID and its keys', async () => {
  const slow = heldTool('slow');
  const { model, runtime, chat } = await setUp(({ message }) => (message === 'A secret.' ? call('slow') : 'Ok.'), {
    tools: [slow.tool],
  });
  const asking = expect(chat.ask('A secret.', { key: 'k' })).rejects.toMatchObject({
    code: expect.stringMatching(/not_found|closed/),
  });
  (await slow.started).signal.addEventListener('abort', () => slow.finish('aborted'));
  await runtime.delete('chat');
  await asking;
  expect((await slow.started).signal.aborted).toBe(true);
  expect(await runtime.list()).toEqual([]);

  const fresh = await runtime.conversation('chat');
  await expect(chat.send('Hi.')).rejects.toMatchObject({ code: 'not_found' });
  await fresh.ask('Hi.', { key: 'k' });
  expect(await fresh.boxes()).toHaveLength(2);
  // Reading the database itself from this process would drop SQLite's locks on it.
  expect((await readFile(join(model.data, 'meanwhile.db-wal'))).includes('A secret.')).toBe(false);
  await runtime.close();
  expect((await filesOf(model.data)).filter(({ bytes }) => bytes.includes('A secret.'))).toEqual([]);
});

describe('import', () => {
  const clean = exportOf(4, (id) => `é漢😀\u2028 ${id}\r\n`);
  const lines = clean.trimEnd().split('\n');
  const replaced = (line, text) => lines.with(line - 1, text).join('\n');

  test('reads the same with a byte order mark, CRLF, blank lines, or a byte at a time', async () => {
    const runtime = await openOn(await startModel([]));
    const messy = `\uFEFF\r\n${lines.join('\r\n \r\n')}`;
    async function* bytewise() {
      for (const byte of Buffer.from(messy)) yield Uint8Array.of(byte);
    }
    for (const [index, source] of [clean, `\uFEFF${clean}`, messy, Buffer.from(messy), bytewise()].entries()) {
      await runtime.import(`c${index}`, source);
      expect((await collect(runtime.export(`c${index}`, { full: false }))).join('')).toBe(clean);
    }
  });

  test('names the damaged line, and imports nothing', async () => {
    const runtime = await openOn(await startModel([]));
    const box = (fields) => JSON.stringify({ ...JSON.parse(lines[2]), ...fields });
    for (const [source, problem] of [
      [clean.slice(0, -9), /Line 4 .*one whole box/],
      [`\n\n${replaced(2, '')}`, /Line 5 .*ID must be 2/],
      [clean.replaceAll('\n', '\r'), /Line 1 .*bare CR/],
      [clean + clean, /Line 5 .*ID must be 5/],
      [replaced(3, 'null'), /Line 3 .*not a box/],
      [replaced(3, box({ contents: 7 })), /Line 3 .*contents/],
      [replaced(3, box({ hiddenType: 'k1.tool-result/v1' })), /Line 3 .*hidden contents/],
      [replaced(3, box({ hiddenType: 'meanwhile.checkpoint/v1' })), /Line 3 .*checkpoint/],
      [Buffer.from(`${exportOf(1)}${lines[1]}`, 'latin1'), /Line 2 .*UTF-8/],
      [Buffer.from(`\uFEFF${clean}`, 'utf16le'), /Line 1 .*UTF-8/],
    ]) {
      await expect(runtime.import('copy', source)).rejects.toMatchObject({
        code: 'invalid_history',
        message: expect.stringMatching(problem),
      });
    }
    expect(await runtime.list()).toEqual([]);
  });
});

test('the command imports, forks, exports and deletes', async () => {
  const model = await startModel([]);
  const run = (args, input?) => runCommand(model, args, { input });
  const file = await scratchFile(model, 'chat.jsonl', `\uFEFF${exportOf(4).replaceAll('\n', '\r\n')}`);
  expect(await run(['import', 'a', file])).toMatchObject({ code: 0 });
  expect(await run(['fork', 'a', 'b', '--at', '2'])).toMatchObject({ code: 0 });
  const [exported, deleted, damaged, empty] = await Promise.all([
    run(['export', 'b', '--no-full']),
    run(['delete', 'a']),
    run(['import', 'c'], `${exportOf(1)}{"id":`),
    run(['import', 'd']),
  ]);
  expect(exported.stdout).toBe(exportOf(2));
  expect(empty).toMatchObject({ code: 2, stderr: expect.stringContaining('empty') });
  expect(deleted.code).toBe(0);
  expect(damaged).toMatchObject({ code: 1, stderr: expect.stringContaining('Line 2') });
  expect(await (await openOn(model)).list()).toMatchObject([{ id: 'b' }]);
});

test('a store of a newer format is refused, and left as it was to the byte', async () => {
  const { model, runtime } = await setUp([]);
  await runtime.close();
  const db = new Database(join(model.data, 'meanwhile.db'));
  db.pragma('user_version = 1000');
  db.close();
  const before = await filesOf(model.data);
  await expect(open({ data: model.data, codex: model.codex })).rejects.toMatchObject({
    code: 'store_too_new',
    message: expect.stringContaining('Upgrade'),
  });
  expect(await filesOf(model.data)).toEqual(before);
});

test.skipIf(process.platform === 'win32')('only their owner can read the files of a store in use', async () => {
  const { model } = await setUp([]);
  const names = await readdir(model.data, { recursive: true });
  expect(names).toContain('meanwhile.db-wal');
  for (const name of ['.', ...names]) expect((await stat(join(model.data, name))).mode & 0o077, name).toBe(0);
});
