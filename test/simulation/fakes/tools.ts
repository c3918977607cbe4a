import { z } from 'zod';
import { TIMEOUT_MS, TOOL_NAMES } from '../base/catalog.js';
import { type Host, never } from '../base/host.js';
import type { Tool, ToolContext, ToolSource } from '../base/seam.js';
import type { Stage } from './stage.js';

type Name = (typeof TOOL_NAMES)[number];

export interface SimulatedTools extends ToolSource {
  /** Adds or removes a tool, which changes the model's instructions. */
  change(): void;
}

const input = z.strictObject({ tag: z.string(), risky: z.boolean() });

const SPARE: Tool = { name: 'spare', description: 'Comes and goes, and is never called.', input, run() {} };

/** A source of tools that report, throw, hang and ignore their signal at random, and tell the witness all that they do. */
export function simulatedTools(world: Stage, host: Host): SimulatedTools {
  const { random, profile } = world;

  const runner = (name: Name) => async (_input: unknown, context: ToolContext) => {
    if (!host.alive) return never();
    const { callId, conversationId, signal } = context;
    const run = world.witness(conversationId).calls.launched(callId, signal);
    const label = `tool: ${name} ${conversationId}/${callId.split('/')[1]}`;
    for (let steps = name === 'quick' ? 0 : 1 + random.below(3); steps > 0; steps -= 1) {
      await host.wait(label, profile.toolSpeed);
      if (name === 'timed' && world.mishap(0.3)) return never();
      const kind = random.pick(['progress', 'progress', 'notify', 'show', undefined] as const);
      if (kind) context[kind](`<${world.unique(kind)}>`);
    }
    run.outcome = { status: random.chance(0.2) ? 'error' : 'ok', text: `<${world.unique('outcome')}>` };
    if (run.outcome.status === 'error') throw new Error(run.outcome.text);
    return run.outcome.text;
  };

  const options: Partial<Record<Name, Partial<Tool<z.infer<typeof input>>>>> = {
    slow: { graceMs: 0 },
    repeatable: { rerun: true, graceMs: 1000 },
    timed: { timeoutMs: TIMEOUT_MS },
    gated: { approval: true, timeoutMs: TIMEOUT_MS },
    sometimesGated: { approval: ({ risky }) => host.wait('tool: weigh a call').then(() => risky) },
  };
  const tools = TOOL_NAMES.map(
    (name): Tool => ({ name, description: name, input, run: runner(name), ...options[name] }),
  );
  return { tools: () => tools, change: () => (tools.includes(SPARE) ? tools.pop() : tools.push(SPARE)) };
}
