import { readFileSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { fileContent } from '../../src/acp/tool-call.js';
import { filePartOf } from '../../src/ai-sdk/parts.js';
import { connect } from '../../src/client/index.js';
import { tool } from '../../src/index.js';
import { createHandler } from '../../src/server/index.js';
import { readAttachment } from '../../src/state/index.js';
import { call } from '../../src/testing/index.js';
import { pdfText } from '../../src/tools/files/pdf.js';
import { setUp } from '../support/harness.js';
import { pdfOf, printing } from '../support/pdf.js';
import { useRunningTime } from '../support/running-time.js';
import { failure, inWorkspace } from '../support/tools.js';

// ReportLab, pypdf and Pillow wrote these.
const fixture = (name) => readFileSync(new URL(`../fixtures/files/${name}`, import.meta.url));
const read = (bytes, options = {}) =>
  pdfText(bytes, { subject: 'a.pdf', maxChars: 1e6, limit: 'the limit', ...options });

const REPORT = pdfOf(['Café (net)\n12 euros', '', 'The end']);
const TEXT =
  '[Page 1 of 3]\nCafé (net)\n12 euros\n\n[Page 2 of 3]\n(This page has no text.)\n\n[Page 3 of 3]\nThe end\n';

test.concurrent.for([
  ['a scan says that it has no text', fixture('scan.pdf'), /^\(This PDF has 1 page and no text\./],
  ['one that only forbids printing is read', fixture('restricted.pdf'), /^\[Page 1 of 1\]\nSecret terms\n$/],
  ['a font that cannot be decoded leaves a note', fixture('cjk.pdf'), /Invoice\n\(Text in a font that cannot be/],
  [
    'a damaged page leaves a note, and the others are read',
    pdfOf(['One', Buffer.from('x\x9c\xff\xff garbage', 'latin1'), 'Three']),
    /One\n\n\[Page 2 of 3\]\n\(A part of this page is damaged.*\nThree\n$/s,
  ],
  [
    'what was typed into a form or a comment is read',
    pdfOf(['Name:'], {
      inPage: '/Annots [4 0 R 5 0 R]',
      objects: ['/Widget /FT /Tx /T (who) /V (Ada)', '/Text /Contents (Check this)'].map(
        (fields) => `<< /Type /Annot /Rect [0 0 99 20] /Subtype ${fields} >>`,
      ),
    }),
    /Name:\n\[Comment\] Check this\n\[Field\] who: Ada\n$/,
  ],
])('%s', async ([, bytes, text], { expect }) => {
  expect(await read(bytes)).toMatch(text);
});

test.concurrent.for([
  ['half a file', REPORT.subarray(0, REPORT.length / 2), {}, 'invalid_argument', /damaged PDF: it is cut short/],
  ['no structure', Buffer.from('%PDF-1.7\nnothing\n%%EOF'), {}, 'invalid_argument', /damaged PDF: Invalid PDF/],
  ['a password', fixture('password.pdf'), {}, 'invalid_argument', /encrypted PDF\. Save a copy with no password/],
  ['too much text', REPORT, { maxChars: 50 }, 'limit_exceeded', /by page 2 of 3, its text is over the limit/],
  ['too little time', REPORT, { timeoutMs: 1 }, 'limit_exceeded', /takes over 0\.001 s/],
  [
    'a page that unpacks to 100 MB',
    pdfOf([deflateSync(Buffer.concat([printing('Hi'), Buffer.alloc(1e8, ' ')]), { level: 1 })]),
    { memoryBytes: 160 << 20 },
    'limit_exceeded',
    /takes over 160 MiB of memory/,
  ],
])('a PDF with %s is refused with the cause', async ([, bytes, options, code, message], { expect }) => {
  await expect(read(bytes, options)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
});

test('read_file gives a PDF by page and in parts, other calls do not wait for it, and it is never written over', async () => {
  const { use, workspace } = await inWorkspace();
  await writeFile(join(workspace, 'a.pdf'), REPORT);
  const reading = use('read_file', { path: 'a.pdf' });
  const writing = use('write_file', { path: 'b', content: '' });
  expect(await Promise.race([reading, writing])).toMatchObject({ text: 'Wrote 0 bytes to b.' });
  expect(await reading).toEqual({ status: 'ok', text: TEXT });
  expect((await use('read_file', { path: 'a.pdf', offset: 8 })).text).toBe(
    '[Page 3 of 3]\nThe end\n(Lines 8 to 9 of 9.)',
  );

  expect(await use('edit_file', { path: 'a.pdf', old_text: 'Type', new_text: '' })).toEqual(failure(/It is a PDF/));
  expect(await use('write_file', { path: 'a.pdf', content: TEXT })).toEqual(failure(/delete it first/));
  expect(await readFile(join(workspace, 'a.pdf'))).toEqual(REPORT);
});

test("a message's PDF is stored as its text, in order, and a bad one stores nothing", async () => {
  useRunningTime();
  const { model, runtime, chat } = await setUp(() => 'Read.');
  const send = (text, data) => chat.send(text, { attachments: [{ name: 'report.pdf', data }] });
  const [refused] = await Promise.allSettled([
    send('Bad.', REPORT.subarray(0, 99)),
    send('First.', REPORT),
    chat.send('Second.'),
  ]);
  expect(refused.reason).toMatchObject({
    code: 'invalid_argument',
    message: 'report.pdf is a damaged PDF: it is cut short.',
  });
  await chat.settled();
  expect(model.requests[0].text).toContain(`Name: report.pdf\nMedia Type: application/pdf\n${TEXT}`);
  const boxes = (await chat.boxes()).filter(({ type }) => type.startsWith('User'));
  expect(boxes.map((box) => readAttachment(box)?.text ?? box.contents)).toEqual(['First.', TEXT, 'Second.']);

  // No surface hands the text out as a PDF.
  const file = readAttachment(boxes[1]);
  expect([filePartOf(file).mediaType, fileContent(file).resource.mimeType]).toEqual(['text/plain', 'text/plain']);
  const token = 'a'.repeat(32);
  const handler = createHandler(runtime, { token });
  const fetch = (url, init) => handler(new Request(url, init));
  const headers = { authorization: `Bearer ${token}` };
  const saved = await fetch(`http://127.0.0.1/v1/conversations/chat/attachments/${boxes[1].id}`, { headers });
  expect([saved.headers.get('content-disposition'), await saved.text()]).toEqual([
    expect.stringMatching(/\.pdf\.txt$/),
    TEXT,
  ]);

  // Reading takes longer than this client lets a server be silent.
  const client = connect({ url: 'http://127.0.0.1', token, fetch, timeoutMs: 300, retryMs: 0 });
  const remote = await client.conversation('remote');
  await remote.send('Look.', { attachments: [{ name: 'report.pdf', data: REPORT }] });
  expect(readAttachment((await remote.boxes())[1])).toEqual(file);
  await client.close();
});

test("a tool's PDFs reach the model as redacted text, and neither a bad one nor the time to read them fails the call", async () => {
  const run = (_input, { attach }) => {
    attach({ name: 'report.pdf', data: REPORT });
    attach({ name: 'locked.pdf', data: fixture('password.pdf') });
    return 'fetched';
  };
  const times = { graceMs: 30_000, timeoutMs: 5 };
  const tools = [tool({ name: 'fetch', description: 'Fetches.', input: z.object({}), ...times, run })];
  const { model, chat } = await setUp([call('fetch'), 'Read.'], { tools, redact: (text) => text.replace('12', 'XX') });
  await chat.ask('Go.');
  const { results, text } = model.requests[1];
  expect(results).toMatchObject([{ status: 'ok', text: 'fetched' }]);
  expect(text).toContain(TEXT.replace('12', 'XX'));
  expect(text).toContain('(Not read. locked.pdf is an encrypted PDF.');
});
