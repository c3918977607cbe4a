import fc from 'fast-check';
import { expect, test } from 'vitest';
import { newBox } from './box.js';
import { parseCallId, sessionToHex } from './call-id.js';
import { decodeFields, encodeFields } from './fields.js';
import { readToolBox, writeToolBox } from './tool-boxes.js';

const session = 'ab'.repeat(12);
const callId = `${session}/7`;
const origin = `Call ID: ${callId}\nOriginating Call Box ID: 3\n`;
const result = { kind: 'result', callId, callBoxId: 3, status: 'error', text: 'no' };

test("a Tool Call matches K1's test vector", () => {
  expect(writeToolBox({ kind: 'call', callId, name: 'é', arguments: '{}\n' })).toEqual({
    type: 'Tool Call',
    contents: `Call ID: ${callId}\nCall Name: é\nArguments:\n{}\n`,
    hiddenType: 'k1.tool-call/v1',
    hiddenContents: '24:abababababababababababab1:72:é3:{}\n',
  });
});

test.each([
  [
    'k1.tool-message/v1',
    { kind: 'message', callId, callBoxId: 3, index: 2, message: '😀' },
    ['Tool Message', 'Message:\n😀', '1:24:😀'],
  ],
  ['k1.tool-result/v1', result, ['Tool Result', 'Status: error\nResult:\nno', '5:error2:no']],
  [
    'k1.tool-result/v2',
    { ...result, metadata: { type: 't', contents: '' } },
    ['Tool Result', 'Status: error\nResult:\nno', '5:error2:no1:t0:'],
  ],
])('%s has its fixed form, and reads back', (hiddenType, tool, [type, contents, hidden]) => {
  const box = writeToolBox(tool);
  expect(box).toEqual(newBox(type, origin + contents, hiddenType, `24:${session}1:71:3${hidden}`));
  expect(readToolBox(box)).toEqual(tool);
});

test('any text survives as a hidden field, lone surrogates included', () => {
  const unit = fc.constantFrom('a', '1', ':', '\0', '\r\n', 'é', '漢', '😀', '\u2028', '\ud800', '\udc00');
  fc.assert(
    fc.property(fc.array(fc.string({ unit })), (fields) => {
      expect(decodeFields(encodeFields(fields))).toEqual(fields);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each(['a', ':', '2:a', '1:ab', '01:a', '-1:', '1:é', '3:😀'])('%j is not a list of hidden fields', (text) => {
  expect(decodeFields(text)).toBeUndefined();
});

test.each([
  ['k1.tool-call/v1', [session, '7', 'name']],
  ['k1.tool-call/v1', [session, '0', 'name', '{}']],
  ['k1.tool-message/v1', [session, '7', '3', '0', 'text']],
  ['k1.tool-result/v1', [session, '7', '3', 'maybe', 'text']],
  ['k1.tool-result/v2', [session, '7', '3', 'ok', 'text']],
  ['k1.tool-result/v9', [session, '7', '3', 'ok', 'text']],
])('%s with the fields %j is not read as a tool box', (hiddenType, fields) => {
  expect(readToolBox(newBox('Tool Call', '', hiddenType, encodeFields(fields)))).toBeUndefined();
});

test('a call ID is twelve bytes in lowercase hex, a slash and a sequence from 1', () => {
  expect(sessionToHex(new Uint8Array(12).fill(10))).toBe('0a'.repeat(12));
  expect(() => sessionToHex(new Uint8Array(11))).toThrow('12 bytes');
  expect(parseCallId(callId)).toEqual({ session, sequence: 7 });
  for (const bad of [callId.toUpperCase(), `${session}/0`, `${session}/07`, 'ab/1', `${callId}\n`]) {
    expect(parseCallId(bad)).toBeUndefined();
  }
});
