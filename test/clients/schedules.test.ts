import { expect, test } from 'vitest';
import { openOn, startModel } from '../support/harness.js';
import { serveScopes } from './tenant-support.js';

const [ACME, RIVAL] = [{ tenant: 'acme' }, { tenant: 'rival' }];
const DAILY = { cron: '0 7 * * *', timeZone: 'UTC', message: 'Good morning.' };
const SCOPES = {
  operator: { context: {} },
  acme: { context: ACME, agents: ['office'], can: ['schedule'] },
  rival: { context: RIVAL, can: ['schedule'] },
  reader: { context: ACME },
};

async function setUp(limits = {}) {
  const runtime = await openOn(await startModel(() => 'Done.'), {
    agents: [{ name: 'admin' }, { name: 'office' }],
    limits,
  });
  const { client } = serveScopes(runtime, SCOPES);
  return { runtime, ...Object.fromEntries(Object.keys(SCOPES).map((token) => [token, client({ token })])) };
}

const refused = (promise, code) => expect(promise).rejects.toMatchObject({ code });
const idsOf = async (client, options?) => (await client.schedules(options)).map(({ id }) => id.split('~')[0]);

test('the client gives what the library does', async () => {
  const { runtime, operator } = await setUp();
  const at = new Date('2040-01-01T00:00Z');
  const made = [await operator.schedule('a/b?100%', DAILY), await operator.schedule('z', { at, message: 'Once.' })];
  expect(made[1]).toMatchObject({ at: at.getTime(), next: at.getTime() });
  expect([await operator.schedules(), await runtime.schedules()]).toEqual([made, made]);
  expect(await idsOf(operator, { after: 'a/b?100%', limit: 1 })).toEqual(['z']);
  await expect(operator.schedule('x', { ...DAILY, cron: '0 0 30 2 *' })).rejects.toThrow('never fires');
  await refused(operator.schedule('x', { ...DAILY, agent: 'nobody' }), 'unknown_agent');
  await refused(operator.schedule('..', DAILY), 'invalid_argument');
  await refused(operator.schedules({ context: { tenant: undefined } }), 'invalid_argument');
  expect(await operator.releaseSchedule('z')).toBe(false);
  expect([await operator.unschedule('a/b?100%'), await operator.unschedule('a/b?100%')]).toEqual([true, false]);
});

test("a tenant cannot see, replace, remove or aim at another's schedule or conversation", async () => {
  const { runtime, acme, rival, reader } = await setUp();
  expect(await acme.schedule('morning', DAILY)).toMatchObject({ agent: 'office', context: ACME });
  await acme.schedule('aimed', { ...DAILY, conversation: 'chat' });
  await runtime.schedule('nobodys', DAILY);
  const before = await runtime.schedules();
  for (const filter of [{}, { context: ACME }, { conversation: 'chat' }])
    expect(await idsOf(rival, filter)).toEqual([]);
  // Every name is free for the rival, so it learns nothing from trying one.
  for (const name of ['morning', 'aimed', ...before.map(({ id }) => id)]) {
    expect(await rival.unschedule(name)).toBe(false);
    const made = await rival.schedule(name, DAILY);
    expect(made).toMatchObject({ id: expect.stringMatching(`^${name}~`), context: RIVAL });
    expect([await rival.schedule(name, DAILY), await rival.schedule(made.id, DAILY)]).toEqual([made, made]);
    expect(await rival.unschedule(name)).toBe(true);
  }
  await refused(rival.schedule('mine', { ...DAILY, conversation: 'chat' }), 'not_found');
  await refused(rival.schedule('mine', { ...DAILY, context: ACME }), 'invalid_argument');
  expect(await idsOf(reader)).toEqual(['aimed', 'morning']);
  expect(await runtime.schedules()).toEqual(before);

  await (await runtime.conversation('chat')).update({ context: RIVAL });
  expect([await idsOf(acme), await idsOf(rival)]).toEqual([['morning'], ['aimed']]);
  expect(await acme.unschedule('aimed')).toBe(false);
});

test("what a tenant leaves under an ID does not outlast the operator's use of it for another tenant", async () => {
  const { runtime, acme, rival } = await setUp();
  const passed = { at: '2020-01-01T00:00Z', message: 'Mine.' };
  const [taken, own] = await Promise.all([rival.schedule('taken', passed), acme.schedule('own', passed)]);
  await runtime.resumeAll();
  await expect.poll(async () => (await runtime.schedules()).every(({ last }) => last), { timeout: 10_000 }).toBe(true);
  const replace = (id) => runtime.schedule(id, { ...DAILY, context: { ...ACME, plan: 'large' } });
  expect(await replace(taken.id)).not.toHaveProperty('last');
  expect(await replace(own.id)).toHaveProperty('last.outcome', 'fired');
});

test("the operator's schedule for one tenant does not replace the one with that ID for another", async () => {
  const { runtime, operator } = await setUp();
  const made = await runtime.schedule('morning', { ...DAILY, context: ACME });
  for (const client of [runtime, operator])
    for (const conversation of [undefined, 'new'])
      await expect(client.schedule('morning', { ...DAILY, context: RIVAL, conversation })).rejects.toMatchObject({
        code: 'invalid_argument',
        message: expect.stringContaining('differs in the field "tenant"'),
      });
  expect([await runtime.schedules(), await runtime.list()]).toEqual([[made], []]);

  for (const context of [{ ...ACME, plan: 'large' }, ACME])
    expect((await runtime.schedule('morning', { ...DAILY, context })).context).toEqual(context);
  await runtime.schedule('aimed', { ...DAILY, conversation: 'chat', context: ACME });
  await (await runtime.conversation('chat')).update({ context: RIVAL });
  expect((await runtime.schedule('aimed', { ...DAILY, conversation: 'chat' })).context).toEqual(RIVAL);
});

test('a scope has at most scopeSchedules, also if it asks for many at once, and can still replace them', async () => {
  const { runtime, acme, rival } = await setUp({ scopeSchedules: 2 });
  await runtime.schedule('given', { ...DAILY, agent: 'office', context: ACME });
  await Promise.allSettled([1, 2, 3, 4].map((each) => rival.schedule(`${each}`, DAILY)));
  expect((await rival.schedules()).length).toBeLessThanOrEqual(2);
  await acme.schedule('own', DAILY);
  await refused(acme.schedule('third', { ...DAILY, conversation: 'new' }), 'limit_exceeded');
  expect(await acme.schedule('given', { ...DAILY, message: 'New.' })).toMatchObject({ id: 'given', message: 'New.' });
  expect([await idsOf(acme), await runtime.list()]).toEqual([['given', 'own'], []]);
});

test('a schedule gives a scope no agent and no context that it could not have otherwise', async () => {
  const { runtime, acme } = await setUp();
  await runtime.conversation('admins', { agent: 'admin', context: ACME });
  for (const options of [{ agent: 'admin' }, { agent: 'nobody' }, { context: { role: 'admin' } }]) {
    await refused(acme.schedule('mine', { ...DAILY, ...options }), 'forbidden');
    await refused(acme.schedule('mine', { ...DAILY, ...options, conversation: 'new' }), 'forbidden');
  }
  await refused(acme.schedule('mine', { ...DAILY, conversation: 'admins' }), 'forbidden');
  expect([await runtime.schedules(), (await runtime.list()).length]).toEqual([[], 1]);
});
