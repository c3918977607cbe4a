import { expect, test } from 'vitest';
import { connect, own } from '../support/mcp.js';
import { httpServer } from '../support/mcp-http-server.js';

const text = (value) => ({ type: 'text', text: value });
const memo = { memos: [{ id: 1 }], more: false };

const SUCCESSES = [
  [{ content: [text('Found 1 memo.')], structuredContent: memo }, `Found 1 memo.\n${JSON.stringify(memo)}`],
  [
    { content: [text('{"more": false, "memos": [{"id": 1}]}')], structuredContent: memo },
    '{"more": false, "memos": [{"id": 1}]}',
  ],
  [{ content: [text('{"more":false}')], structuredContent: memo }, `{"more":false}\n${JSON.stringify(memo)}`],
  [{ content: [text('')], structuredContent: memo }, JSON.stringify(memo)],
  [{ content: [text('Paris')], structuredContent: { result: 'Paris' } }, 'Paris'],
  [{ structuredContent: [0] }, '[0]'],
  [{ structuredContent: { id: '#1234567890123456789', n: '#7' } }, '{"id":"1234567890123456789","n":7}'],
  [
    { content: [text('{"id":1234567890123456789}')], structuredContent: { id: '#1234567890123456789' } },
    '{"id":1234567890123456789}',
  ],
  [{ content: [text('Saved.')] }, 'Saved.'],
  [{ content: [text('é漢😀\u2028\r\n')], structuredContent: null, isError: null, _meta: null }, 'é漢😀\u2028\r\n'],
  [{ content: 'Saved.', isError: 'false' }, 'Saved.'],
  [{ content: text('Saved.') }, 'Saved.'],
  [{ content: [text(memo), null, 0, 'plain'] }, `${JSON.stringify(memo)}\n0\nplain`],
  [
    {
      content: [
        { type: 'json', json: 1 },
        { type: 'image', url: 'a' },
      ],
    },
    '{"type":"json","json":1}\n{"type":"image","url":"a"}',
  ],
  [{ content: [{ type: 'resource', resource: { text: 'a' } }] }, 'A resource:\na'],
  [{ toolResult: 'Saved.' }, '{"toolResult":"Saved."}'],
  ['Saved.', 'Saved.'],
  [[text('Saved.')], 'Saved.'],
  [false, 'false'],
  [null, ''],
];

const FAILURES = [
  [{ result: { isError: true, content: [text('No.')], structuredContent: { why: 1 } } }, 'No.\n{"why":1}'],
  [{ error: { code: -32602, message: 'No.', data: { field: 'a' } } }, 'No.\n{"field":"a"}'],
  [{ error: 'No.', result: null }, 'No.'],
];

test.each(['stdio', 'json', 'events', 'sse'])('a result of any shape is passed on over %s', async (framing) => {
  const outputSchema = { type: 'object', required: ['id'], properties: { id: { $ref: '#/nowhere' } } };
  const listings = [{ name: 'reply', outputSchema }];
  const { use } = await connect(framing === 'stdio' ? own : { url: (await httpServer({ framing, listings })).url });
  for (const [result, text] of SUCCESSES) expect(await use('s__reply', { result })).toEqual({ status: 'ok', text });
  expect(await use('s__reply', { result: 'Saved.', error: null, took: 3 })).toEqual({ status: 'ok', text: 'Saved.' });
  for (const [fields, text] of FAILURES) expect(await use('s__reply', fields)).toEqual({ status: 'error', text });
});
