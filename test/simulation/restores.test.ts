// The simulation is stopped at a seeded write, and what it has stored is taken as a backup. The real stores restore those.

import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createRuntime, MeanwhileError, subagent } from '../../src/runtime/internals.js';
import { readCallEnd, readToolBox } from '../../src/state/index.js';
import { manualClock } from '../support/clock.js';
import { change, onBothStores } from '../support/stores.js';
import { CHILD_AGENT, TOOL_NAMES } from './base/catalog.js';
import { load } from './load.js';

const { World } = load('world.ts');
const SEEDS = 90;
const RERUN = ['repeatable', 'deferring'];
const YEAR_MS = 365 * 24 * 3_600_000;

async function backupOf(seed) {
  const world = new World({ seed });
  const fateOfWrite = world.fateOfWrite.bind(world);
  const named = (id) => (world.profile.conversations.includes(id) ? `${seed}${id}` : id);
  let backup = [];
  world.fateOfWrite = () => {
    if (world.writes === 8 + ((seed * 7) % 30)) {
      backup = [...world.rows].map(([id, { owner: _owner, parent, ...row }]) => ({
        ...structuredClone(row),
        id: named(id),
        parent: named(parent),
      }));
      world.fail('recovery', 'This ends the run.');
    }
    return fateOfWrite();
  };
  await world.run();
  return backup;
}

const backups = [];
for (let seed = 1; seed <= SEEDS; seed += 1) backups.push(await backupOf(seed));

async function fill(store, rows) {
  for (const { id, overview: json, inbox, commands, updatedAt: at, files: texts, ...row } of rows) {
    const overview = JSON.parse(json);
    const files = new Map([...texts].map(([digest, text]) => [digest, Buffer.from(JSON.stringify(text))]));
    await store.create(id, { ...row, at, overview, files });
    const lease = await store.claim(id);
    await lease.commit(change({ at, overview: lease.description, inbox }));
    await lease.release();
    for (const { command, message } of commands) await store.post(lease.description, { command, message });
  }
}

onBothStores(({ setUp }) => {
  test('a backup from any moment runs nothing until a retry, and then only what may run again', async () => {
    const { store, openRaw } = await setUp();
    // A child whose task its parent had withdrawn is stopped, and so does not stay held.
    const isWithdrawn = ({ commands }) => commands.some(({ command }) => JSON.parse(command).type === 'withdraw');
    const trees = backups.filter((rows) => !rows.some(isWithdrawn));
    await Promise.all(trees.map((rows) => fill(store, rows)));
    await store.markRestored();
    const before = await store.list({ limit: 10_000 });
    const held = before.filter(({ stall }) => stall?.code === 'restored');
    const calls = held.flatMap(({ id, calls }) => calls.map((call) => ({ ...call, id })));
    const kinds = new Set(calls.map(({ phase }) => phase.kind));
    expect([...kinds]).toEqual(
      expect.arrayContaining(['checking', 'awaitingApproval', 'running', 'deferred', 'script']),
    );

    const started = [];
    let requests = 0;
    const run = (_input, { callId }) => void started.push(callId);
    const tools = TOOL_NAMES.map((name) => ({
      name,
      description: name,
      input: z.looseObject({}),
      rerun: RERUN.includes(name),
      run,
    }));
    tools.push(subagent({ name: CHILD_AGENT, tools }));
    const refuse = async () => {
      requests += 1;
      throw new MeanwhileError('not_signed_in', 'There is no model here.');
    };
    const clock = manualClock(2_000_000);
    const provider = { contextLimit: refuse, startThread: refuse, close: async () => {} };
    const runtime = createRuntime({
      store: await openRaw(),
      provider,
      clock,
      agents: [{ name: 'lead', tools }],
      limits: {},
    });
    onTestFinished(() => runtime.close({ drainMs: 0 }));
    clock.pass(YEAR_MS);
    // A few at a time, and closed again, as a node has room for only ten.
    const withEach = (work) =>
      pLimit(4).map(held, async ({ id }) => {
        const chat = await runtime.conversation(id);
        await work(chat);
        await chat.close();
      });
    await withEach((chat) => chat.send('Hello?'));
    expect([started, requests]).toEqual([[], 0]);

    const leftIn = ({ calls }) => calls.filter(({ deferred, conversationId }) => !deferred && !conversationId);
    await withEach(async (chat) => {
      await chat.retry();
      await expect.poll(async () => leftIn(await chat.status()), { interval: 2, message: chat.id }).toEqual([]);
    });
    const mayRunAgain = ({ name, parent, phase }) =>
      RERUN.includes(name) && !parent && (phase.kind === 'running' || phase.run);
    expect(calls.filter(mayRunAgain).map(({ callId }) => callId)).toEqual(expect.arrayContaining(started));
    expect(new Set(started).size).toBe(started.length);
    for (const { id } of held) {
      const boxes = await runtime.read(id);
      expect(
        boxes.filter(({ contents }) => contents.includes('restored from a backup. More')),
        id,
      ).toHaveLength(1);
      const results = new Map(
        boxes.map(readToolBox).flatMap((tool) => (tool?.kind === 'result' ? [[tool.callId, tool]] : [])),
      );
      for (const call of calls.filter((each) => each.id === id && each.phase.kind !== 'deferred' && !mayRunAgain(each)))
        expect(readCallEnd(results.get(call.callId)).ending, id).toBe('unknown');
    }
  });
});
