import { existsSync } from 'node:fs';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DEFAULT_MAX_MESSAGE_BYTES } from '@agentclientprotocol/sdk';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { open } from '../../src/index.js';
import {
  call,
  calls,
  fail,
  messageUser,
  pause,
  type ScriptedModel,
  say,
  scriptedModel,
  think,
} from '../../src/testing/index.js';
import { ROOT, runCommand, scratchFile } from '../support/command.js';
import { RED_DOT } from '../support/images.js';
import { everything } from '../support/mcp.js';
import { httpServer } from '../support/mcp-http-server.js';
import { pdfOf } from '../support/pdf.js';
import { choose, newFolder, processes, startEditor } from './acp-editor.js';

const MODULE = `
import { agent, subagent, tool } from ${JSON.stringify(pathToFileURL(join(ROOT, 'dist/index.js')))};
console.log('loading');
const input = { type: 'object' };
const deploy = tool({ name: 'deploy', description: 'Deploys.', input, approval: true, run() {
  process.stdout.write('noise');
  return 'deployed \`\`\`';
} });
const hold = tool({ name: 'hold', description: 'Holds.', input, run(_, { show, signal }) {
  show('half done');
  return new Promise((resolve) => signal.addEventListener('abort', resolve));
} });
const helper = agent({ name: 'helper', instructions: ({ context }) => 'Work in ' + context.cwd, tools: [deploy] });
export default [deploy, hold, helper, subagent(helper)];
`;
const SERVER = { name: 'own', command: process.execPath, args: [join(ROOT, 'test/support/mcp-server.js')], env: [] };
const IMAGE = { type: 'image', mimeType: 'image/png', data: RED_DOT.toString('base64') };

const LINES = Array.from({ length: 20 }, (_, index) => `${index}\n`);
const PATCH = `*** Begin Patch
*** Update File: long.txt
@@
-0
+first
@@
-19
+last
*** Add File: new.txt
+@@ new
*** Delete File: gone.txt
*** End Patch`;

const REPLIES = {
  'Sign me up.': call('all__trigger-elicitation-request'),
  'Link.': call('all__trigger-url-elicitation', { url: 'http://127.0.0.1/consent', message: 'Agree there.' }),
  'Ask.': calls([call('ask_user', { question: 'Which [account](x)?', choices: ['Main', 'Savings'] })]),
  'Patch.': call('apply_patch', { patch: PATCH }),
  'Write and patch.': calls([
    call('write_file', { path: 'long.txt', content: LINES.join('') }),
    call('write_file', { path: 'gone.txt', content: 'no end' }),
    call('apply_patch', { patch: PATCH }),
  ]),
  'Ask the servers.': calls(['http', 'sse'].map((name) => call(`${name}__reply`, { result: `Over ${name}.` }))),
  'Think.': [think('Weighing it.'), say('One two three.', { wordDelayMs: 1 })],
  'Edit.': calls([
    call('write_file', { path: 'a.txt', content: 'one\n' }),
    call('edit_file', { path: 'a.txt', old_text: 'one', new_text: 'two' }),
    call('write_file', { path: 'a.txt', content: 'three\n' }),
    call('edit_file', { path: 'a.txt', old_text: 'absent', new_text: '' }),
    call('read_file', { path: 'a.txt', offset: 1 }),
    call('shell', { command: 'cat a.txt' }),
  ]),
  'Look around.': calls([call('read_file', { path: 'name.txt' }), call('own__odd_name')]),
  'Deploy.': calls([call('deploy', { to: 'sta\u202eging' })]),
  'Delegate.': call('helper', { task: 'Deploy.' }),
  'Hand over.': call('subagent', { task: 'Look around.' }),
  'Have it held.': call('subagent', { task: 'Hold.' }),
  'Twice.': [messageUser('First.'), say('Second.')],
  'Hold.': call('hold'),
  'Sleep.': calls([call('shell', { command: 'echo asleep; sleep 80' }), call('deploy')], { wait: 'none' }),
  'Ramble.': [say('Well, ', { finished: false }), pause(new Promise(() => {}))],
  'Overrun.': [say('So, ', { finished: false }), fail('outputLimit')],
  'Spend.': fail('usageLimit'),
  'Expire.': fail('unauthorized'),
};

function script({ message, results }) {
  if (message) return REPLIES[message.trim()] ?? 'Heard.';
  return results.length > 0 ? 'Finished.' : undefined;
}

let model: ScriptedModel;
let tools: string;
let editor: Awaited<ReturnType<typeof startEditor>>;
beforeAll(async () => {
  model = await scriptedModel(script);
  tools = await scratchFile(model, 'tools.mjs', MODULE);
  editor = await startEditor(model, ['--tools', tools]);
});
afterAll(async () => {
  await editor.quit();
  await model.close();
});

async function anotherEditor(...args: Parameters<typeof startEditor>) {
  const another = await startEditor(...args);
  onTestFinished(another.quit);
  return another;
}

async function question(session, index = 0) {
  await expect.poll(() => session.questions().length).toBeGreaterThan(index);
  return session.questions()[index];
}

const shown = ({ content }) => content.map((part) => part.content?.text ?? '').join('\n');

test("a session's agent knows its folder's project, and so does its sub-agent", async () => {
  const session = await editor.open();
  const before = model.requests.length;
  expect(await session.prompt('Hand over.')).toBe('end_turn');
  const [parent, ...later] = model.requests.slice(before);
  const child = later.find(({ message }) => message !== undefined);
  expect(parent.instructions).toContain('# Where you work');
  expect(child).toMatchObject({ message: 'Look around.', instructions: parent.instructions });
});

test('text and reasoning stream, and a prompt can hold images, embedded files and links', async () => {
  const session = await editor.open();
  expect(await session.prompt('Think.')).toBe('end_turn');
  expect(session.text('agent_thought_chunk')).toContain('Weighing it.');
  expect(session.text()).toBe('One two three.');
  expect(session.updates('agent_message_chunk').length).toBeGreaterThan(1);

  await session.prompt([
    { type: 'text', text: 'Compare ' },
    { type: 'resource_link', name: 'a b.ts', uri: 'file:///project/a%20b.ts' },
    { type: 'resource', resource: { uri: 'file:///project/c.ts#L1:2', text: 'const unsaved = 1;' } },
    IMAGE,
  ]);
  const request = model.requests.at(-1);
  expect(request.message).toContain('Compare [a b.ts](/project/a b.ts)\n[attached](/project/c.ts#L1:2)');
  expect(request.text).toContain('const unsaved = 1;');
  expect(request.images).toHaveLength(1);
  expect(session.updates('user_message_chunk')).toEqual([]);
  expect(new Set(session.updates('agent_message_chunk').map(({ messageId }) => messageId)).size).toBe(2);

  await session.prompt('Twice.');
  expect(session.text()).toMatch(/(First|Second)\.\n\n(First|Second)\.$/);

  for (const bad of [[], [{ ...IMAGE, data: 'aGk=' }], [{ ...IMAGE, type: 'audio' }]]) {
    await expect(session.prompt(bad)).rejects.toMatchObject({ code: -32602 });
  }
});

test('file calls keep their order, and have kinds, locations and diffs', async () => {
  const session = await editor.open();
  const path = join(session.cwd, 'a.txt');
  await session.prompt('Edit.');
  const [create, edit, replace, miss, read, shell] = session.calls();
  const diff = (oldText, newText) => ({ type: 'diff', path, oldText, newText });
  expect(create).toMatchObject({ title: 'write_file a.txt', kind: 'edit', status: 'completed', locations: [{ path }] });
  expect([create, edit, replace].map(({ content }) => content[0])).toEqual([
    diff(null, 'one\n'),
    diff('one\n', 'two\n'),
    diff('two\n', 'three\n'),
  ]);
  expect(miss).toMatchObject({ status: 'failed', content: [{ type: 'content' }, { type: 'content' }] });
  expect(read).toMatchObject({ kind: 'read', locations: [{ path, line: 1 }] });
  expect(shell).toMatchObject({ kind: 'execute', status: 'completed' });
  expect(shown(shell)).toContain('three');
});

const patchDiffs = ({ cwd }) => [
  { type: 'diff', path: join(cwd, 'long.txt'), oldText: '0\n1\n2\n3\n', newText: 'first\n1\n2\n3\n' },
  { type: 'diff', path: join(cwd, 'long.txt'), oldText: '16\n17\n18\n19\n', newText: '16\n17\n18\nlast\n' },
  { type: 'diff', path: join(cwd, 'new.txt'), oldText: null, newText: '@@ new\n' },
  { type: 'diff', path: join(cwd, 'gone.txt'), oldText: 'no end', newText: '' },
];
const diffsOf = ({ content }) => content.filter(({ type }) => type === 'diff');

test('a patch waits for the writes before it, and shows the same diffs live and after a load', async () => {
  const session = await editor.open();
  await session.prompt('Write and patch.');
  const patch = session.calls()[2];
  expect(patch).toMatchObject({ title: 'apply_patch long.txt, new.txt, gone.txt', kind: 'edit', status: 'completed' });
  expect(patch.locations).toEqual(['long.txt', 'new.txt'].map((name) => ({ path: join(session.cwd, name) })));
  expect(diffsOf(patch)).toEqual(patchDiffs(session));
  expect(shown(patch)).toContain('gone.txt: deleted');

  const seen = session.updates().length;
  await editor.load(session);
  const replayed = session.updates().slice(seen);
  expect(diffsOf(replayed.findLast(({ toolCallId }) => toolCallId === patch.toolCallId))).toEqual(patchDiffs(session));
});

test('a request to approve a change shows its diffs', async () => {
  const session = await (await anotherEditor(model, ['--approve-changes'])).open();
  await writeFile(join(session.cwd, 'long.txt'), LINES.join(''));
  await writeFile(join(session.cwd, 'gone.txt'), 'no end');
  const prompt = session.prompt('Patch.');
  const { toolCall, answer } = await question(session);
  expect(diffsOf(toolCall)).toEqual(patchDiffs(session));
  answer(choose('deny'));
  await prompt;
  expect(diffsOf(session.calls()[0])).toEqual([]);
});

test("the editor's MCP servers can use streamable HTTP or SSE", async () => {
  const servers = { http: await httpServer(), sse: await httpServer({ framing: 'sse' }) };
  const session = await editor.open(
    Object.entries(servers).map(([type, { url }]) => ({ type, name: type, url, headers: [] })),
  );
  const prompt = session.prompt('Ask the servers.');
  // Their tools do not say that they are harmless.
  for (const index of [0, 1]) (await question(session, index)).answer(choose('allow'));
  await prompt;
  expect(session.calls().map(shown)).toEqual(['```\nOver http.\n```', '```\nOver sse.\n```']);
});

test("an MCP server's question is a form, and its link a URL elicitation, in an editor that has them", async () => {
  const withForms = await anotherEditor(model, [], { elicitation: { form: {}, url: {} } });
  const session = await withForms.open([{ ...everything, name: 'all', env: [] }]);
  const prompt = session.prompt('Sign me up.');
  const form = await question(session);
  expect(form).toMatchObject({
    message: expect.stringContaining('all__trigger-elicitation-request asks'),
    requestedSchema: { required: ['name'] },
  });
  form.answer({ action: 'accept', content: { name: 7 } });
  const again = await question(session, 1);
  expect(again.message).toContain('name must be string');
  again.answer({ action: 'accept', content: { name: 'Plum' } });
  expect(await prompt).toBe('end_turn');
  expect(shown(session.calls()[0])).toContain('- Name: Plum');

  const asking = session.prompt('Ask.');
  const own = await question(session, 2);
  expect(own.requestedSchema.properties.choice.enum).toEqual(['Main', 'Savings']);
  own.answer({ action: 'accept', content: { choice: 'Savings' } });
  expect([await asking, shown(session.calls()[1])]).toEqual(['end_turn', '```\nSavings\n```']);

  const linking = session.prompt('Link.');
  const link = await question(session, 3);
  expect(link).toMatchObject({ mode: 'url', url: 'http://127.0.0.1/consent', elicitationId: expect.any(String) });
  link.answer({ action: 'accept' });
  expect([await linking, shown(session.calls()[2])]).toEqual(['end_turn', expect.stringContaining('User completed')]);
});

test("the editor chooses the model and the effort, and lists a folder's sessions without their sub-agents", async () => {
  const session = await editor.open();
  const { sessionId, cwd } = session;
  const set = async (configId, value) => {
    const { configOptions } = await editor.agent.request('session/set_config_option', { sessionId, configId, value });
    return configOptions.map(({ currentValue }) => currentValue);
  };
  await set('effort', 'max');
  expect(await set('model', 'gpt-5.5')).toEqual(['gpt-5.5', 'medium']);
  for (const wrong of [
    ['model', 'gpt-0'],
    ['effort', 'max'],
    ['title', 'x'],
  ])
    await expect(set(...wrong)).rejects.toMatchObject({ code: -32602 });

  await session.prompt('Hand over.');
  const list = (params) => editor.agent.request('session/list', params);
  const own = { sessionId, cwd, title: 'Hand over.', updatedAt: expect.stringMatching(/^\d{4}-.*Z$/) };
  expect(await list({ cwd })).toEqual({ sessions: [own] });
  expect((await list({})).sessions).toContainEqual(own);
  expect(await list({ cwd: join(cwd, 'gone') })).toEqual({ sessions: [] });
  for (const wrong of [{ cwd: 'relative' }, { cursor: 'nonsense' }])
    await expect(list(wrong)).rejects.toMatchObject({ code: -32602 });
});

test('in an editor with no forms, a question ends the turn, and the next prompt answers it', async () => {
  const session = await editor.open();
  expect(await session.prompt('Ask.')).toBe('end_turn');
  expect(session.text()).toContain('ask_user asks: Which \\[account](x)? 1. Main 2. Savings');
  expect(await session.prompt('2')).toBe('end_turn');
  expect([shown(session.calls()[0]), session.text()]).toEqual([
    '```\nSavings\n```',
    expect.stringMatching(/Finished\.$/),
  ]);
});

test("the user decides approvals, a child's too, and a tool's printing stays off stdout", async () => {
  const session = await editor.open();
  for (const [index, [text, answer]] of [
    ['Deploy.', choose('allow')],
    ['Deploy.', choose('deny')],
    ['Deploy.', { outcome: { outcome: 'cancelled' } }],
    ['Delegate.', choose('allow')],
  ].entries()) {
    const prompt = session.prompt(text);
    const asked = await question(session, index);
    expect(session.calls().at(-1)).toMatchObject({ toolCallId: asked.toolCall.toolCallId, status: 'pending' });
    expect(shown(asked.toolCall)).toContain('sta\\u{202e}ging');
    asked.answer(answer);
    expect(await prompt).toBe('end_turn');
  }
  const [allowed, denied, dismissed, parent, child] = session.calls();
  expect(shown(allowed)).toBe('````\ndeployed ```\n````');
  for (const refused of [denied, dismissed]) {
    expect(refused).toMatchObject({ status: 'failed', rawOutput: { ending: 'denied' } });
  }
  expect(parent).toMatchObject({ status: 'completed', rawOutput: { child: expect.any(String) } });
  expect(child).toMatchObject({ status: 'completed', title: expect.stringContaining('A sub-agent asks: deploy') });

  expect(editor.output.stderr).toMatch(/loading.*noise/s);
  const lines = editor.output.stdout.trim().split('\n');
  expect(new Set(lines.map((line) => JSON.parse(line).jsonrpc))).toEqual(new Set(['2.0']));
});

test('a prompt is heard while a call runs, and a cancel ends the calls, the questions and every prompt', async () => {
  const session = await editor.open();
  const first = session.prompt('Hold.');
  await expect.poll(() => session.calls()[0]?.content && shown(session.calls()[0])).toContain('half done');
  const second = session.prompt('Deploy.');
  const asked = await question(session);
  expect(session.calls()[0].status).toBe('in_progress');
  await session.cancel();
  expect(await Promise.all([first, second])).toEqual(['cancelled', 'cancelled']);
  expect(asked.signal.aborted).toBe(true);
  await expect
    .poll(() => session.calls().map(shown))
    .toEqual(['**Stopped**', '**Stopped before it started**'].map((label) => expect.stringContaining(label)));

  const [hasty, , next] = await Promise.all([session.prompt('Hold.'), session.cancel(), session.prompt('Hello.')]);
  expect([hasty, next]).toEqual(['cancelled', 'end_turn']);
});

test('a stopped or discarded draft is marked, and a stall gives its advice and ends with the next prompt', async () => {
  const session = await editor.open();
  const withdrawal = new AbortController();
  const prompt = session.prompt('Ramble.', { cancellationSignal: withdrawal.signal });
  await expect.poll(session.text).toContain('Well,');
  withdrawal.abort();
  expect(await prompt).toBe('cancelled');
  expect(session.text()).toMatch(/^Well,\s+> \*\*Meanwhile:\*\* The reply above was stopped/);
  expect(await session.prompt('Overrun.')).toBe('max_tokens');
  expect(session.text()).toMatch(/So,\s+> \*\*Meanwhile:\*\* The unfinished reply above was discarded/);

  await expect(session.prompt('Spend.')).rejects.toMatchObject({ code: -32603, data: { code: 'usage_limit' } });
  expect(session.text()).toContain('Wait for it to reset');
  await expect(session.prompt('Expire.')).rejects.toMatchObject({ code: -32000 });
  expect(await session.prompt('Hello.')).toBe('end_turn');
  expect(session.text()).toMatch(/Heard\.$/);
});

test('each session has its own folder and servers, and no other command gets its conversation', async () => {
  const broken = { ...SERVER, name: 'broken', args: ['-e', ''] };
  const [first, second] = await Promise.all([editor.open([SERVER]), editor.open([broken])]);
  await writeFile(join(first.cwd, 'name.txt'), 'first');
  await writeFile(join(second.cwd, 'name.txt'), 'second');
  const prompts = Promise.all([first.prompt('Look around.'), second.prompt('Look around.')]);
  (await question(first)).answer(choose('allow'));
  await prompts;
  expect(first.calls().map(shown)).toEqual([expect.stringContaining('first'), expect.stringContaining('I am odd')]);
  expect(second.calls().map(({ status }) => status)).toEqual(['completed', 'failed']);
  expect(shown(second.calls()[0])).toContain('second');
  expect(second.text()).toMatch(/"broken".*left out/);

  await expect(editor.load({ ...first, cwd: second.cwd })).rejects.toMatchObject({ code: -32602 });
  await editor.agent.request('session/close', { sessionId: first.sessionId });
  await expect(first.prompt('Hello.')).rejects.toMatchObject({ code: -32002 });
  await expect(editor.load({ ...first, cwd: second.cwd })).rejects.toThrow(`belongs to the folder ${first.cwd}`);
  await expect(editor.load({ ...first, sessionId: 'absent' })).rejects.toMatchObject({ code: -32002 });
  await expect(editor.load({ ...first, cwd: 'relative' })).rejects.toMatchObject({ code: -32602 });
  const { stderr } = await runCommand(model, ['run', 'Hello.', '-c', first.sessionId]);
  expect(stderr).toContain('[unknown_agent]');
});

test('sessions share one Codex, and closing one stops its sub-agent and its servers but no other session', async () => {
  const shared = await anotherEditor(model, ['--tools', tools]);
  const first = await shared.open();
  await first.prompt('Hello.');
  const alone = shared.descendants();
  await (await shared.open()).prompt('Hello.');
  await expect.poll(shared.descendants).toEqual(alone);
  const second = await shared.open([SERVER]);
  const held = second.prompt('Have it held.');
  const reader = await open({ data: model.data, codex: model.codex });
  onTestFinished(() => reader.close());
  const child = async () => (await reader.list({ parent: second.sessionId }))[0]?.status;
  await expect.poll(async () => (await child())?.calls[0]?.name).toBe('hold');
  expect(shared.descendants().length).toBeGreaterThan(alone.length);

  await shared.agent.request('session/close', { sessionId: second.sessionId });
  expect(await held).toBe('cancelled');
  expect(await child()).toMatchObject({ state: 'quiet', calls: [] });
  await expect.poll(shared.descendants).toEqual(alone);
  expect(await (await editor.load(second)).prompt('Hello.')).toBe('end_turn');

  // A fork has the agent of its original, and keeps it when that is closed.
  await reader.fork(first.sessionId, 'copy');
  const copy = await shared.load({ ...first, sessionId: 'copy' });
  await shared.agent.request('session/close', { sessionId: first.sessionId });
  expect(await copy.prompt('Hello.')).toBe('end_turn');
  expect(await (await shared.load(first)).prompt('Hello.')).toBe('end_turn');
  await expect.poll(shared.descendants).toEqual(alone);
});

test('closing stdin leaves no process, and a load replays the history and asks again', async () => {
  const before = await anotherEditor(model, ['--tools', tools]);
  const session = await before.open([SERVER]);
  await session.prompt([{ type: 'text', text: 'Hello.' }, IMAGE]);
  const unanswered = session.prompt('Sleep.').catch(() => 'no answer');
  await question(session);
  await expect.poll(() => JSON.stringify(session.calls()[0].content ?? [])).toContain('asleep');
  const marker = join(session.cwd, 'started');
  const silent = { ...SERVER, command: '/bin/sh', args: ['-c', 'touch "$0"; sleep 80', marker] };
  const opening = before.open([silent]).catch(() => 'no answer');
  await expect.poll(() => existsSync(marker)).toBe(true);
  const started = before.descendants();
  expect(started.length).toBeGreaterThanOrEqual(3);
  expect(await before.quit()).toBe(0);
  expect(await Promise.all([unanswered, opening])).toEqual(['no answer', 'no answer']);
  await expect.poll(() => processes().filter(([pid]) => started.includes(pid))).toEqual([]);

  const server = await open({ data: model.data, codex: model.codex });
  expect(await server.resumeAll().finally(() => server.close())).toEqual([]);

  const loaded = await editor.load(session);
  expect(loaded.updates().slice(0, 4)).toMatchObject([
    { sessionUpdate: 'user_message_chunk', content: { text: 'Hello.' } },
    { sessionUpdate: 'user_message_chunk', content: IMAGE },
    { sessionUpdate: 'agent_message_chunk', content: { text: 'Heard.' } },
    { sessionUpdate: 'user_message_chunk', content: { text: 'Sleep.' } },
  ]);
  (await question(loaded)).answer(choose('allow'));
  expect(await loaded.prompt('Hello.')).toBe('end_turn');
  expect(loaded.calls().map(({ rawOutput }) => rawOutput.ending)).toEqual(['unknown', 'done']);
});

test('an embedded PDF reaches the model as its text, and a damaged one is refused with the cause', async () => {
  const session = await editor.open();
  const prompt = (bytes) =>
    session.prompt([{ type: 'resource', resource: { uri: 'file:///a.pdf', blob: bytes.toString('base64') } }]);
  await expect(prompt(pdfOf(['Herons']).subarray(0, 99))).rejects.toThrow('/a.pdf is a damaged PDF');
  expect(await prompt(pdfOf(['Herons']))).toBe('end_turn');
  expect(model.requests.at(-1).text).toContain('[Page 1 of 1]\nHerons');
  expect([session.text(), session.updates('user_message_chunk')]).toEqual(['Heard.', []]);
});

test("without a login no session starts, and with one the flags pick a module's agent and the model", async () => {
  const locked = await scriptedModel(script);
  onTestFinished(() => locked.close());
  const config = join(locked.codex.home, 'config.toml');
  const settings = await readFile(config);
  await appendFile(config, 'requires_openai_auth = true\n');
  const flags = ['--tools', tools, '--agent', 'helper', '--model', 'gpt-5.5'];
  const { agent, introduction, open } = await anotherEditor(locked, flags, { auth: { terminal: true } });
  expect(introduction.authMethods).toMatchObject([{ type: 'terminal', args: ['--login'] }, { id: 'check-login' }]);
  expect(editor.introduction.authMethods).toMatchObject([{ id: 'check-login' }]);
  const refused = agent.request('session/new', { cwd: await newFolder(locked), mcpServers: [] });
  await expect(refused).rejects.toMatchObject({ code: -32000, message: expect.stringContaining('meanwhile login') });

  await writeFile(config, settings);
  await agent.request('authenticate', { methodId: 'check-login' });
  const session = await open([SERVER]);
  await session.prompt('Hello.');
  expect(locked.requests[0].model).toBe('gpt-5.5');
  expect(JSON.stringify(locked.requests[0].body)).toContain(`Work in ${session.cwd}`);
  expect(session.text()).toContain('MCP servers were not started');
});

test('a message over the limit of the transport ends the command with the reason', async () => {
  const { code, stderr } = await runCommand(model, ['acp'], { input: 'a'.repeat(DEFAULT_MAX_MESSAGE_BYTES + 2) });
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('[limit_exceeded]') });
});
