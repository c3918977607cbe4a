import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MeanwhileError } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { Feed } from '../../src/runtime/events/feed.js';
import { readToolBox } from '../../src/state/index.js';
import { openStore, storeSetting } from '../../src/store/setting.js';
import { busy } from '../../src/store/store.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, obedient } from './support.js';

const refusal = () => new MeanwhileError('store_failed', 'The database is away.');

/** A node's store, whose leases go through `alter`. */
function withLeases(url: string, alter) {
  return storeSetting(async () => {
    const store = await openStore(postgres(url));
    const claim = store.claim.bind(store);
    return Object.assign(store, { claim: (id) => claim(id).then(alter) });
  });
}

describe.skipIf(noPostgres)('an owner that is in doubt about its lease or its last write', () => {
  const server = usePostgres();
  const endLease = (url) => server.sql(url, 'UPDATE meanwhile.conversations SET owner_id = NULL, fence = fence + 1');

  test('a claim that is answered after another node has written shows no box twice', async () => {
    const [url, model] = await Promise.all([server.database(), startModel(obedient)]);
    const [claimed, answered] = [deferred(), deferred()];
    const late = (lease) => {
      claimed.resolve();
      return answered.promise.then(() => lease);
    };
    const slow = await openOn(model, { store: withLeases(url, late) });
    const viewed = await slow.conversation('c', { resume: false });
    const events = viewed.events();
    const opening = slow.conversation('c');
    await claimed.promise;
    await endLease(url);
    const chat = await (await openOn(model, { store: postgres(url) })).conversation('c');
    await chat.ask('One.');
    await eventOf(viewed, ({ box }) => box?.id === 2);
    answered.resolve();
    await opening;
    await chat.ask('Two.');

    const shown = [];
    for await (const event of events) if (event.type === 'box' && shown.push(event.box.id) === 4) break;
    expect(shown).toEqual([1, 2, 3, 4]);
  });

  test('an ask goes on waiting when the lease is lost while its message cannot be stored', async () => {
    const [url, model] = await Promise.all([server.database(), startModel(obedient)]);
    let refusing = true;
    const refuse = (lease) => ({
      ...lease,
      commit: (change) => (refusing && change.boxes.length > 0 ? Promise.reject(refusal()) : lease.commit(change)),
    });
    const chat = await (await openOn(model, { store: withLeases(url, refuse) })).conversation('c');
    const answer = chat.ask('Hello.');
    await eventOf(chat, ({ status }) => status?.retry);
    await endLease(url);
    refusing = false;
    expect(await answer).toBe('Hello.');
  });

  test('settled does not miss a posted message when the conversation is closed as it loads', async () => {
    const [url, model] = await Promise.all([server.database(), startModel(obedient)]);
    const [collected, answered] = [deferred(), deferred()];
    const late = (lease) => ({
      ...lease,
      async commit(change) {
        collected.resolve();
        await answered.promise;
        await lease.commit(change);
      },
    });
    const owner = await openOn(model, { store: withLeases(url, late) });
    const chat = await owner.conversation('c', { resume: false });
    const other = await (await openOn(model, { store: postgres(url, { capacity: 0 }) })).conversation('c');
    const retrying = chat.retry();
    await collected.promise;
    await other.send('Hello.');
    const settling = chat.settled().catch(({ code }) => code);
    await setImmediate();
    const closing = chat.close({ drainMs: 0 });
    answered.resolve();
    await Promise.all([retrying, closing]);
    expect(await settling).toBe('closed');
  });

  test('an owner that has lost its lease unawares gives a repeated ask its own answer', async () => {
    const script = [pause(deferred().promise), 'Four.', 'Six.'];
    const [url, model] = await Promise.all([server.database(), startModel(script)]);
    const learnt = new AbortController();
    let unaware = false;
    const learnLate = (lease) => ({
      ...lease,
      lost: learnt.signal,
      commands: () => (unaware ? Promise.resolve([]) : lease.commands()),
      commit: (change) => (unaware ? Promise.resolve() : lease.commit(change)),
    });
    const stale = await (await openOn(model, { store: withLeases(url, learnLate) })).conversation('c');
    await stale.send('Two and two?', { key: 'k' });
    await model.request(({ message }) => message === 'Two and two?');
    unaware = true;
    await endLease(url);
    const chat = await (await openOn(model, { store: postgres(url) })).conversation('c');
    await chat.settled();
    expect(await chat.ask('Three and three?')).toBe('Six.');
    const watching = vi.spyOn(Feed.prototype, 'watch');
    onTestFinished(() => watching.mockRestore());
    const again = stale.ask('Two and two?', { key: 'k' });
    await vi.waitFor(() => expect(watching).toHaveBeenCalled(), 10_000);
    learnt.abort(busy('c'));
    expect(await again).toBe('Four.');
  });

  test("the model's cancel is stored once, though the answer to its write is lost", async () => {
    const script = ({ message, boxes }) => {
      if (message === 'Start.') return calls([call('held')], { wait: 'none' });
      const made = boxes.find(({ type }) => type === 'Tool Call');
      return message ? calls([call('cancel_call', { callId: made.id })]) : 'Noted.';
    };
    const [url, model] = await Promise.all([server.database(), startModel(script)]);
    let lost = 0;
    const loseAnswer = (lease) => ({
      ...lease,
      async commit(change) {
        await lease.commit(change);
        const cancels = [...change.boxes, ...change.inbox].some(({ box }) => readToolBox(box)?.kind === 'result');
        if (cancels && lost++ === 0) throw refusal();
      },
    });
    const runtime = await openOn(model, { store: withLeases(url, loseAnswer), tools: [heldTool('held').tool] });
    const chat = await runtime.conversation('c');
    await chat.ask('Start.', { wait: 'reply' });
    await chat.send('Cancel it.');
    expect(resultsOf(await expectSound(chat, ['Start.', 'Cancel it.']))).toMatchObject([
      { status: 'error', text: expect.stringContaining('Cancelled') },
      { status: 'ok', text: 'Cancelled.' },
    ]);
  });
});
