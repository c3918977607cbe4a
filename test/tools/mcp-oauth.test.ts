import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mcpSignIn } from '../../src/tools/index.js';
import { runCommand, scratchFile, startCommand } from '../support/command.js';
import { startModel } from '../support/harness.js';
import { connect } from '../support/mcp.js';
import { httpServer } from '../support/mcp-http-server.js';
import { failure } from '../support/tools.js';

const SAVED = { status: 'ok', text: 'Saved.' };

async function guarded(framing = 'json', settings = {}) {
  const root = await mkdtemp(join(tmpdir(), 'mcp-test-'));
  onTestFinished(() => rm(root, { recursive: true }));
  const credentials = join(root, 'credentials');
  const { url, ...rest } = await httpServer({ framing, oauth: true });
  const server = { url, ...settings };
  const signIn = (options = {}) => mcpSignIn({ s: server }, 's', { credentials, open: fetch, ...options });
  return { ...rest, server, credentials, signIn };
}

test.each(['http', 'sse'])(
  'over %s, a sign-in is stored privately, refreshed once, and can be redone',
  async (type) => {
    const { server, credentials, signIn, oauth, calls } = await guarded(type === 'sse' ? 'sse' : 'json', { type });
    await expect(connect(server, { credentials })).rejects.toThrow(/Who are you.*meanwhile mcp-login "s"/);
    await signIn();
    expect(oauth.asked).toMatchObject({ client_id: 'registered', scope: 'notes' });
    const { use } = await connect(server, { credentials });
    const save = () => use('s__reply', { result: 'Saved.' });

    for (let round = 0; round < 2; round++) {
      oauth.access = 'expired';
      expect(await Promise.all([save(), save(), save()])).toEqual([SAVED, SAVED, SAVED]);
    }
    expect(oauth.grants).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
    const paths = [credentials, ...(await readdir(credentials)).map((name) => join(credentials, name))];
    expect(await Promise.all(paths.map(async (path) => (await stat(path)).mode & 0o777))).toEqual([0o700, 0o600]);

    Object.assign(oauth, { access: 'revoked', refresh: 'revoked' });
    expect(await save()).toEqual(failure(/nothing ran.*could not be renewed.*mcp-login/));
    await signIn();
    expect(await save()).toEqual(SAVED);
    expect(calls).toHaveLength(7);
  },
);

test('a sign-in that is denied or given up keeps the earlier one, which no other URL gets', async () => {
  const { server, credentials, signIn, oauth } = await guarded('json', { oauth: { clientId: 'mine', scope: 'all' } });
  await signIn();
  expect(oauth.asked).toMatchObject({ client_id: 'mine', scope: 'all' });
  oauth.denies = true;
  await expect(signIn()).rejects.toMatchObject({ code: 'mcp_unavailable', message: expect.stringMatching(/denied/) });
  const controller = new AbortController();
  const open = async (page) => {
    const stray = await fetch(`${new URL(page).searchParams.get('redirect_uri')}?code=the-code&state=old`);
    controller.abort(new Error(`Left after ${stray.status}.`));
  };
  await expect(signIn({ open, signal: controller.signal })).rejects.toThrow('Left after 400.');
  expect(await (await connect(server, { credentials })).use('s__reply', { result: 'Saved.' })).toEqual(SAVED);
  await expect(connect({ url: `${server.url}?other` }, { credentials })).rejects.toThrow('Who are you');
});

test.each(['http', 'sse'])('over %s, the sign-in after a call that lacked a scope asks for that too', async (type) => {
  const { server, credentials, signIn, oauth } = await guarded(type === 'sse' ? 'sse' : 'json', { type });
  await signIn();
  const { use } = await connect(server, { credentials });
  oauth.callsNeed = 'mcp:write';
  expect(await use('s__reply', { result: 'Saved.' })).toEqual(failure(/nothing ran.*mcp:write.*mcp-login/));
  await signIn();
  expect(oauth.asked.scope).toBe('notes mcp:write');
  expect(await use('s__reply', { result: 'Saved.' })).toEqual(SAVED);
});

test.each([
  [{ oauth: { scopes: 'read list' } }, 'registered'],
  [{ oauth: { scopes: ['read', 'list'] } }, 'registered'],
  [{ auth: { CLIENT_ID: 'mine', scopes: ['read', 'list'] } }, 'mine'],
])('%j asks for those scopes alone, also after the server has wanted more', async (settings, client) => {
  const { server, credentials, signIn, oauth } = await guarded('json', settings);
  await signIn();
  oauth.callsNeed = 'admin';
  expect(await (await connect(server, { credentials })).use('s__reply')).toEqual(failure(/admin/));
  await signIn();
  expect(oauth.asked).toMatchObject({ client_id: client, scope: 'read list' });
});

test('a server that turns older requests away before it looks for a token still leads to its sign-in', async () => {
  const { credentials } = await guarded();
  const { url, oauth } = await httpServer({ oauth: true, needsVersionHeader: true });
  await expect(connect({ url }, { credentials })).rejects.toThrow(/Who are you.*mcp-login/);
  await mcpSignIn({ s: { url } }, 's', { credentials, open: fetch });
  expect(oauth.asked.scope).toBe('notes');
});

test.each([
  [{ other: { command: 'sh' } }, /not among those given: other/],
  [{ s: { command: 'sh' } }, /has no url/],
  [{ s: { url: 'http://127.0.0.1', headers: { Authorization: 'x' } } }, /has an Authorization header/],
  [{ s: { url: 'http://127.0.0.1', oauth: { callbackPort: 'x' } } }, /oauth.callbackPort/],
  [{ s: { url: 'http://127.0.0.1', oauth: { Scopes: 'read' } } }, /"Scopes" is not a field. Write scopes/],
])('a sign-in to s of %j is refused', async (servers, reason) => {
  await expect(mcpSignIn(servers, 's', { open() {} })).rejects.toThrow(reason);
});

test('the command signs in for later runs, and forgets', async () => {
  const { server, credentials } = await guarded();
  const model = await startModel(['Done.']);
  const mcp = ['--mcp', await scratchFile(model, 'mcp.json', JSON.stringify({ mcpServers: { s: server } }))];
  const options = { env: { MEANWHILE_CREDENTIALS: credentials } };
  const login = startCommand(model, ['mcp-login', 's', ...mcp], options);
  const [page] = await login.printed(/http:\S+(?=\n)/);
  expect(await (await fetch(page)).text()).toContain('You can close this page');
  expect(await login.done).toMatchObject({ code: 0, stderr: expect.stringContaining('Signed in to s.') });
  expect(await runCommand(model, ['run', 'Go.', ...mcp], options)).toMatchObject({ code: 0, stdout: 'Done.\n' });
  await runCommand(model, ['mcp-login', 's', '--forget', ...mcp], options);
  expect(await readdir(credentials)).toEqual([]);
});
