import { expect, onTestFinished, test, vi } from 'vitest';
import { Adapter } from '../../src/codex/adapter/adapter.js';
import { agent } from '../../src/index.js';
import { systemClock } from '../../src/runtime/clock.js';
import { createRuntime, MemoryBudget, PostgresStore, SqliteStore } from '../../src/runtime/internals.js';
import { deferred, stateOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import {
  callMessage,
  callsThat,
  endingsIn,
  noted,
  runScript,
  scriptMessage,
  scriptWriter,
} from '../support/scripts.js';
import { POSTGRES_SETTINGS } from '../support/stores.js';

/** Its budget of 8 MB holds one conversation that `FILL` has made large, and not two. */
const HEAP_BYTES = 24e6;
const FILL = 'await Promise.all(Array.from({ length: 300 }, () => tools.text({})));';

onEachStore((newPlace) => {
  async function setUp() {
    const place = await newPlace(scriptWriter);
    const gates = { a: deferred(), b: deferred() };
    const hold = noted('hold', (_input, { conversationId }) => gates[conversationId].promise, { rerun: true });
    const ask = noted('ask', undefined, { approval: true });
    const tools = [noted('text', () => 'x'.repeat(15_000)).tool, noted('step').tool, hold.tool, ask.tool];
    const store = await (place.url
      ? PostgresStore.open(place.url, POSTGRES_SETTINGS)
      : SqliteStore.open(place.model.data));
    const memory = new MemoryBudget(HEAP_BYTES);
    const runtime = createRuntime({
      store,
      provider: new Adapter(place.model.codex),
      clock: systemClock,
      memory,
      agents: [agent({ name: 'default', tools })],
      limits: { parkMs: 300_000 },
    });
    onTestFinished(() => runtime.close({ drainMs: 0 }));
    const isLoaded = async (id) => (await store.describe(id)).owned;
    return { runtime, gates, hold, ask, isLoaded, store, memory };
  }

  test('a large conversation waits for room, while its commands and a small neighbour do not', async () => {
    const { runtime, gates, hold, ask, isLoaded } = await setUp();
    const a = await runtime.conversation('a');
    await runScript(a, FILL);
    await a.send(callMessage('ask'));
    const [asked] = await callsThat(a, ({ approval }) => approval);
    await stateOf(a, 'waiting');

    const b = await runtime.conversation('b');
    await runScript(b, FILL);
    await b.send(callMessage('hold'));
    await expect.poll(() => hold.runs).toHaveLength(1);
    await expect.poll(() => isLoaded('a')).toBe(false);

    expect(await a.decide(asked.callId, true)).toBe(true);
    await a.send('Are you there?');
    expect(await (await runtime.conversation('small')).ask('Hello.')).toBe('Heard.');
    expect([await isLoaded('a'), ask.runs]).toEqual([false, []]);

    gates.b.resolve();
    await a.settled();
    expect(ask.runs).toHaveLength(1);
    expect((await a.boxes()).map(({ contents }) => contents)).toContain('Are you there?');
    await expect.poll(() => isLoaded('b')).toBe(false);
  });

  test('scripts that together outgrow the memory take turns, and each call still runs once', async () => {
    const { runtime, store } = await setUp();
    const claims = vi.spyOn(store, 'claim');
    const chats = await Promise.all(['c', 'd', 'e', 'f'].map((id) => runtime.conversation(id)));
    const answers = await Promise.all(chats.map((chat) => chat.ask(scriptMessage(FILL))));
    expect(answers).toEqual(Array(4).fill('The script made 300 calls (300 text): 300 done.'));
    expect(claims.mock.calls.length).toBeGreaterThan(4);
  });

  test('a script with a large engine and a small history waits for room, and is not replayed at every step', async () => {
    const { runtime, store, memory } = await setUp();
    const other = {};
    memory.reserve(other, HEAP_BYTES / 4, false);
    const chat = await runtime.conversation('a');
    const [claims, reserve] = [vi.spyOn(store, 'claim'), vi.spyOn(memory, 'reserve')];
    const steps = 'for (let n = 0; n < 30; n++) await tools.step({ n });';
    await chat.send(scriptMessage(`const kept = new Uint8Array(12e6); ${steps} return kept.length`));
    const isRefused = () => reserve.mock.results.some(({ type }) => type === 'throw');
    await expect.poll(() => isRefused() || claims.mock.calls.length > 2).toBe(true);
    memory.release(other);
    await chat.settled();
    expect(await endingsIn(chat)).toEqual(Array(30).fill('step done'));
    expect(claims.mock.calls.length).toBeLessThan(3);
  });

  test('a script that was paused beside a running tool goes on once there is room', async () => {
    const { runtime, memory, hold } = await setUp();
    const other = {};
    memory.reserve(other, HEAP_BYTES / 4, false);
    const chat = await runtime.conversation('a');
    await chat.send(callMessage('hold'));
    await expect.poll(() => hold.runs).toHaveLength(1);
    await chat.send(
      scriptMessage('await tools.text({}); await tools.text({}); await tools.ask({}); await tools.step({});'),
    );
    const [asked] = await callsThat(chat, ({ approval }) => approval);
    memory.resize(other, 0.7 * HEAP_BYTES);
    await chat.decide(asked.callId, true);
    await expect.poll(() => endingsIn(chat)).toContain('ask done');
    memory.release(other);
    await expect.poll(() => endingsIn(chat)).toContain('step done');
  });

  test('a decision that finds no room at first does not wait until the conversation can work', async () => {
    const { runtime, memory, ask, isLoaded } = await setUp();
    const chat = await runtime.conversation('a');
    await runScript(chat, 'await tools.text({}); await tools.text({});');
    await chat.send(callMessage('ask'));
    const [asked] = await callsThat(chat, ({ approval }) => approval);
    await stateOf(chat, 'waiting');
    const other = {};
    memory.reserve(other, 0, false);
    await expect.poll(() => memory.reserve(other, 0.4 * HEAP_BYTES, true) ?? isLoaded('a')).toBe(false);
    memory.resize(other, 0.7 * HEAP_BYTES);

    const reserve = vi.spyOn(memory, 'reserve');
    const decided = chat.decide(asked.callId, true);
    await expect.poll(() => reserve.mock.calls.some(([, , isVisit]) => isVisit)).toBe(true);
    memory.resize(other, 0.4 * HEAP_BYTES);
    expect([await decided, ask.runs]).toEqual([true, []]);
  });
});
