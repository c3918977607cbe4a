import { copyFileSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { lineageOf } from '../../src/base/incarnation.js';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { readCallEnd } from '../../src/state/index.js';
import { toPost } from '../../src/store/posted.js';
import { PostgresStore } from '../../src/store/postgres/store.js';
import { backUp } from '../../src/store/sqlite/backup.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { emptyConversation } from '../../src/store/store.js';
import { runCommand } from '../support/command.js';
import { eventOf, heldTool, openOn, resultsOf, setUp, startModel } from '../support/harness.js';
import { collect } from '../support/histories.js';
import { takeOrders } from '../support/orders.js';
import { onEachStore } from '../support/places.js';
import { EARLIER_FORMATS, notesOf, restore } from '../support/released.js';
import { callsThat, endingsIn, noted, scriptMessage, scriptWriter } from '../support/scripts.js';
import { code, POSTGRES_SETTINGS, temporaryFolder } from '../support/stores.js';

const NOTICE = expect.stringContaining('More may have happened');
const endingsOf = async (chat) => resultsOf(await chat.boxes()).map((result) => readCallEnd(result).ending);

onEachStore((newPlace) => {
  /** Makes a backup of the store that `runtime` has open, closes that, and restores the backup in its place. */
  async function restoreUnder(place, runtime) {
    if (place.url) {
      await runtime.close({ drainMs: 0 });
      expect(await runCommand(place.model, ['mark-restored', '--store', place.url])).toMatchObject({ code: 0 });
      return;
    }
    const file = join(temporaryFolder(), 'backup.db');
    backUp(place.model.data, file);
    await runtime.close({ drainMs: 0 });
    rmSync(place.model.data, { recursive: true });
    mkdirSync(place.model.data);
    copyFileSync(file, place.file);
  }

  async function storeOf(place) {
    const store = await (place.url
      ? PostgresStore.open(place.url, POSTGRES_SETTINGS)
      : SqliteStore.open(place.model.data));
    onTestFinished(() => store.close());
    return store;
  }

  const untilAborted = (_input, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject));

  test('unfinished work is held until a retry, which runs nothing twice unless its tool allows that', async () => {
    const place = await newPlace(takeOrders);
    let isRestored = false;
    const all = {
      pay: noted('pay', untilAborted),
      look: noted('look', (...given) => (isRestored ? 'seen' : untilAborted(...given)), { rerun: true }),
      ask: noted('ask', undefined, { approval: true }),
      job: noted('job', (_input, { defer }) => defer()),
      slot: noted('slot', undefined, { rerun: true }),
    };
    const options = { tools: Object.values(all).map(({ tool }) => tool), limits: { concurrentTools: 2 } };
    const first = await place.open(options);
    await (await first.conversation('quiet')).ask('Hello.');
    const before = await first.conversation('chat');
    await before.send('Run job pay look ask slot');
    await callsThat(before, ({ approval, deferred }) => approval || deferred, 2);
    await expect.poll(() => all.pay.runs.length + all.look.runs.length).toBe(2);
    const store = await storeOf(place);
    const incarnations = async (of) => (await of.list({ limit: 9 })).map(({ incarnation }) => incarnation);
    const old = await incarnations(store);
    await restoreUnder(place, first);
    isRestored = true;
    const asked = place.model.requests.length;

    const runtime = await place.open(options);
    const both = [...old, ...(await incarnations(await storeOf(place)))];
    expect([new Set(both).size, new Set(both.map(lineageOf)).size]).toEqual([4, 2]);
    expect(await runtime.resumeAll()).toEqual([]);
    expect(await runtime.list({ state: 'stalled' })).toMatchObject([
      { id: 'chat', status: { stall: code('restored') } },
    ]);
    const chat = await runtime.conversation('chat');
    const callOf = async (tool) => (await chat.status()).calls.find(({ name }) => name === tool).callId;
    await expect(chat.decide(await callOf('ask'), true)).rejects.toEqual(code('restored'));
    await expect(chat.cancel(await callOf('slot'))).rejects.toEqual(code('restored'));
    await expect(chat.ask('Well?')).rejects.toEqual(code('restored'));
    expect(await chat.resolve(await callOf('job'), { result: 'built' })).toBe(true);
    await expect(chat.settled()).rejects.toEqual(code('restored'));
    await chat.stop({ calls: false });
    await expect(chat.settled()).rejects.toEqual(code('restored'));
    const runs = () => Object.values(all).map((each) => each.runs.length);
    expect([place.model.requests.length, runs()]).toEqual([asked, [1, 1, 0, 1, 0]]);

    await chat.retry();
    await chat.settled();
    expect(await endingsOf(chat)).toEqual(['done', 'unknown', 'unknown', 'unknown', 'done']);
    expect(runs()).toEqual([1, 2, 0, 1, 0]);
    expect(new Set(all.look.runs.map(({ context }) => context.idempotencyKey)).size).toBe(1);
    expect(place.model.requests[asked].boxes.map(({ contents }) => contents)).toContainEqual(NOTICE);
    expect(await (await runtime.conversation('quiet')).ask('Again.')).toBe('Answer 2.');
  });

  test('a script does not go on, its deadline waits, and its deferred call stays open', async () => {
    const place = await newPlace(scriptWriter);
    const [pay, job] = [noted('pay', undefined, { approval: true }), noted('job', (_input, { defer }) => defer())];
    const options = { tools: [pay.tool, job.tool] };
    const first = await place.open(options);
    const before = await first.conversation('chat');
    await before.send(
      scriptMessage('await Promise.all([tools.job({}), tools.pay({}), sleep(60000)]); await tools.job({})'),
    );
    await callsThat(before, ({ approval, deferred }) => approval || deferred, 3);
    await restoreUnder(place, first);
    expect(await (await storeOf(place)).due(['default'], 9)).toEqual([]);

    const chat = await (await place.open(options)).conversation('chat');
    await chat.retry();
    const { status } = await eventOf(chat, ({ status }) => status?.state === 'waiting');
    expect(status.calls).toMatchObject([{ name: 'job' }]);
    expect((await endingsIn(chat)).toSorted()).toEqual(['pay unknown', 'sleep unknown']);
    expect(resultsOf(await chat.boxes()).at(-1).text).toMatch(/outcome is unknown.*1 in doubt/s);
    await chat.resolve(status.calls[0].callId, { result: 'built' });
    await chat.settled();
    expect([pay.runs.length, job.runs.length, (await chat.boxes()).at(-1).contents]).toEqual([0, 1, 'built']);
  });

  test.each(['retry', 'stop'])("a %s of the parent reaches its sub-agent's held work", async (command) => {
    const place = await newPlace((request) => (request.results.length > 0 ? 'Over.' : takeOrders(request)));
    const pay = noted('pay', undefined, { approval: true });
    const helper = agent({ name: 'helper', description: 'Helps.', tools: [pay.tool] });
    const options = { agents: [agent({ name: 'lead', tools: [subagent(helper)] })] };
    const first = await place.open(options);
    const before = await first.conversation('chat');
    await before.send('Delegate Run pay');
    await callsThat(before, ({ approval }) => approval);
    await restoreUnder(place, first);

    const runtime = await place.open(options);
    const chat = await runtime.conversation('chat');
    expect(await runtime.list({ state: 'stalled' })).toHaveLength(2);
    await chat[command]();
    await chat.settled();
    await expect.poll(() => runtime.list({ state: 'quiet' })).toHaveLength(2);
    const [{ id }] = await runtime.list({ parent: 'chat' });
    expect(resultsOf(await runtime.read(id)).map((result) => readCallEnd(result).ending)).toEqual(['unknown']);
    expect([await endingsOf(chat), pay.runs]).toEqual([[command === 'retry' ? 'done' : 'stopped'], []]);
  });

  test('a message that was posted before the backup is kept, and no command from then starts it', async () => {
    const place = await newPlace(takeOrders);
    const first = await place.open();
    await (await first.conversation('chat')).close();
    const store = await storeOf(place);
    const boxes = [{ type: 'User Message', contents: 'Pay.', hiddenType: '', hiddenContents: '' }];
    for (const command of [{ type: 'stop' }, { type: 'send', boxes }, { type: 'retry' }])
      await store.post(await store.describe('chat'), toPost(command));
    await restoreUnder(place, first);
    const chat = await (await place.open()).conversation('chat');
    await expect(chat.settled()).rejects.toEqual(code('restored'));
    expect([await chat.boxes(), place.model.requests]).toMatchObject([boxes, []]);
  });

  test('a child that may yet be asked to correct its answer is held', async () => {
    const store = await storeOf(await newPlace(takeOrders));
    const task = { callId: 'a/1', afterBoxId: 0, approvals: [] };
    await store.create('parent', { ...emptyConversation(1), agent: 'lead' });
    for (const [id, reportTo] of Object.entries({ plain: task, checked: { ...task, output: '{"type":"number"}' } }))
      await store.create(id, { ...emptyConversation(1, { reportTo }), agent: 'helper', parent: 'parent' });
    await store.markRestored();
    expect(await store.list({ state: 'stalled', limit: 9 })).toMatchObject([
      { id: 'checked', stall: code('restored') },
    ]);
  });

  test('no worker starts a call that was queued in the backup', async (context) => {
    const place = await newPlace(takeOrders);
    if (!place.url) context.skip();
    const [far, next] = ['far', 'next'].map((name) => noted(name, () => 'ran', { remote: true, rerun: true }));
    const tools = [far.tool, next.tool];
    const first = await place.open({ tools });
    await (await first.conversation('chat')).send('Run far');
    await expect.poll(() => place.sql('SELECT FROM remote_calls')).toHaveLength(1);
    await restoreUnder(place, first);
    const worker = await startWorker({ store: postgres(place.url), tools, concurrency: 1 });
    onTestFinished(() => worker.close());
    const runtime = await place.open({ tools });
    // The worker takes jobs in order, so it has passed the old one by the time that this is answered.
    expect(await (await runtime.conversation('other')).ask('Run next')).toBe('Got ran.');
    const chat = await runtime.conversation('chat');
    await chat.retry();
    await chat.settled();
    expect([await endingsOf(chat), far.runs]).toEqual([['unknown'], []]);
  });
});

describe('a backup of SQLite', () => {
  async function openCopy(file) {
    const folder = temporaryFolder();
    copyFileSync(file, join(folder, 'meanwhile.db'));
    const store = await SqliteStore.open(folder);
    return store.list({ limit: 100 }).finally(() => store.close());
  }

  test.each(EARLIER_FORMATS)('in format %i is held too, with other incarnations at each restore', async (format) => {
    const [folder, file] = [temporaryFolder(), join(temporaryFolder(), 'backup.db')];
    await restore({ file: join(folder, 'meanwhile.db') }, format);
    backUp(folder, file);
    const [one, other] = [await openCopy(file), await openCopy(file)];
    const { conversations } = notesOf(format, 'sqlite');
    for (const { id, stall } of one) {
      const { state } = conversations[id].info.status;
      if (state === 'quiet') expect(stall, id).toBeUndefined();
      else expect(stall, id).toEqual(code('restored'));
    }
    expect(new Set([...one, ...other].map(({ incarnation }) => incarnation)).size).toBe(2 * one.length);
  });

  test("is not opened beside another database's log", async () => {
    const { model, chat } = await setUp(takeOrders);
    const folder = temporaryFolder();
    await chat.ask('Hello.');
    copyFileSync(join(model.data, 'meanwhile.db-wal'), join(folder, 'meanwhile.db-wal'));
    backUp(model.data, join(folder, 'meanwhile.db'));
    await expect(SqliteStore.open(folder)).rejects.toThrow(/is a backup.*move those two away/);
    rmSync(join(folder, 'meanwhile.db-wal'));
    expect(await (await openOn(model, { data: folder })).read('chat')).toHaveLength(2);
  });
});

describe('a store whose file has gone', () => {
  const GONE = { code: 'store_failed', message: expect.stringContaining('deleted, moved or replaced') };

  test.each([
    ['its folder is deleted', (file) => rmSync(join(file, '..'), { recursive: true })],
    ['its log is deleted', (file) => rmSync(`${file}-wal`)],
    ['a backup is moved over it', (file, backup) => renameSync(backup, file)],
    ['a backup is copied over it', (file, backup) => copyFileSync(backup, file)],
  ])('refuses writes once %s', async (_name, harm) => {
    const { model, runtime, chat } = await setUp(takeOrders);
    await chat.ask('Hello.');
    const backup = join(model.data, '..', 'backup.db');
    backUp(model.data, backup);
    harm(join(model.data, 'meanwhile.db'), backup);
    await expect(chat.send('Lost?')).rejects.toMatchObject(GONE);
    await expect(runtime.conversation('new')).rejects.toMatchObject(GONE);
  });

  test('can still be exported, and goes on with its results once it is back', async () => {
    const job = heldTool('job');
    const model = await startModel(takeOrders);
    const runtime = await openOn(model, { tools: [job.tool] });
    const chat = await runtime.conversation('chat');
    await chat.send('Run job');
    await Promise.all([job.started, eventOf(chat, ({ status }) => status?.state === 'waiting')]);
    renameSync(model.data, `${model.data}.moved`);
    job.finish('built');
    await eventOf(chat, ({ status }) => status?.retry?.code === 'store_failed');
    expect((await collect(runtime.export('chat'))).join('')).toContain('Run job');
    renameSync(`${model.data}.moved`, model.data);
    await chat.settled();
    expect((await chat.boxes()).at(-1).contents).toBe('Got built.');
  });
});
