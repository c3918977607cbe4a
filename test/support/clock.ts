import { expect, onTestFinished } from 'vitest';
import { Adapter } from '../../src/codex/index.js';
import { withDefaultAgent } from '../../src/runtime/agents/agents.js';
import { Runtime } from '../../src/runtime/api/runtime.js';
import { LimitsSchema } from '../../src/runtime/limits.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';

/** Time passes only when the test says so. A wait that should not happen therefore never ends. */
export function manualClock(start = 0) {
  let now = start;
  const timers = new Set<{ at: number; ms: number; action: () => void }>();
  return {
    now: () => now,
    after(ms, action) {
      const timer = { at: now + ms, ms, action };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    pass(ms) {
      now += ms;
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.action();
    },
    /** Resolves once the runtime is waiting for this long. */
    waitsFor: (ms) => expect.poll(() => [...timers].map((timer) => timer.ms), { interval: 5 }).toContain(ms),
    async skip(ms) {
      await this.waitsFor(ms);
      this.pass(ms);
    },
  };
}

/** A runtime on a scripted model and on that clock, closed when the test ends. */
export async function openWithClock(model, clock, { tools, agents, limits = {} } = {}) {
  const store = await SqliteStore.open(model.data);
  const provider = new Adapter(model.codex);
  const runtime = new Runtime(
    { store, provider, clock, limits: LimitsSchema.parse(limits) },
    withDefaultAgent({ tools }, agents),
  );
  onTestFinished(() => runtime.close({ drainMs: 0 }));
  return { runtime, provider };
}
