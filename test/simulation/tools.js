import { z } from 'zod';
import { never } from './host.js';

export const TIMEOUT_MS = 2000;
export const TOOL_NAMES = ['quick', 'slow', 'repeatable', 'timed', 'gated', 'sometimesGated'];

const input = z.strictObject({ tag: z.string(), risky: z.boolean() });

const SPARE = { name: 'spare', description: 'Comes and goes, and is never called.', input, run() {} };

/** A source of tools that report, throw, hang and ignore their signal at random, and tell the witness all that they do. */
export function simulatedTools(world, host) {
  const { random, profile } = world;

  const runner = (name) => async (_input, context) => {
    if (!host.alive) return never();
    const { callId, conversationId, signal } = context;
    const run = world.witness(conversationId).calls.launched(callId, signal);
    const label = `tool: ${name} ${conversationId}/${callId.split('/')[1]}`;
    for (let steps = name === 'quick' ? 0 : 1 + random.below(3); steps > 0; steps -= 1) {
      await host.wait(label, profile.toolSpeed);
      if (name === 'timed' && world.mishap(0.3)) return never();
      const kind = random.pick(['progress', 'progress', 'notify', 'show', undefined]);
      if (kind) context[kind](`<${world.unique(kind)}>`);
    }
    run.outcome = { status: random.chance(0.2) ? 'error' : 'ok', text: `<${world.unique('outcome')}>` };
    if (run.outcome.status === 'error') throw new Error(run.outcome.text);
    return run.outcome.text;
  };

  const options = {
    slow: { graceMs: 0 },
    repeatable: { rerun: true, graceMs: 1000 },
    timed: { timeoutMs: TIMEOUT_MS },
    gated: { approval: true, timeoutMs: TIMEOUT_MS },
    sometimesGated: { approval: ({ risky }) => host.wait('tool: weigh a call').then(() => risky) },
  };
  const tools = TOOL_NAMES.map((name) => ({ name, description: name, input, run: runner(name), ...options[name] }));
  return { tools: () => tools, change: () => (tools.includes(SPARE) ? tools.pop() : tools.push(SPARE)) };
}
