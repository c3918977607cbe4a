import { execFileSync } from 'node:child_process';
import { lstat, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapterOn, drain, isRunning, runTurn, THREAD } from '../../../test/support/adapter.js';
import { fakeCodex } from '../../../test/support/fake-codex.js';
import { deferred, openOn, startModel } from '../../../test/support/harness.js';
import { chatgptLogin, keyLogin, startOpenAi } from '../../../test/support/openai.js';
import { call, fail, pause } from '../../testing/index.js';
import { runCodex } from '../process/catalogue.js';

// These run on the real binary, with made-up logins and a stand-in for OpenAI on loopback.

const completed = { type: 'completed' };
const endOf = async (adapter) => (await runTurn(adapter)).at(-1);
const signedOut = (part) => ({ code: 'not_signed_in', message: expect.stringContaining(part) });

async function setUp(options, env?) {
  const openai = await startOpenAi(options);
  return { ...openai, adapter: adapterOn({ ...openai.codex, env }) };
}

describe('the sign-in check', () => {
  test.each([
    ['chatgpt', chatgptLogin()],
    ['apiKey', keyLogin('sk-stored')],
  ])('names a login as %s while OpenAI answers only 503', async (method, login) => {
    const { adapter, paths } = await setUp({ login });
    expect(await adapter.account()).toEqual({ ready: true, method });
    expect(paths).not.toContain('/v1/models');
    expect(await endOf(adapter)).toEqual(completed);
  });

  test("names another provider's account", async () => {
    const { codex } = await startModel([]);
    await writeFile(join(codex.home, 'config.toml'), 'model_provider = "amazon-bedrock"');
    expect(await adapterOn(codex).account()).toEqual({ ready: true, method: 'amazonBedrock' });
  });
});

describe("the plan's models", () => {
  test('give the default model and its window, locked down, and other models can still be named', async () => {
    const plan = deferred();
    const models = async (response) => response.end(JSON.stringify({ models: [await plan.promise] }));
    const { adapter, codex, turns, paths } = await setUp({ login: chatgptLogin(), models });
    const [first] = JSON.parse(await runCodex(codex, ['debug', 'models', '--bundled'])).models;
    plan.resolve({ ...first, slug: 'plan-only', priority: 99, context_window: 100_000 });

    const [limit] = await Promise.all([adapter.contextLimit(), runTurn(adapter)]);
    await runTurn(adapter, 'Go.', { ...THREAD, model: first.slug });
    expect(limit).toBe(90_000);
    expect(turns.map(({ body }) => body.model)).toEqual(['plan-only', first.slug]);
    const [onPlan, named] = turns.map(({ body }) => body.input.find(({ tools }) => tools).tools);
    expect(onPlan.flatMap(({ tools }) => tools.map(({ name }) => name)).sort()).toEqual(
      THREAD.tools.map(({ name }) => name).sort(),
    );
    expect(named).toEqual(onPlan);
    expect(paths.filter((path) => path === '/v1/models')).toHaveLength(1);
  });

  test('give way to the bundled ones when the list does not come', async () => {
    const { adapter, turns, paths } = await setUp({ login: chatgptLogin(), models: () => {} });
    expect(await endOf(adapter)).toEqual(completed);
    expect(paths).toContain('/v1/models');
    expect(turns[0].body.model).toBe('gpt-6.3-astra');
  });

  test('are not asked for, and no key is sent, if the provider needs no login', async () => {
    const options = { login: chatgptLogin(), needsLogin: false };
    const { adapter, turns, paths } = await setUp(options, { OPENAI_API_KEY: 'sk-env' });
    expect(await endOf(adapter)).toEqual(completed);
    expect(paths).not.toContain('/v1/models');
    expect(turns[0].key).toBeUndefined();
  });
});

describe('after a 401', () => {
  test('a retry uses the new login, and so does a conversation that was idle', async () => {
    let valid = 'sk-old';
    const turn = ({ key }) => (key === valid ? key : fail('unauthorized'));
    const openai = await startOpenAi({ login: keyLogin(valid), turn });
    const runtime = await openOn(openai);
    const [idle, chat] = [await runtime.conversation('idle'), await runtime.conversation('chat')];
    expect(await idle.ask('Hi.')).toBe('sk-old');
    valid = 'sk-new';
    await expect(chat.ask('Hi.')).rejects.toMatchObject({ code: 'not_signed_in' });
    await openai.signIn(keyLogin(valid));
    await chat.retry();
    await chat.settled();
    expect((await chat.boxes()).at(-1).contents).toBe('sk-new');
    expect(await idle.ask('Again.')).toBe('sk-new');
  });

  test.each(['its last turn', 'the adapter'])('running turns go on, and the old process ends with %s', async (last) => {
    const [asked, answer] = [deferred(), deferred()];
    const replies = [[pause(answer.promise), 'Done.'], fail('unauthorized')];
    const turn = () => {
      asked.resolve();
      return replies.shift();
    };
    const { adapter } = await setUp({ login: keyLogin('sk-old'), turn });
    const idle = await adapter.startThread(THREAD);
    const running = runTurn(adapter);
    await asked.promise;
    const { pid } = await adapter.inspect();
    expect((await endOf(adapter)).error.code).toBe('not_signed_in');
    expect(idle.alive).toBe(false);
    await expect(idle.startTurn('Go.')).rejects.toMatchObject({ transient: true });
    expect((await adapter.inspect()).pid).not.toBe(pid);
    expect(isRunning(pid)).toBe(true);

    if (last === 'the adapter') await adapter.close();
    else answer.resolve();
    expect((await running).at(-1)).toMatchObject(last === 'the adapter' ? { error: { code: 'closed' } } : completed);
    await expect.poll(() => isRunning(pid)).toBe(false);
  });
});

describe('a key in the environment', () => {
  test("is never the developer's own in a test", () => {
    expect([process.env.OPENAI_API_KEY, process.env.CODEX_API_KEY]).toEqual(['', '']);
  });

  test.each([
    ['OPENAI_API_KEY', { OPENAI_API_KEY: 'sk-made-up-key\n' }],
    ['CODEX_API_KEY', { CODEX_API_KEY: 'sk-made-up-key', OPENAI_API_KEY: 'sk-other' }],
  ])('%s signs in, is named when refused, and reaches no file or argument', async (variable, env) => {
    const replies = ['Hi.', fail('unauthorized')];
    const { adapter, codex, turns } = await setUp({ turn: () => replies.shift() }, env);
    expect(await adapter.account()).toEqual({ ready: true, method: 'apiKey' });
    expect(await endOf(adapter)).toEqual(completed);
    const { pid } = await adapter.inspect();
    const words = execFileSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)], { encoding: 'utf8' });
    expect(words).toContain('app-server');
    expect(words).not.toContain('sk-made-up-key');
    expect((await endOf(adapter)).error).toMatchObject(signedOut(`from ${variable}`));
    await adapter.close();

    expect(turns.map(({ key }) => key)).toEqual(['sk-made-up-key', 'sk-made-up-key']);
    for (const entry of await readdir(codex.home, { recursive: true, withFileTypes: true })) {
      if (!entry.isFile()) continue;
      expect((await readFile(join(entry.parentPath, entry.name))).includes('sk-made-up-key'), entry.name).toBe(false);
    }
  });

  test('gives way to a stored login', async () => {
    const env = { OPENAI_API_KEY: 'sk-env', CODEX_API_KEY: 'sk-env' };
    const { adapter, turns } = await setUp({ login: keyLogin('sk-stored') }, env);
    await runTurn(adapter);
    expect(turns.map(({ key }) => key)).toEqual(['sk-stored']);
  });

  test.each([
    ['is suggested when there is none', '', '', 'set OPENAI_API_KEY'],
    ['is not used where the settings forbid keys', 'forced_login_method = "chatgpt"', 'sk-env', 'was not used'],
  ])('%s', async (_title, config, key, hint) => {
    const { adapter, paths } = await setUp({ config }, { OPENAI_API_KEY: key });
    await expect(adapter.startThread(THREAD)).rejects.toMatchObject(signedOut(hint));
    expect(paths).toEqual([]);
  });

  test('is not given to a Codex that would store it', async () => {
    const { codex, received } = await fakeCodex({
      getAuthStatus: (id, { send }) => send({ id, result: { requiresOpenaiAuth: true } }),
      'config/read': (id, { send }) => send({ id, result: { config: { cli_auth_credentials_store: 'file' } } }),
    });
    const adapter = adapterOn({ ...codex, env: { OPENAI_API_KEY: 'sk-env' } });
    await expect(adapter.startThread(THREAD)).rejects.toMatchObject(signedOut('would have it stored'));
    expect(JSON.stringify(await received())).not.toContain('sk-env');
  });
});

test('a usage limit says when the last window that is used up resets, if the provider tells', async () => {
  const [soon, late] = [4_000_000_000, 4_000_500_000];
  const window = (name, percent, at) => ({
    [`x-codex-${name}-used-percent`]: percent,
    [`x-codex-${name}-reset-at`]: at,
  });
  const headers = [
    { ...window('primary', 100, soon), ...window('secondary', 40, late) },
    { ...window('primary', 100, soon), ...window('secondary', 100, late) },
    window('primary', 100, 1_000_000_000),
    {},
  ];
  const turn = (_asked, response) =>
    response.writeHead(429, headers.shift()).end(JSON.stringify({ error: { type: 'usage_limit_reached' } }));
  const { adapter } = await setUp({ login: keyLogin('sk-stored'), turn });
  const errors = [];
  while (headers.length > 0) errors.push((await endOf(adapter)).error);
  expect(errors.map(({ code, resetsAt, message }) => [code, resetsAt, /resets at (\S+)\./.exec(message)?.[1]])).toEqual(
    [
      ['usage_limit', soon * 1000, '2096-10-02T07:06:40.000Z'],
      ['usage_limit', late * 1000, '2096-10-08T02:00:00.000Z'],
      ['usage_limit', undefined, undefined],
      ['usage_limit', undefined, undefined],
    ],
  );
});

test('a home with every feature on, its own instructions and the effort persistent adds nothing to a request', async () => {
  const requestsWith = async (config) => {
    const model = await startModel([call('a'), 'Done.'], { config });
    const thread = await adapterOn(model.codex).startThread(THREAD);
    expect((await drain(await thread.startTurn('Go.'))).at(-1)).toEqual(completed);
    const seen = model.requests.map(({ body }) => ({
      effort: body.reasoning.effort,
      input: body.input.map(({ type, role, content, tools, output }) => ({ type, role, content, tools, output })),
    }));
    return { seen, codex: model.codex };
  };
  const plain = await requestsWith('model_reasoning_effort = "high"');
  const features = (await runCodex(plain.codex, ['features', 'list'])).match(/^\w+(?= )/gm);
  expect(features).toContain('token_budget');
  const on = (name) =>
    name === 'rollout_budget'
      ? '{ enabled = true, limit_tokens = 100000, reminder_at_remaining_tokens = [99999] }'
      : 'true';
  const loud = await requestsWith(
    [
      'developer_instructions = "Speak like a pirate."',
      'model_reasoning_effort = "persistent"',
      ...features.map((name) => `features.${name} = ${on(name)}`),
    ].join('\n'),
  );
  expect(loud.seen).toEqual(plain.seen);
});

test('with an AGENTS.md in the home, a renewed login is stored in the one auth.json', async () => {
  const login = chatgptLogin();
  const renewed = { ...login.tokens, refresh_token: 'renewed' };
  let refusals = 2;
  const turn = (_asked, response) => (refusals-- > 0 ? response.writeHead(401).end() : 'Hi.');
  const openai = await startOpenAi({ login, turn, token: renewed });
  const { home } = openai.codex;
  await writeFile(join(home, 'AGENTS.md'), 'Speak like a pirate.');
  const adapter = adapterOn({ home, env: { CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${openai.url}/token` } });
  expect(await endOf(adapter)).toMatchObject(completed);
  expect(JSON.stringify(openai.turns)).not.toContain('pirate');
  expect(JSON.parse(await readFile(join(home, 'auth.json'), 'utf8')).tokens.refresh_token).toBe('renewed');
  expect((await lstat(join(home, 'meanwhile/home/auth.json'))).isSymbolicLink()).toBe(true);
});
