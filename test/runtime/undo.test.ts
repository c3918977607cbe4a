import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.js';
import { agent, subagent } from '../../src/index.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { deferred, eventOf, openOn, resultsOf, setUp, startModel } from '../support/harness.js';
import { serveRuntime } from '../support/server.js';
import { brief, workspaceWith } from '../tools/undo-support.js';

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
  const { changes, uncertain } = await chat.diff();
  expect(changes).toContainEqual({
    path: 'child.txt',
    kind: 'created',
    diff: '@@ -0,0 +1,1 @@\n+the password is ***\n',
  });
  // On a busy machine, the command may have been too slow to be certain.
  expect([...changes, ...uncertain].map(({ path }) => path).sort()).toEqual([
    'a.txt',
    'child.txt',
    'first.txt',
    'moved.txt',
    'old.txt',
  ]);
  const [child] = await runtime.list({ parent: 'chat' });
  await expect((await runtime.conversation(child.id)).undo()).rejects.toMatchObject({ code: 'invalid_state' });
  await runtime.fork('chat', 'copy');
  expect(await (await runtime.conversation('copy')).planUndo()).not.toHaveProperty('id');

  expect(await chat.undo({ uncertain: true })).toMatchObject({ message: 'Go on.', left: [] });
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
