import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { createHandler } from '../../src/server/index.js';
import { resultsOf } from '../support/harness.js';
import { noPostgres } from '../support/postgres.js';
import { noPooler, startPooler } from '../support/postgres-pooler.js';
import { startAddress, startDatabase, startStandby } from '../support/postgres-standby.js';
import { expectSound, startCluster } from './support.js';

const LEASE_MS = 10_000;
const PAST_LEASE_MS = LEASE_MS + 2000;
const BUSY = ['a', 'b', 'c', 'd'];
const HELD = ['local', 'remote'];

/**
 * Runs `fault` while two servers take messages that start local and remote tools, and one call of each kind stays open.
 * Checks the guarantees, and returns the codes of the refused messages and the results of the open calls.
 */
async function underLoad(url: string, fault) {
  const { client, gate, startServer, startWorker } = await startCluster({ database: () => url });
  const options = { leaseMs: LEASE_MS };
  const [, ...nodes] = await Promise.all([startWorker(options), startServer(options), startServer(options)]);
  const handler = createHandler(client, { token: 'token' });
  const health = async () => (await handler(new Request('http://localhost/health'))).status;

  for (const [index, name] of HELD.entries()) await nodes[index].on(name, 'send', `run ${name}`);
  const held = await Promise.all([gate.run(0), gate.run(1)]);
  void (async () => {
    for (let nth = HELD.length; ; nth += 1) (await gate.run(nth)).finish('done');
  })();

  const refused = [];
  let sending = true;
  const keepSending = async (id) => {
    const sent = { id, acknowledged: [], inDoubt: [] };
    for (let n = 0; sending; n += 1) {
      const text = `run ${n % 3 ? 'remote' : 'local'} ${n}`;
      // With no key and no second try, so that nothing makes up for a lost message.
      await nodes[n % 2].on(id, 'send', text).then(
        () => sent.acknowledged.push(text),
        ({ code }) => [refused.push(code), sent.inDoubt.push(text)],
      );
      await sleep(200);
    }
    return sent;
  };
  const senders = BUSY.map(keepSending);

  await gate.run(12);
  // The others may all be past their write when the fault begins, so one more starts during it.
  await fault(health, () => senders.push(keepSending('late')));
  await gate.run(gate.runs.length + 12);
  sending = false;
  for (const run of held) run.finish('kept');
  await expect.poll(health).toBe(200);

  for (const { id, acknowledged, inDoubt } of await Promise.all(senders)) {
    const chat = await client.conversation(id);
    await chat.settled();
    const stored = (await chat.boxes()).map(({ contents }) => contents);
    await expectSound(chat, [...acknowledged, ...inDoubt.filter((text) => stored.includes(text))]);
  }
  const results = [];
  for (const name of HELD) {
    results.push(...resultsOf(await expectSound(await client.conversation(name), [`run ${name}`])));
  }
  const started = gate.runs.map(({ callId }) => callId);
  expect(started).toEqual([...new Set(started)]);
  return { refused: [...new Set(refused)], held: results.map(({ text }) => text) };
}

const UNDISTURBED = { refused: [], held: ['kept', 'kept'] };

/** A fault that lasts `ms`. The health check must report it before it ends. */
const away = (begin, ms, end) => async (health, onBegun) => {
  await begin();
  onBegun();
  const over = sleep(ms);
  expect(await Promise.race([health(), over])).toBe(503);
  await over;
  await end();
};

describe.skipIf(noPostgres)('no acknowledged message is lost and no tool runs twice', { timeout: 240_000 }, () => {
  test('when the server is frozen for longer than a lease', async () => {
    const server = await startDatabase();
    const fault = away(server.freeze, PAST_LEASE_MS, server.thaw);
    expect(await underLoad(await server.database(), fault)).toEqual(UNDISTURBED);
  });

  test.skipIf(noPooler)('when the server is frozen behind PgBouncer', async () => {
    const server = await startDatabase();
    const url = await startPooler(await server.database(), ['pool_mode = session']);
    expect(await underLoad(url, away(server.freeze, PAST_LEASE_MS, server.thaw))).toEqual(UNDISTURBED);
  });

  test('when the server thaws and runs statements that their senders have given up on', async () => {
    const server = await startDatabase();
    const { refused, held } = await underLoad(await server.database(), away(server.freeze, 65_000, server.thaw));
    expect({ refused, held }).toEqual({ ...UNDISTURBED, refused: ['store_failed'] });
  });

  test('when the server is down past both the lease and the time for retries', async () => {
    const server = await startDatabase();
    const { refused, held } = await underLoad(await server.database(), away(server.stop, 35_000, server.start));
    expect({ refused, held }).toEqual({ ...UNDISTURBED, refused: ['store_failed'] });
  });

  test.each([
    ['crashes', 'stop'],
    ['goes silent for good', 'freeze'],
  ])('when the primary %s and a synchronous standby is promoted', async (_what, fail) => {
    const primary = await startDatabase();
    const url = await primary.database();
    const standby = await startStandby(primary, url);
    const address = await startAddress(primary.port);
    const fault = away(primary[fail], PAST_LEASE_MS, () => {
      // The address moves first, so nodes also meet a server that is still read-only.
      address.moveTo(standby);
      return standby.promote();
    });
    expect(await underLoad(address.of(url), fault)).toEqual(UNDISTURBED);
  });
});
