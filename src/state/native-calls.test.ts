import { expect, test } from 'vitest';
import { codec } from './codec.js';

const decode = (name, text, rejection?) => codec.toolCallBox({ name, arguments: text, rejection });
const listOf = (entry) => `{"calls":[${entry}],"wait":"all"}`;
const decodeEntry = (entry) => decode('call_ktool', listOf(entry)).calls[0];

test('there are two native tools, and malformed calls are left for the state to keep', () => {
  expect(codec.tools.map(({ name }) => name)).toEqual(['call_ktool', 'message_user']);
  expect(codec).not.toHaveProperty('malformedToolCallMessage');
});

test("a call keeps its arguments' exact digits and spacing", () => {
  const text = '{ "id": 9007199254740993, "x": 1.10 }';
  expect(decodeEntry(`{"arguments": ${text}, "name":"a"}`)).toEqual({
    kind: 'call',
    name: 'a',
    arguments: text,
  });
});

test('an entry that is not in a list is malformed', () => {
  expect(decode('call_ktool', '{"name":"a","arguments":{}}')).toMatchObject({
    kind: 'malformed',
    problems: expect.arrayContaining([expect.stringContaining('"calls" must be a list')]),
  });
});

test('message_user gives a message', () => {
  expect(decode('message_user', '{"message":"Hi.\\n"}')).toEqual({ kind: 'message', message: 'Hi.\n' });
});

test('a malformed call lists all that is wrong with it', () => {
  const extra = Array.from({ length: 30 }, (_, index) => `k${index}`);
  const text = JSON.stringify({ name: 'a', arguments: '\ud800', ...Object.fromEntries(extra.map((key) => [key, 0])) });
  expect(decodeEntry(text)).toEqual({
    kind: 'malformed',
    nativeTool: 'call_ktool',
    attemptedName: 'a',
    arguments: text,
    problems: ['surrogate', JSON.stringify(extra), '"arguments" must be'].map((part) => expect.stringContaining(part)),
  });
});

test('arguments may nest 100 deep, and no deeper', () => {
  const nested = (depth) => `{"name":"a","arguments":{"a":${'['.repeat(depth - 2)}${']'.repeat(depth - 2)}}}`;
  expect([100, 101, 5000].map((depth) => decodeEntry(nested(depth)).kind)).toEqual(['call', 'malformed', 'malformed']);
});

test('a call that Codex rejects never runs, however good it looks', () => {
  expect(decode('call_ktool', listOf('{"name":"a","arguments":{}}'), 'No.')).toMatchObject({ problems: ['No.'] });
});
