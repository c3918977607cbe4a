import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { openStore, type StoreSetting } from '../../store/setting.js';
import type { AgentDefinition, Redact } from '../agents/agent.js';
import { Agents, withDefaultAgent } from '../agents/agents.js';
import { parseArgument } from '../arguments.js';
import { systemClock, within } from '../clock.js';
import type { Logger } from '../environment.js';
import type { Limits } from '../limits.js';
import { CloseArguments, type CloseOptions, SharedOptions, StoreOption } from '../options.js';
import { runAttempt } from './attempt.js';
import { taskOf, taskOfOffer } from './dispatch.js';

/** The options of `startWorker`. */
export interface WorkerOptions {
  /** The database that the servers use, from `postgres(url)`. */
  readonly store: StoreSetting;
  /**
   * The tools of the agent `default`. The worker runs those that are marked `remote` and ignores the rest, so servers
   * and workers can share one list.
   */
  readonly tools?: AgentDefinition['tools'];
  /** The agents whose remote tools the worker runs, with the remote tools of their sub-agents. */
  readonly agents?: readonly AgentDefinition[];
  /** Rewrites every text from a tool before it is stored. Give the function that the servers give to `open`. */
  readonly redact?: Redact;
  /** How many calls the worker runs at once. Defaults to 8. */
  readonly concurrency?: number;
  /** The limits to change, as for `open`. */
  readonly limits?: Partial<Limits>;
  /** Where the worker logs what it does and what fails, such as a pino logger. */
  readonly logger?: Logger;
}

/** A running worker, from `startWorker`. */
export interface Worker {
  /** The names of the tools that the worker runs. Tools that only a `tools` function gives are not listed. */
  readonly tools: readonly string[];
  /**
   * Stops taking calls, gives the running calls `drainMs` to finish, and aborts the rest. An aborted call goes to
   * another worker if its tool has `rerun`, and otherwise its outcome is unknown. Call `close` again with a shorter
   * time to stop waiting.
   */
  close(options?: CloseOptions): Promise<void>;
}

const Options = z.strictObject({ ...SharedOptions, store: StoreOption, concurrency: z.int().positive().default(8) });

/**
 * Starts a worker, which runs remote tools for the servers that share its database. A worker needs no Codex and no
 * login. Rejects with `invalid_tool` if no tool is marked `remote` and no agent has a `tools` function.
 *
 * - If no worker has a call's tool, the call waits until one does. Its `timeoutMs` has not started yet.
 * - If a worker dies, freezes or is cut off past its lease, a `rerun` tool is queued again, for up to three crashes. The
 *   outcome of any other call is unknown, and a result that comes later is dropped.
 * - If PostgreSQL is away when a tool ends, the worker keeps the result until it can store it.
 * - If the worker lacks a hook that applies to a call, nothing runs and the error result says why. So give workers the
 *   servers' `redact`, and the parents of their sub-agents.
 */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const {
    store: setting,
    tools: given,
    agents: defined,
    redact,
    concurrency,
    limits,
    logger,
  } = parseArgument('options', Options, options);
  const agents = new Agents(withDefaultAgent({ tools: given }, defined), redact);
  const tools = agents.names.flatMap((agent) =>
    [...agents.get(agent).tools.current().values()].flatMap(({ tool: { name, remote, rerun } }) =>
      remote ? { name, rerun, task: taskOf(agent, name) } : [],
    ),
  );
  const offers = agents.names.flatMap((by) =>
    agents.get(by).toolsFor ? [true, false].map((rerun) => ({ rerun, task: taskOfOffer({ by, rerun }) })) : [],
  );
  if (tools.length + offers.length === 0)
    throw new MeanwhileError('invalid_tool', 'A worker needs a tool that is marked `remote: true`.');

  const store = await openStore(setting);
  const closing = new AbortController();
  setMaxListeners(concurrency, closing.signal);
  try {
    const { cluster } = store;
    if (!cluster) throw new MeanwhileError('invalid_argument', 'A worker needs a PostgreSQL store.');
    const shared = { store, cluster, agents, limits, logger, closing: closing.signal };
    const stopWorking = await cluster.work({
      tasks: [...tools, ...offers],
      concurrency,
      run: (attempt) => runAttempt(shared, attempt),
      onError: ({ code, message }) => logger?.warn({ code, reason: message }, 'queue failed'),
    });
    let ended: Promise<void> | undefined;
    return {
      tools: [...new Set(tools.map(({ name }) => name))],
      async close(closeOptions = {}) {
        const { drainMs } = parseArgument('options', CloseArguments, closeOptions);
        ended ??= stopWorking().finally(() => store.close());
        await within(systemClock, drainMs, ended);
        closing.abort();
        cluster.stopRetrying();
        await ended;
      },
    };
  } catch (error) {
    await store.close();
    throw error;
  }
}
