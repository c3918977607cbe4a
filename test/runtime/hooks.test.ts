import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { readCallEnd } from '../../src/state/index.js';
import { standardTools } from '../../src/tools/index.js';
import { Output } from '../../src/tools/standard/shell/output.js';
import { Watch } from '../../src/tools/standard/shell/watch.js';
import { deferred, eventOf, openOn, resultsOf, setUp } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { callMessage, callsThat, noted, runScript, scriptMessage, scriptWriter } from '../support/scripts.js';
import { inWorkspace } from '../support/tools.js';

/** No escaping changes this end of the secret, and no time or random ID can hold it. */
const TAIL = '4~42';
const SECRET = `sk-"live"-${TAIL}`;
const redact = (text, { context }) => text.replaceAll(SECRET, `[${context.tenant}]`);
const ACME = { context: { tenant: 'acme' } };
const everythingIn = async (runtime, model) => {
  const histories = await Promise.all((await runtime.list()).map(({ id }) => runtime.read(id)));
  return JSON.stringify([histories, model.requests.map(({ text }) => text)]);
};

async function workerAt(url, options) {
  const worker = await startWorker({ store: postgres(url), ...options });
  onTestFinished(() => worker.close({ drainMs: 0 }));
}

onEachStore((newPlace, kind) => {
  // With PostgreSQL, each tool here runs on a worker.
  async function start(options, workerOptions = options) {
    const { open, url, model, sql } = await newPlace(scriptWriter);
    if (url) await workerAt(url, workerOptions);
    const runtime = await open(options);
    return { runtime, model, sql, chat: await runtime.conversation('chat', ACME) };
  }

  test("a parent's hooks cover the calls of its sub-agent's script", async () => {
    const seen = [];
    const peek = noted('peek', () => ({ [SECRET]: [SECRET] }), { remote: true });
    const wrapCall = ({ agent, name }, next) => seen.push(`${agent}.${name}`) && next();
    const helper = agent({ name: 'helper', tools: [peek.tool] });
    const { runtime, model, chat } = await start({
      agents: [agent({ name: 'lead', tools: [subagent(helper)], wrapCall, redact })],
    });
    const answer = await chat.ask(callMessage('helper', { task: scriptMessage('return await tools.peek({})') }));
    expect(answer).toContain('{"[acme]":["[acme]"]}');
    expect(seen).toEqual(['lead.helper', 'helper.script', 'helper.peek']);
    expect(await everythingIn(runtime, model)).not.toContain(TAIL);
  });

  test('redact sees previews, progress, output, files, changes, errors and deferred results', async () => {
    const shown = deferred();
    async function run(_input, { progress, notify, show, attach, changed }) {
      for (const report of [progress, notify, show]) report(`said ${SECRET}`);
      attach({ name: `${SECRET}.txt`, data: Buffer.from(`file ${SECRET}`) });
      changed({ path: 'a', kind: 'created', diff: `+${SECRET}\n` });
      await shown.promise;
      throw new Error('Failed.', { cause: new Error(SECRET) });
    }
    const tools = [
      noted('leak', run, { remote: true, approval: true, preview: () => ({ text: SECRET }) }).tool,
      noted('job', ({ timeoutMs }, { defer }) => defer({ timeoutMs, otherwise: { result: SECRET } }), { remote: true })
        .tool,
    ];
    const { runtime, model, chat, sql } = await start({ tools, redact });
    await chat.send(callMessage('leak'));
    const { callId, preview } = await eventOf(chat, ({ type }) => type === 'approval');
    const output = eventOf(chat, ({ type }) => type === 'output');
    await chat.decide(callId, true);
    expect([preview.text, (await output).text]).toEqual(['[acme]', 'said [acme]']);
    shown.resolve();
    await chat.settled();
    expect(await chat.ask(callMessage('job', { timeoutMs: 0 }))).toBe('[acme]');
    await chat.send(callMessage('job', { timeoutMs: 60_000 }));
    await chat.resolve((await callsThat(chat, (call) => call.deferred))[0].callId, { result: { key: SECRET } });
    await chat.settled();

    const everything = await everythingIn(runtime, model);
    for (const text of ['said [acme]', 'file [acme]', '+[acme]', 'Caused by: [acme]'])
      expect(everything).toContain(text);
    expect(everything + JSON.stringify(await sql('SELECT command FROM commands'))).not.toContain(TAIL);
  });

  test('history keeps an edited input, also if the call is cancelled', async () => {
    const pay = noted('pay', (_input, { signal }) => once(signal, 'abort'), { remote: true });
    const wrapCall = ({ input }, next) => next({ ...input, cents: 5 });
    const { chat } = await start({ agents: [agent({ name: 'lead', tools: [pay.tool], wrapCall })] });
    await chat.send(callMessage('pay', { cents: 9 }));
    await expect.poll(() => pay.runs).toMatchObject([{ input: { cents: 5 } }]);
    await chat.stop();
    expect(readCallEnd(resultsOf(await chat.boxes())[0])).toMatchObject({ ending: 'stopped', input: '{"cents":5}' });
  });

  test.runIf(kind === 'postgres')('a worker that lacks the redact of its servers runs nothing', async () => {
    const peek = noted('peek', () => SECRET, { remote: true });
    const { chat } = await start({ tools: [peek.tool], redact }, { tools: [peek.tool] });
    expect([await chat.ask(callMessage('peek')), peek.runs]).toEqual([expect.stringContaining('`redact`'), []]);
  });
});

test('next refuses an input that fails the schema or needs approval, however it was changed', async () => {
  const input = z.object({
    cents: z.int().max(100_000),
    euros: z.number().transform((euros) => euros * 100),
    to: z.number(),
  });
  const pay = noted('pay', () => 'paid', { input, approval: ({ cents }) => cents > 1000 });
  const wrapCall = ({ input }, next) =>
    input.to === 2000 ? Object.assign(input, { cents: 2000 }) && next() : next({ ...input, cents: input.to });
  const { chat } = await setUp(scriptWriter, { agents: [agent({ name: 'a', tools: [pay.tool], wrapCall })] });
  const ask = (to) => chat.ask(callMessage('pay', { cents: 1, euros: 3, to }));
  expect(await ask(501_250.5)).toContain('do not fit pay');
  for (const to of [5000, 2000]) expect(await ask(to)).toContain('needs approval');
  expect(await ask(7)).toBe('paid');
  expect(pay.runs.map((run) => run.input)).toEqual([{ cents: 7, euros: 300, to: 7 }]);
});

describe('redact', () => {
  test("sees a sub-agent's answer and what a script puts together", async () => {
    const redact = (text) => text.replaceAll('Heard', '*****');
    const { chat } = await setUp(scriptWriter, { tools: [subagent(agent({ name: 'helper' }))], redact });
    expect(await chat.ask(callMessage('helper', { task: 'Hello.' }))).toMatch(/\n\*{5}\.$/);
    expect(await runScript(chat, "const word = 'He' + 'ard'; text(word); throw new Error(word)")).not.toContain(
      'Heard',
    );
  });

  test('keeps a whole write from replacing what it has hidden', async () => {
    const { workspace, home } = await inWorkspace();
    const file = join(workspace, 'settings');
    await writeFile(file, `key=${SECRET}\nport=1\n`);
    const tools = standardTools({ workspace, codex: { home } });
    const { chat } = await setUp(scriptWriter, { tools, redact: (text) => text.replaceAll(SECRET, '[key]') });
    const use = (name, input = {}) => chat.ask(callMessage(name, { path: 'settings', ...input }));
    expect(await use('read_file')).toContain('key=[key]');
    expect(await use('write_file', { content: 'key=[key]\nport=2\n' })).toContain('hidden from you');
    await use('edit_file', { old_text: 'port=1', new_text: 'port=3' });
    expect(await readFile(file, 'utf8')).toBe(`key=${SECRET}\nport=3\n`);
  });

  test('is not passed by half of a secret, from a command that is cut short in the middle of its line', async () => {
    const { workspace, home } = await inWorkspace();
    await writeFile(join(workspace, 'block'), `port=1\nkey=${SECRET.slice(0, -1)}`);
    const tools = standardTools({ workspace, codex: { home } });
    const { chat } = await setUp(scriptWriter, { tools, redact: (text) => text.replaceAll(SECRET, '[key]') });
    const shown = eventOf(chat, ({ type, text }) => type === 'output' && text.includes('port'));
    const reply = chat.ask(callMessage('shell', { command: 'cat block; sleep 600' }));
    const { callId, text } = await shown;
    await chat.cancel(callId);
    expect([text, await reply]).toEqual(['port=1\n', expect.not.stringContaining('sk-')]);
  });

  test("is not passed by half of a secret, where the engine has cut a script's value", async () => {
    const { chat } = await setUp(scriptWriter, {
      tools: [noted('peek').tool],
      redact: (text) => text.replaceAll('open sesame', '[key]'),
    });
    const result = await runScript(chat, "return ['open', 'sesame'].join(' ').repeat(3000)");
    expect(result).toContain('so the value was dropped');
    expect(result).not.toContain('open');
  });

  test('is not passed by half of a secret in a line that matches a pattern', async () => {
    const told = [];
    const hide = (text) => text.replaceAll(SECRET, '[key]');
    const watch = new Watch('key=', { notify: (text) => told.push(text), redact: hide }, true);
    onTestFinished(() => watch.close());
    await watch.add(`${'.'.repeat(490)}key=${SECRET}\nkey=${SECRET.slice(0, -1)}`);
    await expect
      .poll(() => told)
      .toEqual([expect.stringMatching(/key=\[key\]$/), expect.stringContaining('not finished')]);
  });

  test.each([100, 50_000])("sees a secret that lies across a cut in a command's output, with %i between", (between) => {
    const output = new Output(0, (text) => text.replaceAll(SECRET, '[key]'));
    const text = ['.'.repeat(7992), '.'.repeat(between), '.'.repeat(15_995)].join(SECRET).concat('\n');
    output.add(text, text.length);
    expect(output.text).toContain('characters left out');
    expect(output.text).not.toMatch(new RegExp(`sk-|${TAIL}`));
    expect(output.latest).toContain(SECRET);
  });

  test.each([
    ['throws', (text) => JSON.parse(text)],
    ['is async', async (text) => text],
  ])('withholds the text if it %s', async (_how, redact) => {
    const { chat } = await setUp(scriptWriter, { tools: [noted('peek', () => SECRET).tool], redact });
    expect(await chat.ask(callMessage('peek'))).toMatch(/^\(Withheld/);
  });
});

test("a runtime that has only the child's agent leaves the child to one that has its parent's hooks", async () => {
  const peek = noted('peek', () => SECRET, { approval: true });
  const helper = agent({ name: 'helper', tools: [peek.tool] });
  const agents = [agent({ name: 'lead', tools: [subagent(helper)], redact })];
  const { model, runtime, chat } = await setUp(scriptWriter, { agents });
  await chat.send(callMessage('helper', { task: callMessage('peek') }));
  const { callId, conversationId } = await eventOf(chat, ({ type }) => type === 'approval');
  await runtime.close();

  const partial = await openOn(model, { agents: [helper] });
  await (await partial.conversation(conversationId)).send('Still there?');
  expect(await partial.describe(conversationId)).toMatchObject({ paused: true, status: { queued: ['Still there?'] } });
  const whole = await openOn(model, { agents });
  await (await whole.conversation('chat')).decide(callId, true);
  await (await whole.conversation('chat')).settled();
  expect(peek.runs).toHaveLength(1);
  expect(await everythingIn(whole, model)).not.toContain(TAIL);
});
