import { describe, expect, test } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { call, calls, pause, say } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, openOn, outline, resultsOf, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, MORTAL, ownedIn, startCluster } from './support.js';

describe.skipIf(noPostgres)('servers on one PostgreSQL', () => {
  const server = usePostgres();

  test('when the owner is killed mid-tool, another takes over unasked, and the tool does not run again', async () => {
    const { client, gate, startServer } = await startCluster(server);
    const owner = await startServer(MORTAL);
    await owner.on('c', 'send', 'run local');
    await Promise.all([gate.run(), startServer()]);
    await owner.end('SIGKILL');

    const chat = await client.conversation('c');
    const boxes = await expectSound(chat, ['run local']);
    expect(boxes.at(-1).contents).toContain('error: The outcome is unknown');
    expect(gate.runs).toHaveLength(1);
  });

  test('on SIGTERM a node hands over without waiting for its lease', async () => {
    const hold = deferred();
    const { client, model, startServer } = await startCluster(server, [pause(hold.promise), 'From the second.']);
    const owner = await startServer({ leaseMs: 3_600_000 });
    await owner.on('c', 'send', 'Hello.');
    const [, second] = await Promise.all([model.request(() => true), startServer()]);
    expect(await owner.end('SIGTERM')).toEqual([0, null]);
    await second.logged('turn completed');
    expect(outline(await expectSound(await client.conversation('c'), ['Hello.']))).toEqual([
      'User Message: Hello.',
      'Agent Response: From the second.',
    ]);
  });

  test('a result and a message that wait for an owner are both answered, in one request', async () => {
    const { client, gate, startServer } = await startCluster(server);
    const owner = await startServer();
    await owner.on('c', 'send', 'run local');
    await gate.run();
    await owner.end('SIGTERM');
    const chat = await client.conversation('c');
    await chat.send('Still there?');
    await startServer();
    const boxes = await expectSound(chat, ['run local', 'Still there?']);
    expect(boxes.at(-1).contents).toMatch(/^error: .*\nStill there\?$/);
  });

  test('an owner frozen past its lease has its writes refused, and ends its tools', async () => {
    const { client, gate, startServer } = await startCluster(server, ({ message, results }) =>
      message === 'Go.' ? calls([call('local'), call('local')]) : results.map(({ status }) => status).join() || message,
    );
    const frozen = await startServer(MORTAL);
    await frozen.on('c', 'send', 'Go.');
    const chat = await client.conversation('c');
    const [first, second] = await Promise.all([gate.run(0), gate.run(1), startServer(), stateOf(chat, 'waiting')]);
    frozen.child.kill('SIGSTOP');
    const before = await expectSound(chat, ['Go.']);

    first.finish('a result from the past');
    frozen.child.kill('SIGCONT');
    expect((await frozen.logged('write refused')).log.code).toBe('busy');
    await second.aborted;
    expect(await chat.boxes()).toEqual(before);
    expect(await frozen.on('c', 'ask', 'Still serving?')).toBe('Still serving?');
    await expectSound(chat, ['Go.', 'Still serving?']);
  });

  test('a crash of PostgreSQL mid-turn disturbs neither the turn nor its tool', async () => {
    const hold = deferred();
    const { client, gate, model, startServer } = await startCluster(server, ({ message, results }) => {
      if (message === 'Go.') return calls([call('local')], { wait: 'none' });
      return results.length > 0 ? `Got ${results[0].text}.` : [pause(hold.promise), 'Waiting.'];
    });
    const [owner, other] = await Promise.all([startServer(), startServer()]);
    await owner.on('c', 'send', 'Go.');
    const [run] = await Promise.all([gate.run(), model.request(({ message }) => message === undefined)]);

    await server.stop();
    hold.resolve();
    run.finish('it');
    const sent = other.on('c', 'send', 'During the outage.', { key: 'k' });
    await server.start();
    expect(await sent).toEqual({ id: expect.any(String), duplicate: false });

    const boxes = await expectSound(await client.conversation('c'), ['Go.', 'During the outage.']);
    expect(resultsOf(boxes)).toMatchObject([{ status: 'ok', text: 'it' }]);
    expect(gate.runs).toHaveLength(1);
  });

  test('messages sent to three nodes at once are each in history once, and a key is taken once', async () => {
    const { client, startServer } = await startCluster(server, () => 'Noted.');
    const nodes = await Promise.all([startServer(), startServer(), startServer()]);
    const texts = nodes.map((_node, n) => Array.from({ length: 10 }, (_, i) => `${n}.${i}`));
    const [shared] = await Promise.all([
      Promise.all(nodes.map((node) => node.on('c', 'send', 'shared', { key: 'k' }))),
      ...nodes.map(async (node, n) => {
        for (const text of texts[n]) await node.on('c', 'send', text);
      }),
    ]);
    expect(shared.map(({ duplicate }) => duplicate).sort()).toEqual([false, true, true]);
    await expect(nodes[1].on('c', 'send', 'other', { key: 'k' })).rejects.toMatchObject({ code: 'key_conflict' });

    const contents = (await expectSound(await client.conversation('c'), ['shared', ...texts.flat()])).map(
      (box) => box.contents,
    );
    for (const own of texts) expect(contents.filter((text) => own.includes(text))).toEqual(own);
  });

  test('approval, cancel and stop reach the owner from another node, with their true outcome', async () => {
    const { client, gate, startServer } = await startCluster(server);
    await startServer();
    const chat = await client.conversation('c');
    await chat.send('run guarded');
    expect(chat.status().state).not.toBe('quiet');
    const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
    expect(await Promise.all([chat.decide(callId, true), chat.decide(callId, false)])).toEqual([true, false]);
    const guarded = await gate.run(0);
    expect([await chat.cancel(callId), await chat.cancel(callId)]).toEqual([true, false]);
    await guarded.aborted;
    await expect(chat.cancel('nonsense')).rejects.toMatchObject({ code: 'not_found' });
    await chat.settled();

    const asked = chat.ask('run local').catch((error) => error.code);
    const local = await gate.run(1);
    await chat.stop();
    expect(chat.status()).toMatchObject({ state: 'quiet', calls: [] });
    await local.aborted;
    expect(await asked).toBe('stopped');
  });

  test('a viewer on another node gets the text so far, what follows, and then the box', async () => {
    const [first, second] = [deferred(), deferred()];
    const long = '漢😀'.repeat(5000);
    const { client, model, startServer } = await startCluster(server, [
      [say(long), pause(first.promise), say('More.'), pause(second.promise)],
    ]);
    await (await startServer()).on('c', 'send', 'Talk.');
    await model.request(() => true);
    let draft = '';
    for await (const event of await client.events('c')) {
      if (event.type === 'delta') draft += event.text;
      if (draft === long) first.resolve();
      if (draft.endsWith('More.')) second.resolve();
      if (event.type !== 'box' || event.box.type !== 'Agent Response') continue;
      expect([draft, event.box.contents]).toEqual([`${long}\n\nMore.`, `${long}\n\nMore.`]);
      break;
    }
  });

  test("a viewer who comes late gets a call's latest output, on any node, until the call ends", async () => {
    const { url, client, model } = await startCluster(server);
    const held = heldTool('local');
    const owned = await (await openOn(model, { store: postgres(url), tools: [held.tool] })).conversation('c');
    await owned.send('run local');
    const { show, callId } = await held.started;
    show('halfway');
    const views = [owned, await client.conversation('c')];
    for (const chat of views) {
      expect(await eventOf(chat, ({ type }) => type === 'output')).toEqual({ type: 'output', callId, text: 'halfway' });
    }
    held.finish('built');
    for (const chat of views) {
      await chat.settled();
      expect((await eventOf(chat, ({ type }) => type === 'output' || type === 'status')).type).toBe('status');
    }
  });

  test('a viewer is told to discard the text of an owner that died, though nobody takes over', async () => {
    const { url, client, model, startServer } = await startCluster(server, [
      [say('Half', { finished: false }), pause(deferred().promise)],
    ]);
    const owner = await startServer();
    await owner.on('c', 'send', 'Talk.');
    await model.request(() => true);
    const seen = [];
    for await (const { type } of await client.events('c')) {
      if (type === 'delta' || type === 'discard') seen.push(type);
      if (type === 'discard') break;
      if (type !== 'delta') continue;
      await owner.end('SIGKILL');
      await server.sql(url, 'DELETE FROM meanwhile.nodes');
    }
    expect(seen).toEqual(['delta', 'discard']);
  });

  test('with every notification lost, commands and boxes still arrive', async () => {
    const { url, model, startServer } = await startCluster(server);
    // Shadows the built-in function for connections made from now on.
    await server.sql(url, 'CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE sql AS $$ SELECT $$');
    await server.sql(url, `ALTER DATABASE ${url.split('/').at(-1)} SET search_path = public, pg_catalog`);
    const deaf = await openOn(model, { store: postgres(url, { capacity: 0 }) });
    await startServer(MORTAL);
    const chat = await deaf.conversation('c');
    expect([await chat.ask('Unowned.'), await chat.ask('Owned.')]).toEqual(['Unowned.', 'Owned.']);
  });

  test('a full node leaves work to others, and an idle conversation makes room', async () => {
    const { url, client, gate, startServer } = await startCluster(server);
    const small = await startServer({ capacity: 1 });
    await small.on('idle', 'ask', 'Hello.');
    await small.on('a', 'send', 'run local');
    expect((await gate.run(0)).pid).toBe(small.child.pid);
    await small.on('b', 'send', 'run local');
    expect(await client.describe('b')).toMatchObject({ paused: true, status: { queued: ['run local'] } });
    const other = await startServer();
    expect((await gate.run(1)).pid).toBe(other.child.pid);
    expect(await ownedIn(server, url)).toEqual(['a', 'b']);
  });

  test('a delete on any node ends the work and the streams everywhere', async () => {
    const { client, gate, startServer } = await startCluster(server);
    const owner = await startServer();
    const asked = owner.on('c', 'ask', 'run local').catch((error) => error.code);
    const run = await gate.run();
    await client.delete('c');
    await run.aborted;
    expect(await asked).toBe('not_found');
    expect(await client.list()).toEqual([]);
  });

  test('a runtime that was not asked to resume takes no work of others', async () => {
    const { url, client, model } = await startCluster(server);
    await (await client.conversation('waiting')).send('Anybody?');
    const script = await openOn(model, { store: postgres(url) });
    expect(await (await script.conversation('mine')).ask('Hello.')).toBe('Hello.');
    expect((await client.describe('waiting')).paused).toBe(true);
    expect(await script.resumeAll()).toEqual(['waiting']);
  });

  test('a conversation moves from SQLite to PostgreSQL and back, and a remote tool on SQLite runs in process', async () => {
    const { url, model } = await startCluster(server);
    const remote = heldTool('remote', { remote: true });
    remote.finish('here \0 \ud800');
    const [sqlite, shared] = [
      await openOn(model, { tools: [remote.tool] }),
      await openOn(model, { store: postgres(url) }),
    ];
    await (await sqlite.conversation('c')).ask('run remote', { attachments: [{ name: 'a.txt', data: 'é' }] });
    const boxes = await sqlite.read('c');
    expect(resultsOf(boxes)).toMatchObject([{ status: 'ok', text: 'here \0 \ud800' }]);
    await shared.import('c', sqlite.export('c'));
    await sqlite.import('back', shared.export('c'));
    expect(await sqlite.read('back')).toEqual(boxes);
    expect(await (await shared.conversation('c')).ask('Moved.')).toBe('Moved.');
  });
});
