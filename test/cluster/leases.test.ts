import { describe, expect, test } from 'vitest';
import { MeanwhileError } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { readToolBox } from '../../src/state/index.js';
import { openStore, storeSetting } from '../../src/store/setting.js';
import { call } from '../../src/testing/index.js';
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
  const endLease = (url) => server.sql(url, 'UPDATE meanwhile.conversations SET owner = NULL, fence = fence + 1');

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

  test("the model's cancel is stored once, though the answer to its write is lost", async () => {
    const script = ({ message, boxes }) => {
      if (message === 'Start.') return call('held');
      const made = boxes.find(({ type }) => type === 'Tool Call');
      return message ? call('cancel_call', { callId: /^Call ID: (.*)/.exec(made.contents)[1] }) : 'Noted.';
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
