import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { enginePool } from '../../src/engines/engine-pool.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { sealBox, timedBoxOf } from '../../src/store/rows.js';
import { eventOf, heldTool, stateOf } from '../support/harness.js';
import { startOwner } from '../support/owners.js';
import { onEachStore } from '../support/places.js';
import { callsThat, noted, returnedIn, reuseIn, runScript, scriptMessage, scriptWriter } from '../support/scripts.js';

const lastWords = async (chat) => chat.settled().then(async () => (await chat.boxes()).at(-1).contents);

onEachStore((newPlace, store) => {
  test('after a restart a script sees what it saw before, repeats nothing, and needs no request', async () => {
    const place = await newPlace(scriptWriter);
    const [a, b, hang] = [heldTool('a'), heldTool('b'), heldTool('hang')];
    const note = noted('note', undefined, { approval: vi.fn(() => false) });
    const first = await place.open({ tools: [a.tool, b.tool, hang.tool, note.tool] });
    const code = `const order = [];
      await Promise.all(['a', 'b'].map((name) => tools[name]({}).then(() => order.push(name))));
      await sleep(1);
      const seen = { order, now: Date.now(), random: Math.random() };
      await tools.note(seen); text('once');
      return { seen, ending: await tools.hang({}).catch((error) => error.ending) }`;
    const before = await first.conversation('chat');
    await before.send(scriptMessage(code));
    await Promise.all([a.started, b.started]);
    b.finish('');
    await callsThat(before, ({ script }) => script?.done === 1);
    a.finish('');
    await hang.started;
    await first.close({ drainMs: 0 });

    // None of the tools that it has called is there any more.
    const chat = await (await place.open({ tools: [noted('other').tool] })).conversation('chat');
    const answer = await lastWords(chat);
    expect(returnedIn(answer)).toEqual({ seen: { ...note.runs[0].input, order: ['b', 'a'] }, ending: 'unknown' });
    expect(answer).toContain('- hang {}\nPrinted:\n> once\nReturned');
    expect(note.tool.approval).toHaveBeenCalledOnce();
    expect(place.model.requests).toHaveLength(2);
  });

  test('a script that waits for a person or a time is parked, with no engine, and goes on when that comes', async () => {
    const place = await newPlace(scriptWriter);
    const refund = noted('refund', undefined, { approval: true });
    const runtime = await place.open({ tools: [refund.tool], limits: { parkMs: 1, waitMs: 50 } });
    const chat = await runtime.conversation('chat');
    const isParked = async () => (await place.sql(`SELECT 1 FROM ${place.table} WHERE owner_id IS NULL`)).length === 1;
    await chat.send(scriptMessage('notify("begun"); await tools.refund({}); await sleep(300); return 1'));
    const [{ callId }] = await callsThat(chat, ({ approval }) => approval);
    await expect.poll(isParked).toBe(true);
    await stateOf(chat, 'waiting');

    const open = vi.spyOn(enginePool, 'open');
    onTestFinished(() => open.mockRestore());
    await chat.ask('Hello?', { wait: 'reply' });
    expect(open.mock.calls.filter(([{ code }]) => code.includes('refund'))).toEqual([]);
    await chat.decide(callId, true);
    expect(returnedIn(await lastWords(chat))).toBe(1);
    expect((await chat.boxes()).filter(({ type }) => type === 'Tool Message')).toHaveLength(1);
  });

  test('what a parked script has printed is still shown, and is in its result if it is cancelled', async () => {
    const place = await newPlace(scriptWriter);
    const tools = [noted('refund', undefined, { approval: true }).tool];
    const first = await place.open({ tools });
    const before = await first.conversation('chat');
    await before.send(scriptMessage('text("3 are overpaid"); await tools.refund({})'));
    const [{ parent }] = await callsThat(before, ({ approval }) => approval);
    await first.close({ drainMs: 0 });
    const chat = await (await place.open({ tools })).conversation('chat');
    expect(await eventOf(chat, ({ type }) => type === 'output')).toMatchObject({
      callId: parent,
      text: '3 are overpaid',
    });
    await chat.cancel(parent);
    expect(await lastWords(chat)).toContain('Printed so far:\n> 3 are overpaid');
    // The turn that was closed while it waited is not credited with that time.
    const closing = (await chat.history()).findLast(({ box }) => box.type === 'Agent Response' && box.contents === '');
    expect(closing.time.from).toBe(closing.time.to);
  });

  test('a fork and an import close a running script with its account, and can reuse it', async () => {
    const place = await newPlace(scriptWriter);
    const [pay, hang] = [noted('pay'), heldTool('hang', { rerun: true })];
    const runtime = await place.open({ tools: [pay.tool, hang.tool] });
    const code = 'await tools.pay({ id: 1 }); await tools.hang({ id: 2 })';
    await (await runtime.conversation('chat')).send(scriptMessage(code));
    await hang.started;
    await runtime.fork('chat', 'fork');
    await runtime.import('import', await text(runtime.export('chat', { full: true })));
    for (const id of ['fork', 'import']) {
      const copy = await runtime.conversation(id);
      const result = await copy.ask('What happened?');
      expect(result).toMatch(/is a copy.*\n.*1 done, 1 in doubt.\nIn doubt.*\n- hang {"id":2}\n/);
      expect(await runScript(copy, code, reuseIn(result))).toMatch(/cannot repeat it.*1 reused, 1 failed/s);
    }
    expect([pay.runs.length, hang.runs.length]).toEqual([1, 1]);
  });

  if (store === 'postgres') {
    test("a script's remote calls run on a worker, and give it their values", async () => {
      const place = await newPlace(scriptWriter);
      const far = (where) =>
        noted('far', ({ n }, { script }) => ({ n, where, inScript: Boolean(script) }), { remote: true });
      const onWorker = far('worker');
      const worker = await startWorker({ store: postgres(place.url), tools: [onWorker.tool] });
      onTestFinished(() => worker.close({ drainMs: 0 }));
      const chat = await (await place.open({ tools: [far('owner').tool] })).conversation('chat');
      const answer = await runScript(chat, 'return Promise.all([1, 2].map((n) => tools.far({ n })))');
      expect(returnedIn(answer)).toEqual([1, 2].map((n) => ({ n, where: 'worker', inScript: true })));
      expect(new Set(onWorker.runs.map(({ context }) => context.idempotencyKey)).size).toBe(2);
    });
    return;
  }

  test('a replay that makes another call than the stored one starts nothing', async () => {
    const place = await newPlace(scriptWriter);
    const [pay, gate] = [noted('pay'), noted('gate', (_input, { defer }) => defer())];
    const tools = [pay.tool, gate.tool];
    const first = await place.open({ tools });
    const before = await first.conversation('chat');
    await before.send(scriptMessage('await tools.pay({ usd: 1111 }); await tools.gate({}); await tools.pay({})'));
    const [{ callId }] = await callsThat(before, ({ deferred }) => deferred);
    await first.close({ drainMs: 0 });
    // The box gets a good checksum, as if the code had behaved differently when it first ran.
    const [row] = await place.sql(`SELECT id, box, time_from, time_to FROM boxes WHERE box LIKE '%["Script Start"%'`);
    const { box, time } = timedBoxOf('chat', Object.values(row));
    const changed = sealBox({
      box: { ...box, hiddenContents: box.hiddenContents.replace('usd: 1111', 'usd: 2222') },
      time,
    });
    await place.sql(`UPDATE boxes SET box = '${changed}' WHERE id = ${box.id}`);
    const chat = await (await place.open({ tools })).conversation('chat');
    await chat.resolve(callId, { result: '' });
    expect(await lastWords(chat)).toContain('did not make the same calls as before');
    expect(pay.runs).toHaveLength(1);
  });

  test('only crashes with no progress between them count against a script', async () => {
    const place = await newPlace(scriptWriter);
    const code = `for (let i = 0; i < 4; i++) { await tools.fatal({ i }).catch(() => {}); await tools.quick({}) }
      for (let i = 4; ; i++) await tools.fatal({ i }).catch(() => {})`;
    let deaths = 0;
    for (let done = false; !done; ) {
      const owner = await startOwner(place);
      const asking = owner.chat('ask', scriptMessage(code), { key: 'once' });
      done = await asking.then(Boolean, ({ code }) => code !== 'died');
      if (done) expect(await asking).toMatch(/host died again and again.*8 in doubt, 4 done/s);
      else deaths += 1;
    }
    expect([deaths, place.model.requests.length]).toEqual([8, 2]);
  });
});
