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
  readonly loop?: Loop;
}

/** The steps are too many to write out, so a script makes them in a loop. */
export interface Loop {
  /** How many of them it starts together. The rest follow one by one. */
  readonly atOnce: number;
}

/** All that the model knows of a plan: which call needs which, but not how long any takes. */
export interface Task extends Pick<Plan, 'filler' | 'loop'> {
  readonly name: string;
  readonly steps: readonly Omit<Step, 'ms'>[];
  readonly wait: string;
}

const RESPONSE_MS = 500;
export const MIX = Array.from({ length: 24 }, (_, seed) => `mix-${seed}`);
/** The plan whose calls are those of the ERP, and depend on what it holds. */
export const INVOICES = 'invoices';
/** The same, with a script that goes on when a call fails. */
export const CAREFUL_INVOICES = 'careful-invoices';

export const TOOLS = ['lookup', 'search', 'build'] as const;

/** Calls go to each tool in turn, so a tool's name says nothing of how long a call takes. */
export function toolOf(step: number): string {
  return String(TOOLS[step % TOOLS.length]);
}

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

/** Calls that take no time, made in a loop by a model that takes no time. */
function loop(count: number, together: number): Plan {
  return { ...chains(count, 1, () => 0), responseMs: 0, loop: { atOnce: together } };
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
  minutes: chains(1, 1, () => 180_000),
  [INVOICES]: { responseMs: RESPONSE_MS, steps: [] },
  [CAREFUL_INVOICES]: { responseMs: RESPONSE_MS, steps: [] },
  turn: { responseMs: 0, steps: [] },
  crowd: chains(1, 3, () => 5),
  arguments: { ...chains(1, 5, () => 5), filler: 20_000 },
  'slow-arguments': { ...chains(1, 5, () => 1200), filler: 20_000 },
  deferred: atOnce(1),
  warm: { ...chains(1, 2, () => 1), responseMs: 0 },
};

/** The plans whose names end in a number. */
const FAMILIES: Record<string, (number: number) => Plan> = {
  mix: randomGraph,
  approvals: atOnce,
  deferred: atOnce,
  list: atOnce,
  steps: (count) => loop(count, 0),
  // In these, two more calls follow the counted ones, and need approval.
  serial: (count) => loop(count + 2, 0),
  parallel: (count) => loop(count + 2, count),
};

/** Each plan is made once, since every call looks up its own. */
export function planOf(name: string): Plan {
  const [family = '', number] = name.split('-');
  const plan = PLANS[name] ?? FAMILIES[family]?.(Number(number));
  if (!plan) throw new Error(`There is no plan named ${name}.`);
  PLANS[name] = plan;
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

/**
 * What the model waits for. With `any` and `all` it reads each result before it chooses the next call, and with `script`
 * it writes the whole plan as one script. Two more are for code mode: `eager` is `any` with no pause between polls, and
 * `polling` is `script` with the default times to yield.
 */
export type Wait = 'any' | 'all' | 'script' | 'eager' | 'polling';

export function prompt(plan: string, run: string, wait: Wait = 'any'): string {
  return `Carry out ${plan} as run ${run}, with ${wait}.`;
}

export function lastPromptIn(text: string): { plan: string; run: string; wait: string } {
  const prompts = [...text.matchAll(/Carry out (\S+) as run (\w+), with (any|all|script|eager|polling)\./g)];
  const [, plan = '', run = '', wait = ''] = prompts.at(-1) ?? [];
  return { plan, run, wait };
}

export function resultOf(step: number): string {
  return `Step ${step} has finished.`;
}
