import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { backUp } from '../../src/store/sqlite/backup.js';
import { call, calls, fail, pause, say } from '../../src/testing/index.js';
import { startProxy } from '../clients/support.js';
import { expectSound, obedient, startCluster } from '../cluster/support.js';
import { deferred, heldTool, openOn, outline, setUp } from '../support/harness.js';
import { keyLogin, startOpenAi } from '../support/openai.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { startAddress, startDatabase, startStandby } from '../support/postgres-standby.js';
import { serveRuntime, startServer, TOKEN } from '../support/server.js';
import { openTab } from './support.js';

test('a connection that is cut mid-reply and mid-call loses and doubles nothing, and its notices go', async () => {
  const build = heldTool('build');
  const rest = deferred();
  const script = ({ message, results }) => {
    if (results.length > 0) return 'Built.';
    if (message === 'Build.') return calls([call('build')]);
    return message === 'Talk.' ? ['First half.', pause(rest.promise), say('Second half.')] : message && 'Heard.';
  };
  const { runtime, chat } = await setUp(script, { tools: [build.tool] });
  const proxy = await startProxy((await serveRuntime(runtime)).listener.port);
  const { page, send, shows, state, card, replies } = await openTab(`${proxy.url}/`);
  const cut = async () => {
    proxy.down = true;
    proxy.cut();
    await state('No connection');
  };
  await send('Build.');
  const { show } = await build.started;
  show('one\n');
  await shows('one');
  await send('Talk.');
  await shows('First half.');

  await cut();
  expect(await page.locator('.icon-spinner').count()).toBe(0);
  show('one\ntwo\n');
  proxy.down = false;
  await shows('two');
  await expect.poll(() => page.getByRole('alert').count()).toBe(0);
  expect(await page.getByText('First half.').count()).toBe(1);

  await cut();
  await send('Still there?');
  rest.resolve();
  build.finish('9 pages');
  await chat.settled();
  proxy.down = false;
  await shows('Heard.');
  await state('Quiet');
  expect(await replies()).toEqual([expect.stringMatching(/^First half\.\s*Second half\.$/), 'Built.', 'Heard.']);
  expect(await card('build').textContent()).toContain('9 pages');
  expect(outline(await chat.boxes()).filter((line) => line.endsWith('Still there?'))).toHaveLength(1);
});

test('after a backup is restored, the page drops what is gone', async () => {
  const { model, runtime, chat } = await setUp(({ message }) => `Re: ${message}`);
  const data = join(model.codex.home, 'restored');
  await chat.ask('kept');
  await mkdir(data);
  backUp(model.data, join(data, 'meanwhile.db'));
  await chat.ask('lost');
  const proxy = await startProxy((await serveRuntime(runtime)).listener.port);
  const { shows, replies } = await openTab(`${proxy.url}/`);
  await shows('Re: lost');

  const restored = await openOn(model, { data });
  await (await restored.conversation('chat')).ask('other');
  proxy.port = (await serveRuntime(restored)).listener.port;
  proxy.cut();
  await shows('Re: other');
  expect(await replies()).toEqual(['Re: kept', 'Re: other']);
});

test('after a new login, Retry on the running server answers the message', async () => {
  const turn = ({ key }) => (key === 'sk-new' ? 'Signed in again.' : fail('unauthorized'));
  const openai = await startOpenAi({ login: keyLogin('sk-old'), turn });
  const { page, send, shows, state, button } = await openTab((await startServer(openai)).url, `token=${TOKEN}`);
  await send('Hello.');
  await page.getByRole('alert').getByText('Not signed in', { exact: true }).waitFor();
  expect(await page.getByRole('alert').textContent()).not.toContain('not_signed_in');

  await openai.signIn(keyLogin('sk-new'));
  await button('Retry').click();
  await shows('Signed in again.');
  await state('Quiet');
  expect(await page.getByRole('alert').count()).toBe(0);
  expect([openai.turns[0].key, openai.turns.at(-1).key]).toEqual(['sk-old', 'sk-new']);
});

describe.skipIf(noPostgres)('on PostgreSQL', () => {
  const database = usePostgres();

  test('the page goes on when its server is killed and another takes over, and when the database restarts', async () => {
    const { url, model, gate, client } = await startCluster(database, obedient);
    const env = { GATE: gate.url, MEANWHILE_STORE: url };
    const serve = () => startServer(model, ['--tools', 'test/cluster/tools.js'], env);
    const portOf = (server) => Number(new URL(server.url).port);
    const first = await serve();
    const balancer = await startProxy(portOf(first));
    const { page, send, state, card, replies } = await openTab(`${balancer.url}/`, `token=${TOKEN}`);
    await send('run local');
    expect((await gate.run()).pid).toBe(first.child.pid);
    await state('1 tool running');

    const second = await serve();
    first.child.kill('SIGKILL');
    await state('No connection');
    await send('Sent in the gap.');
    balancer.port = portOf(second);
    await card('local').getByRole('img', { name: 'Outcome unknown' }).waitFor({ timeout: 60_000 });
    await state('Quiet');

    await database.stop();
    await send('Sent with no database.');
    await database.start();
    await expect.poll(replies, { timeout: 60_000 }).toContain('Sent with no database.');
    await state('Quiet');
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
    const [{ id }] = await client.list();
    const sent = ['run local', 'Sent in the gap.', 'Sent with no database.'];
    await expectSound(await client.conversation(id), sent);
    expect(await page.getByRole('article', { name: 'You' }).allTextContents()).toEqual(sent);
    expect(gate.runs).toHaveLength(1);
  }, 180_000);

  test('a result and a message wait for the store while the primary is down, and go on when a standby is promoted', async () => {
    const primary = await startDatabase();
    const url = await primary.database();
    const standby = await startStandby(primary, url);
    const address = await startAddress(primary.port);
    const { model, gate, client } = await startCluster({ database: () => address.of(url) });
    const env = { GATE: gate.url, MEANWHILE_STORE: address.of(url) };
    const server = await startServer(model, ['--tools', 'test/cluster/tools.js'], env);
    const { page, send, state, card, replies } = await openTab(server.url, `token=${TOKEN}`);
    await send('run local');
    const { finish } = await gate.run();
    await state('1 tool running');

    await primary.stop();
    finish('9 pages');
    const notice = page.getByRole('alert').filter({ hasText: 'Waiting for the store' });
    expect(await notice.textContent({ timeout: 60_000 })).toContain('The work resumes by itself.');
    await send('Sent with no primary.');
    address.moveTo(standby);
    await standby.promote();
    await expect.poll(replies, { timeout: 60_000 }).toContainEqual(expect.stringContaining('Sent with no primary.'));
    await state('Quiet');
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
    expect(await card('local').textContent()).toContain('9 pages');
    const [{ id }] = await client.list();
    const sent = ['run local', 'Sent with no primary.'];
    await expectSound(await client.conversation(id), sent);
    expect(await page.getByRole('article', { name: 'You' }).allTextContents()).toEqual(sent);
    expect(gate.runs).toHaveLength(1);
  }, 180_000);
});
