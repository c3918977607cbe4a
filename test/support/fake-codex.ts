import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** The whole fake. It runs in the child, so it can use nothing else from this file. */
function serve(handlers, load, logPath) {
  if (!process.argv.includes('app-server')) return console.log(process.env.FAKE_MODELS ?? '{"models":[]}');
  const ids = { threadId: 'thread', turnId: 'turn' };
  const lines = (messages) => messages.map((message) => `${JSON.stringify(message)}\n`).join('');
  const note = (method, params) => ({ method, params: { ...ids, ...params } });
  const fake = {
    fs: load('node:fs'),
    count: 0,
    lines,
    note,
    send: (...messages) => process.stdout.write(lines(messages)),
    started: (id) => ({ id, result: { turn: { id: 'turn' } } }),
    text: (text) => note('item/completed', { item: { type: 'agentMessage', text } }),
    end: (turn) => note('turn/completed', { turn: { id: 'turn', status: 'completed', ...turn } }),
  };
  const results = {
    getAuthStatus: { authMethod: null, requiresOpenaiAuth: false },
    'account/read': { account: null, requiresOpenaiAuth: false },
    'config/read': { config: {} },
    'thread/start': { thread: { id: 'thread' } },
    'thread/loaded/list': { data: [] },
  };
  const input = load('node:readline').createInterface({ input: process.stdin });
  input.on('line', (line) => {
    fake.fs.appendFileSync(logPath, `${line}\n`);
    const { id, method } = JSON.parse(line);
    if (handlers[method]) handlers[method](id, fake);
    else if (method && id) fake.send({ id, result: results[method] ?? {} });
  });
}

/**
 * Stands in for the Codex binary, for the faults that the real one cannot be made to show. `handlers` maps a method to
 * an arrow function of the request's ID and the helpers above. They are copied as text, so they close over nothing.
 */
export async function fakeCodex(handlers = {}) {
  const home = await mkdtemp(join(tmpdir(), 'meanwhile-fake-'));
  onTestFinished(() => rm(home, { recursive: true, force: true }));
  const binary = join(home, 'codex.cjs');
  const log = join(home, 'received.jsonl');
  const table = Object.entries(handlers).map(([method, handler]) => `'${method}': ${handler}`);
  const source = `#!${process.execPath}\n(${serve})({${table}}, require, ${JSON.stringify(log)});\n`;
  await writeFile(binary, source, { mode: 0o755 });
  /** Every message that any process of this fake has read. */
  const received = async () =>
    (await readFile(log, 'utf8'))
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { codex: { home, binary }, received };
}
