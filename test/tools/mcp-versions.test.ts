import { join } from 'node:path';
import { expect, test } from 'vitest';
import { headerArgumentsOf, headersFor } from '../../src/tools/mcp/header-arguments.js';
import { ROOT } from '../support/command.js';
import { connect, listenWithSdk, own } from '../support/mcp.js';
import { failure } from '../support/tools.js';

const SLOW_START_MS = '2100';
const slowStdio = { command: process.execPath, args: [join(ROOT, 'test/support/mcp-sdk-server.js'), SLOW_START_MS] };
const namesIn = (source) => source.tools().map(({ name }) => name);

test.each(['http', 'stdio'])('over %s, a 2026-07-28 server is cancelled, asks, and changes its list', async (kind) => {
  const http = kind === 'http' ? await listenWithSdk() : undefined;
  const onQuestion = ({ conversationId }) => ({ action: 'accept', content: { name: conversationId } });
  const { source, use } = await connect(http?.entry ?? slowStdio, { onQuestion, workspace: '/srv' });
  const textOf = async (...call) => (await use(...call)).text;

  const held = use('s__hold', {}, { conversationId: 'other' });
  await expect.poll(() => textOf('s__state')).toBe('1 held, 0 stopped');
  const greetings = ['Ada', 'Bo'].map((conversationId) => textOf('s__greet', {}, { conversationId }));
  expect(await Promise.all(greetings)).toEqual(['Hello, Ada.', 'Hello, Bo.']);
  held.cancel();
  await expect.poll(() => textOf('s__state')).toBe('1 held, 1 stopped');

  expect(await textOf('s__roots')).toBe('file:///srv');
  expect(await textOf('s__route', { region: ' Zürich\r\n' })).toBe(' Zürich\r\n');
  expect(await textOf('s__read_resource', { uri: 'note://1' })).toBe('Resource note://1:\nA note.');

  http?.state.extra.push('grown');
  await (http ? http.handler.notify.toolsChanged() : use('s__grow'));
  await expect.poll(() => namesIn(source)).toContain('s__grown');
});

test('after a 2026-07-28 server has dropped its connections, a change that was missed is seen', async () => {
  const { entry, state, dropConnections } = await listenWithSdk();
  const { source, use } = await connect(entry);
  const held = use('s__hold');
  await expect.poll(() => state.held).toBe(1);
  state.extra.push('grown');
  dropConnections();
  expect(await held).toMatchObject(failure(/outcome is unknown/));
  expect((await use('s__state')).text).toMatch(/^1 held/);
  await expect.poll(() => namesIn(source)).toContain('s__grown');
});

test.each(['silent', 'strict'])('an older server that is %s about an unknown method is connected', async (manner) => {
  const { use } = await connect({ ...own, args: [...own.args, manner] });
  expect((await use('s__odd_name')).text).toBe('I am odd name');
});

test('an older server that exits over an unknown method only after the wait for its answer is connected', async () => {
  const { use } = await connect({ ...own, args: [...own.args, 'late'] });
  expect((await use('s__odd_name')).text).toBe('I am odd name');
});

test('only plain arguments that properties lead to are repeated in headers', () => {
  const field = (name, type = 'string') => ({ type, 'x-mcp-header': name });
  const wanted = headerArgumentsOf({ properties: { a: { properties: { b: field('B') } }, c: field('C', 'boolean') } });
  expect(headersFor(wanted, { a: { b: 'é' }, c: null })).toEqual({ 'mcp-param-b': '=?base64?w6k=?=' });
  const forbidden = [
    { a: field('A B') },
    { a: field('A', 'object') },
    { a: field('A'), b: field('a') },
    { a: { items: field('A') } },
  ];
  for (const properties of forbidden) expect(headerArgumentsOf({ properties })).toBeUndefined();
});
