import { expect, test } from 'vitest';
import { change, code, empty, named, ODD, onBothStores, timed } from '../../test/support/stores.js';
import { tagsOfContext } from './search.js';

const tokens = (inputTokens, more = {}) => ({ inputTokens, cachedInputTokens: 0, outputTokens: 0, ...more });
const entry = (at, usage, context = {}, model = 'm') => ({ at, model, usage, tags: tagsOfContext(context) });
const always = (context = {}) => ({ context, from: 0, to: 8.64e15 });

onBothStores(({ setUp, owned }) => {
  test('usage is added up by model, with every field, whatever a model is called', async () => {
    const { lease, store } = await owned();
    expect(await store.usage.sum(always())).toEqual({ ...tokens(0), byModel: {} });
    const large = tokens(2 ** 40, {
      cachedInputTokens: 2,
      outputTokens: 5,
      reasoningTokens: 3,
      cacheWriteInputTokens: 1,
    });
    const spent = [
      entry(5, large),
      entry(5, tokens(1)),
      entry(5, tokens(7), {}, ODD),
      entry(6, tokens(9), {}, '__proto__'),
    ];
    await lease.commit(change({ spent }));
    const { byModel, ...total } = await store.usage.sum(always());
    expect(total).toEqual({ ...large, inputTokens: 2 ** 40 + 17 });
    expect(new Map(Object.entries(byModel))).toEqual(
      new Map([
        ['m', { ...large, inputTokens: 2 ** 40 + 1 }],
        [ODD, tokens(7)],
        ['__proto__', tokens(9)],
      ]),
    );
  });

  test('a period has its first millisecond and not its last, and a context must have every field asked for', async () => {
    const { store } = await setUp();
    const at = 1_900_000_000_000;
    const acme = { tenant: 'acme', plan: { a: 1, b: 2 } };
    await store.usage.add([
      entry(at - 1, tokens(1), acme),
      entry(at, tokens(2), acme),
      entry(at + 9.5, tokens(4), { tenant: 'acme', user: 7 }),
      entry(at + 10, tokens(8), acme),
      entry(at, tokens(16), { tenant: 'other', user: 7 }),
      entry(at, tokens(32)),
    ]);
    const sum = async (context) => (await store.usage.sum({ context, from: at, to: at + 10 })).inputTokens;
    expect(await sum({})).toBe(54);
    expect(await sum({ tenant: 'acme' })).toBe(6);
    expect(await sum({ user: 7 })).toBe(20);
    expect(await sum({ user: 7, tenant: 'acme' })).toBe(4);
    expect(await sum({ plan: { b: 2, a: 1 } })).toBe(2);
    expect(await sum({ user: '7' })).toBe(0);
  });

  test('usage is stored only with its commit, and outlives the conversation and a restore', async () => {
    const { lease, store } = await owned();
    const spent = [entry(1, tokens(3))];
    await expect(lease.commit(change({ spent, boxes: [timed(1), timed(1)] }))).rejects.toEqual(code('store_failed'));
    await lease.commit(change({ spent }));
    await store.delete(named('c'));
    await expect(lease.commit(change({ spent }))).rejects.toEqual(code('busy'));
    await store.create('c', empty());
    await store.markRestored();
    expect((await store.usage.sum(always())).inputTokens).toBe(3);
  });
});
