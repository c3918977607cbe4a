import { createHash } from 'node:crypto';

/** One tool call, which the model makes as soon as it has read the results of those in `after`. */
export interface Step {
  readonly id: number;
  readonly ms: number;
  readonly after: readonly number[];
}

/** What the model sets out to do when a message names it. */
export interface Plan {
  /** How long each model response takes. */
  readonly responseMs: number;
  readonly steps: readonly Step[];
  /** Characters of filler in each call's arguments. */
  readonly filler?: number;
}

const RESPONSE_MS = 500;
export const MIX_SIZE = 24;

/** Calls go to each in turn, so a tool's name says nothing of how long a call takes. */
export const TOOLS = ['lookup', 'search', 'build'] as const;

function chains(count: number, length: number, ms: (chain: number, position: number) => number): Plan {
  const steps = Array.from({ length: count * length }, (_, id) => ({
    id,
    ms: ms(Math.floor(id / length), id % length),
    after: id % length === 0 ? [] : [id - 1],
  }));
  return { responseMs: RESPONSE_MS, steps };
}

/** Calls that take no time and need no other, from a model that takes no time. */
function atOnce(count: number): Plan {
  return { ...chains(count, 1, () => 0), responseMs: 0, filler: 100 };
}

/** Four to twelve calls, each after up to two earlier ones, with durations even on a log scale from 10 ms to 10 s. */
function randomGraph(seed: number): Plan {
  let draws = 0;
  const random = () => createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number) => Math.floor(random() * limit);
  const steps = Array.from({ length: 4 + below(9) }, (_, id) => ({
    id,
    ms: Math.round(10 * 1000 ** random()),
    after: Array.from({ length: Math.min(id, below(3)) }, () => below(id)),
  }));
  return { responseMs: RESPONSE_MS, steps };
}

const PLANS: Record<string, Plan> = {
  one: chains(1, 1, () => 2000),
  five: chains(5, 1, () => 2000),
  diagonal: chains(5, 5, (chain, position) => (chain === position ? 5000 : 500)),
  even: chains(3, 3, () => 1200),
  quick: chains(1, 10, () => 5),
  long: chains(1, 1, () => 10_000),
  turn: { responseMs: 0, steps: [] },
  crowd: chains(1, 3, () => 5),
  arguments: { ...chains(1, 5, () => 5), filler: 20_000 },
  'slow-arguments': { ...chains(1, 5, () => 1200), filler: 20_000 },
  deferred: atOnce(1),
  warm: { ...chains(1, 2, () => 1), responseMs: 0 },
};

export function planOf(name: string): Plan {
  const [family, number] = name.split('-');
  if (family === 'mix') return randomGraph(Number(number));
  if (family === 'approvals') return atOnce(Number(number));
  const plan = PLANS[name];
  if (!plan) throw new Error(`There is no plan named ${name}.`);
  return plan;
}

/** The least time that any loop could take: the slowest chain, with a response before each call and one at the end. */
export function floorMs({ steps, responseMs }: Plan): number {
  const ends: number[] = [];
  for (const { ms, after } of steps) ends.push(Math.max(0, ...after.map((id) => ends[id] ?? 0)) + responseMs + ms);
  return Math.max(0, ...ends) + responseMs;
}

// The words that pass between the user, the model and the tools.

export const QUESTION = 'Are you still there?';
export const ANSWER = 'Yes, the work goes on.';
export const DONE = 'Done.';

/** How the model waits for its calls, where it is offered a choice. */
export type Wait = 'any' | 'all';

export function prompt(plan: string, run: string, wait: Wait = 'any'): string {
  return `Carry out ${plan} as run ${run}, with ${wait}.`;
}

export function lastPromptIn(text: string): { plan: string; run: string; wait: string } {
  const prompts = [...text.matchAll(/Carry out (\S+) as run (\w+), with (any|all)\./g)];
  const [, plan = '', run = '', wait = ''] = prompts.at(-1) ?? [];
  return { plan, run, wait };
}

export function resultOf(step: number): string {
  return `Step ${step} has finished.`;
}
