import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/client/index.js';
import { agent, subagent } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { runCommand } from '../support/command.js';
import { deferred, eventOf, openOn, resultsOf, setUp, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { serveRuntime } from '../support/server.js';
import { brief, workspaceWith } from '../tools/undo-support.js';

vi.mock('../../src/tools/standard/undo/limits.js', async (original) =>
  (await import('../tools/undo-limits.js')).patient(await original()),
);

const use = (name: string, input: object) => calls([call(name, input)]);
const write = (path: string, content = 'new\n') => use('write_file', { path, content });

test("an undo after a restart takes back a command's, a script's and a sub-agent's changes, and tells the model", async () => {
  const place = workspaceWith({ 'a.txt': 'one\n', 'old.txt': 'old\n' });
  const patch = '*** Begin Patch\n*** Update File: old.txt\n*** Move to: moved.txt\n@@\n-old\n+moved\n*** End Patch';
  const model = await startModel([
    write('first.txt'),
    'Done.',
    use('edit_file', { path: 'first.txt', old_text: 'new', new_text: 'edited' }),
    use('shell', { command: 'echo two > a.txt' }),
    use('script', { code: `await tools.apply_patch({ patch: ${JSON.stringify(patch)} })` }),
    use('helper', { task: 'Write it.' }),
    write('child.txt', 'the password is hunter2\n'),
    'Written.',
    'Done again.',
    write('first.txt', 'blind\n'),
    'I must read it first.',
  ]);
  const tools = standardTools({ workspace: place.root, codex: model.codex });
  const redact = (text: string) => text.replaceAll('hunter2', '***');
  const options = { tools: [...tools, subagent(agent({ name: 'helper', description: 'Helps.', tools, redact }))] };
  const first = await openOn(model, options);
  for (const message of ['Begin.', 'Go on.']) await (await first.conversation('chat')).ask(message);
  await first.close();

  const runtime = await openOn(model, options);
  const chat = await runtime.conversation('chat');
  const { changes } = await chat.diff();
  expect(changes).toContainEqual({
    path: 'child.txt',
    kind: 'created',
    diff: '@@ -0,0 +1,1 @@\n+the password is ***\n',
  });
  expect(changes.map(({ path }) => path).sort()).toEqual(['a.txt', 'child.txt', 'first.txt', 'moved.txt', 'old.txt']);
  const [child] = await runtime.list({ parent: 'chat' });
  await expect((await runtime.conversation(child.id)).undo()).rejects.toMatchObject({ code: 'invalid_state' });
  await runtime.fork('chat', 'copy');
  expect(await (await runtime.conversation('copy')).planUndo()).not.toHaveProperty('id');

  expect(await chat.undo()).toMatchObject({ message: 'Go on.', left: [] });
  expect(Object.fromEntries(readdirSync(place.root).map((name) => [name, place.read(name)]))).toEqual({
    'a.txt': 'one\n',
    'first.txt': 'new\n',
    'old.txt': 'old\n',
  });
  expect(chat.status().state).toBe('quiet');
  await chat.ask('Replace it.');
  expect(JSON.stringify(model.requests.at(-2).boxes)).toMatch(/The user has undone.*Restored:.*first\.txt.*Replace it/);
  expect(resultsOf(await chat.boxes()).at(-1).text).toMatch(/changed since you read it/);
  expect(await chat.planUndo()).toMatchObject({ message: 'Begin.', files: [{ path: 'first.txt', action: 'delete' }] });

  await runtime.delete('chat');
  expect(readdirSync(join(model.data, 'snapshots'), { recursive: true }).sort()).toEqual([
    'conversations',
    'workspaces',
  ]);
});

test("while a server runs, an undo goes back one message, and leaves the user's edit", async () => {
  const place = workspaceWith({ mine: 'old' });
  const held = deferred();
  const { chat } = await setUp(
    [
      use('shell', { command: 'echo up; sleep 600', pattern: 'up' }),
      write('one'),
      'First.',
      write('two'),
      'Second.',
      [pause(held.promise), 'Third.'],
    ],
    { tools: standardTools({ workspace: place.root }) },
  );
  const say = async (message: string, reply: string) => {
    await chat.send(message);
    await eventOf(chat, (event) => event.box?.contents === reply);
  };
  await say('Serve.', 'First.');
  place.write('mine', 'edited');
  await say('More.', 'Second.');
  expect(brief(await chat.undo())).toEqual(['delete two']);
  expect(brief(await chat.planUndo())).toEqual(['delete one', 'uncertain mine']);
  await chat.send('Think.');
  await expect(chat.undo()).rejects.toMatchObject({ code: 'busy' });
  held.resolve();
});

test('over HTTP, a scope sees its own diff, and needs the right to undo', async () => {
  const place = workspaceWith();
  const { runtime } = await setUp([write('a'), 'Done.'], { tools: standardTools({ workspace: place.root }) });
  const scopes = {
    plain: { context: { tenant: 'a' } },
    able: { context: { tenant: 'a' }, can: ['undo'] },
    other: { context: { tenant: 'b' }, can: ['undo'] },
  };
  const authorize = (request) => scopes[request.headers.get('authorization').slice('Bearer '.length)];
  const { url, api } = await serveRuntime(runtime, { token: undefined, authorize });
  const [plain, able] = ['plain', 'able'].map((token) => connect({ url, token }));
  onTestFinished(() => Promise.all([plain.close(), able.close()]));
  const chat = await plain.conversation('theirs');
  await chat.ask('Write.');

  expect((await chat.diff()).changes).toMatchObject([{ path: 'a', kind: 'created' }]);
  for (const refused of [() => chat.planUndo(), () => chat.undo()])
    await expect(refused()).rejects.toMatchObject({ code: 'forbidden' });
  for (const [method, path] of [
    ['GET', 'diff'],
    ['GET', 'undo'],
    ['POST', 'undo'],
  ])
    expect((await api(method, `/theirs/${path}`, undefined, { Authorization: 'Bearer other' })).status).toBe(404);
  const allowed = await able.conversation('theirs');
  await expect(allowed.undo({ plan: 'another' })).rejects.toMatchObject({ code: 'invalid_state' });
  await expect(allowed.undo({ all: true })).rejects.toMatchObject({ code: 'invalid_argument' });
  expect(existsSync(join(place.root, 'a'))).toBe(true);
  expect(brief(await allowed.undo({ plan: (await allowed.planUndo()).id }))).toEqual(['delete a']);
  expect(brief(await allowed.planUndo({ redo: true }))).toEqual(['recreate a']);
  expect((await api('POST', '/theirs/undo', undefined, { Authorization: 'Bearer able' })).body.files).toEqual([]);
});

/** `storeOptions` gives the options of `open` for an empty store. */
function acrossRuntimes(storeOptions: () => Promise<object>) {
  test('another runtime undoes, the model is told after a restart, and a delete from outside erases all', async () => {
    const place = workspaceWith();
    const model = await startModel([write('a'), 'Done.', 'Understood.']);
    const options = { ...(await storeOptions()), tools: standardTools({ workspace: place.root }) };
    const [owner, outside] = [await openOn(model, options), await openOn(model, { ...options, tools: [] })];
    await (await owner.conversation('chat')).ask('Write.');
    const seen = await outside.conversation('chat', { resume: false });
    expect(brief(await seen.undo())).toEqual(['delete a']);
    await seen.settled();
    await Promise.all([owner, outside].map((runtime) => runtime.close({ drainMs: 0 })));

    const next = await openOn(model, options);
    expect(await (await next.conversation('chat')).ask('And now?')).toBe('Understood.');
    expect(model.requests).toHaveLength(3);
    expect(JSON.stringify(model.requests[2].boxes).match(/The user has undone|And now/g)).toEqual([
      'The user has undone',
      'And now',
    ]);
    await (await openOn(model, { ...options, tools: [] })).delete('chat');
    expect(readdirSync(join(model.data, 'snapshots'), { recursive: true })).toHaveLength(2);
  });
}

describe('SQLite', () => acrossRuntimes(async () => ({})));

describe.skipIf(noPostgres)('PostgreSQL', () => {
  const server = usePostgres();
  acrossRuntimes(async () => ({ store: postgres(await server.database()) }));
});

test('a call that begins after another process has deleted its conversation leaves no snapshot', async () => {
  const place = workspaceWith({ a: 'PRIVATE' });
  const [reached, deleted, written] = [deferred(), deferred(), deferred()];
  const tool = standardTools({ workspace: place.root }).find(({ name }) => name === 'write_file');
  const late = {
    ...tool,
    async run(input, context) {
      const owner = await context.changeOwner();
      reached.resolve();
      await deleted.promise;
      const unaware = { ...context, signal: new AbortController().signal, fileVersions: undefined };
      await tool.run(input, { ...unaware, changeOwner: async () => owner }).finally(written.resolve);
    },
  };
  const { model, chat } = await setUp([write('b')], { tools: [late] });
  await chat.send('Write.');
  await reached.promise;
  await (await openOn(model)).delete('chat');
  deleted.resolve();
  await written.promise;
  expect(place.read('b')).toBe('new\n');
  expect(readdirSync(join(model.data, 'snapshots'), { recursive: true })).toHaveLength(2);
});

test('a conversation that is restored has nothing to undo, and its delete erases the earlier snapshots', async () => {
  const place = workspaceWith();
  const tools = standardTools({ workspace: place.root });
  const { model, runtime, chat } = await setUp([write('a'), 'Done.'], { tools });
  await chat.ask('Write.');
  await runtime.close();
  expect((await runCommand(model, ['mark-restored'])).code).toBe(0);
  const restored = await openOn(model, { tools });
  expect(await (await restored.conversation('chat')).planUndo()).not.toHaveProperty('id');
  expect((await runCommand(model, ['delete', 'chat'])).code).toBe(0);
  expect(readdirSync(join(model.data, 'snapshots'), { recursive: true })).toHaveLength(2);
});
