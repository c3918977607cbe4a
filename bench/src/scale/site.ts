import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, type OpenOptions, open, type Runtime, tool } from '../../../dist/index.js';
import { postgres } from '../../../dist/postgres.js';
import { DESCRIPTION, type Place, StepInput } from '../contenders/contender.js';
import { planOf, resultOf, TOOLS } from '../model/plans.js';

/** A Codex home and a store. The store is the SQLite folder `data`, unless `database` is a PostgreSQL URL. */
export interface Site extends Place {
  readonly database?: string;
}

export const WEEK_MS = 7 * 24 * 3_600_000;
export const RARE_AGENT = 'reviewer';

/** Emits `PLAN/STEP` when a call is found to need approval. A reader of the conversation's events would cost more. */
export const approvalsAsked = new EventEmitter();
let runs = 0;

export function callsRun(): number {
  return runs;
}

/** In a loop, the last two calls do. In any other plan but the `deferred` ones, all do. */
function needsApproval({ plan, step }: { plan: string; step: number }): boolean {
  const { loop, steps } = planOf(plan);
  const needed = loop ? step >= steps.length - 2 : !plan.startsWith('deferred');
  if (needed) approvalsAsked.emit(`${plan}/${step}`);
  return needed;
}

/** The calls of the `deferred` plans wait for a week and then succeed. */
const tools = TOOLS.map((name) =>
  tool({
    name,
    description: DESCRIPTION,
    input: StepInput,
    approval: needsApproval,
    run({ plan, step }, { defer }) {
      runs += 1;
      return plan.startsWith('deferred')
        ? defer({ timeoutMs: WEEK_MS, otherwise: { result: resultOf(step) } })
        : resultOf(step);
    },
  }),
);

export function openAt(
  { home, data, database }: Site,
  limits?: OpenOptions['limits'],
  logger?: OpenOptions['logger'],
): Promise<Runtime> {
  const store = database ? { store: postgres(database) } : { data };
  return open({ ...store, codex: { home }, tools, agents: [agent({ name: RARE_AGENT, tools })], limits, logger });
}

/** Asks ten times a second, for what no event tells. Returns false if the time runs out first. */
export async function holdsWithin(ms: number, condition: () => Promise<boolean>): Promise<boolean> {
  const deadline = Date.now() + ms;
  while (!(await condition())) {
    if (Date.now() > deadline) return false;
    await sleep(100);
  }
  return true;
}
