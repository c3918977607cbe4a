// An MCP server on stdio for what the reference server cannot do: change its list, see a cancel, reply sloppily, leave children, die.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const names = ['add', 'hold', 'state', 'shell', 'die', 'odd name', 'reply'];
const state = { pid: process.pid, held: [], cancelled: [] };
// A string such as "#12" is sent as the number 12, with every digit.
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }).replace(/"#(\d+)"/g, '$1'));
const say = (text) => ({ content: [{ type: 'text', text }] });

const tools = {
  add({ name }) {
    names.push(name);
    send({ method: 'notifications/tools/list_changed' });
    return say('added');
  },
  hold: (_, id) => void state.held.push(id),
  state: () => say(JSON.stringify(state)),
  shell({ script }) {
    spawn('/bin/sh', ['-c', script], { stdio: ['ignore', 'inherit', 'inherit'] });
    return say('started');
  },
  reply: (fields, id) => void send({ id, ...fields }),
  die() {
    console.error('\x1b[31mout of memory');
    process.exit(1);
  },
};

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: 'own', version: '1' },
  }),
  // One tool to a page, each with a schema that no validator would compile.
  'tools/list': ({ cursor = '0' }) => ({
    tools: [{ name: names[cursor], inputSchema: { type: 'object', properties: { a: { $ref: '#/nowhere' } } } }],
    nextCursor: names[Number(cursor) + 1] && String(Number(cursor) + 1),
  }),
  'tools/call': ({ name, arguments: input }, id) => (tools[name] ?? (() => say(`I am ${name}`)))(input, id),
  'notifications/cancelled': ({ requestId }) => void state.cancelled.push(requestId),
};

console.log('A banner, which is no message.\n{"nor":"this"}');
// It does not exit when its stdin closes.
setTimeout(() => {}, 90_000);
let hasFailed = false;
for await (const line of createInterface({ input: process.stdin })) {
  if (hasFailed) process.exit(1);
  const { id, method, params = {} } = JSON.parse(line);
  const result = methods[method]?.(params, id);
  if (result) send({ id, result });
  else if (!methods[method] && id !== undefined && process.argv[2] !== 'silent') {
    if (process.argv[2] === 'strict') process.exit(1);
    if (process.argv[2] === 'late') hasFailed = true;
    else send({ id, error: { code: -32601, message: 'Method not found' } });
  }
}
