import { setTimeout as sleep } from 'node:timers/promises';
import { agent, type OpenOptions, open, type Runtime, tool } from '../../../dist/index.js';
import { postgres } from '../../../dist/postgres.js';
import { DESCRIPTION, type Place, StepInput } from '../contenders/contender.js';
import { resultOf, TOOLS } from '../model/plans.js';

/** A Codex home and a store. The store is the SQLite folder `data`, unless `database` is a PostgreSQL URL. */
export interface Site extends Place {
  readonly database?: string;
}

export const WEEK_MS = 7 * 24 * 3_600_000;
export const RARE_AGENT = 'reviewer';

/** The calls of the plan `deferred` wait for a week and then succeed. Those of any other plan need approval. */
const tools = TOOLS.map((name) =>
  tool({
    name,
    description: DESCRIPTION,
    input: StepInput,
    approval: ({ plan }) => plan !== 'deferred',
    run: ({ plan, step }, { defer }) =>
      plan === 'deferred' ? defer({ timeoutMs: WEEK_MS, otherwise: { result: resultOf(step) } }) : resultOf(step),
  }),
);

export function openAt({ home, data, database }: Site, limits?: OpenOptions['limits']): Promise<Runtime> {
  const store = database ? { store: postgres(database) } : { data };
  return open({ ...store, codex: { home }, tools, agents: [agent({ name: RARE_AGENT, tools })], limits });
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
