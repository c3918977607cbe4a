import { z } from 'zod';
import { withoutSession } from '../base/boxes.js';
import { APPROVAL_TIMEOUT_MS, CHILD_AGENT, TIMEOUT_MS, TOOL_NAMES } from '../base/catalog.js';
import { FILE_LISTS, fileNamed, fileNames } from '../base/files.js';
import { type Host, never } from '../base/host.js';
import {
  type AgentDefinition,
  type CancelContext,
  subagent,
  type Tool,
  type ToolContext,
  type ToolSource,
} from '../base/seam.js';
import type { ToolRun } from '../witness/call.js';
import type { Witness } from '../witness/witness.js';
import type { Stage } from './stage.js';

type Name = (typeof TOOL_NAMES)[number];

export interface SimulatedTools extends ToolSource {
  /** Adds or removes a tool, which changes the model's instructions. */
  change(): void;
}

const input = z.strictObject({ tag: z.string(), risky: z.boolean() });

const SPARE: Tool = { name: 'spare', description: 'Comes and goes, and is never called.', input, run() {} };

/** A source of tools that report, save, defer, throw, hang and ignore their signal at random, and tell the witness all that they do. */
export function simulatedTools(world: Stage, host: Host): SimulatedTools {
  const { random, profile } = world;

  const runner = (name: Name) => async (given: z.infer<typeof input>, context: ToolContext) => {
    if (!host.alive) return never();
    const { callId, conversationId } = context;
    const witness = world.claimedBy(host, conversationId);
    const run = witness.calls.launched(context, witness.ownershipOf(host));
    witness.calls.people.launched(callId, given);
    const work = async (steps: number) => {
      for (let step = 0; step < steps; step += 1) {
        await host.wait(`tool: ${name} ${witness.name}/${withoutSession(callId)}`, profile.toolSpeed);
        if (random.chance(0.5)) witness.calls.readsSignal(run, context.signal);
        if (name === 'timed' && world.mishap(0.3)) return never();
        const kind = random.pick(['progress', 'progress', 'notify', 'show', undefined] as const);
        if (kind) context[kind](`<${world.unique(kind)}>`);
        if (name === 'repeatable') await save(witness, context, run);
      }
    };
    if (name === 'deferring') {
      await work(random.below(2));
      await defer(witness, context, run);
      await work(random.below(2));
    } else if (name !== 'quick') await work(1 + random.below(3));
    if (name !== 'deferring' && random.chance(profile.attachments)) {
      run.files = fileNames(world.unique('file'), random.pick(FILE_LISTS));
      for (const file of run.files) context.attach(fileNamed(file));
    }
    run.outcome = { status: random.chance(0.2) ? 'error' : 'ok', text: `<${world.unique('outcome')}>` };
    if (run.outcome.status === 'error') throw new Error(run.outcome.text);
    return run.outcome.text;
  };

  async function save({ calls }: Witness, context: ToolContext, run: ToolRun): Promise<void> {
    const value = world.unique('saved');
    const saving = context.save(value).then(calls.saving(context.callId, run, value), () => undefined);
    if (random.chance(0.7)) await saving;
  }

  async function defer({ calls }: Witness, context: ToolContext, run: ToolRun): Promise<void> {
    const timeoutMs = random.pick([undefined, undefined, 0, 500, 3000, 90_000]);
    const text = timeoutMs !== undefined && random.chance(0.5) ? `<${world.unique('otherwise')}>` : undefined;
    const dueAt = timeoutMs === undefined ? undefined : world.now + timeoutMs;
    run.deferral = { at: world.now, dueAt, otherwise: text ? { status: 'ok', text } : undefined };
    // Every run of a call asks the same.
    const number = Number(withoutSession(context.callId));
    const question = profile.people && number % 3 > 0 ? { text: `<question${number}>` } : undefined;
    if (question) calls.people.asking(context.callId, question.text);
    await context.defer({ timeoutMs, question, otherwise: text ? { result: text } : undefined });
    calls.hasDeferred(context.callId);
  }

  async function onCancel(_input: unknown, { conversationId, callId, reason }: CancelContext): Promise<void> {
    if (!host.alive) return never();
    world.claimedBy(host, conversationId).calls.jobCancelled(callId, reason);
    await host.wait(`tool: cancel the job of ${withoutSession(callId)}`);
    if (world.mishap(0.2)) throw new Error('The job cannot be reached.');
  }

  const options: Partial<Record<Name, Partial<Tool<z.infer<typeof input>>>>> = {
    slow: { graceMs: 0 },
    repeatable: { rerun: true, graceMs: 1000 },
    deferring: { rerun: true, timeoutMs: TIMEOUT_MS, onCancel },
    timed: { timeoutMs: TIMEOUT_MS },
    gated: {
      approval: true,
      approvalTimeoutMs: profile.people ? APPROVAL_TIMEOUT_MS : undefined,
      timeoutMs: TIMEOUT_MS,
    },
    sometimesGated: { approval: ({ risky }) => host.wait('tool: weigh a call').then(() => risky) },
  };
  const tools = TOOL_NAMES.map(
    (name): Tool => ({ name, description: name, input, run: runner(name), ...options[name] }),
  );
  return { tools: () => tools, change: () => (tools.includes(SPARE) ? tools.pop() : tools.push(SPARE)) };
}

/** The agent of the user's conversations. It has a sub-agent, which has itself as one. */
export function simulatedAgent(source: ToolSource): AgentDefinition {
  const tools: (Tool | ToolSource)[] = [source];
  tools.push(subagent({ name: CHILD_AGENT, tools }));
  return { name: 'lead', tools };
}
