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

export interface WorkerOptions {
  readonly store: StoreSetting;
  /** Those marked `remote` are run; the rest are ignored, so servers and workers can share one list. */
  readonly tools?: AgentDefinition['tools'];
  /** It runs the remote tools of these agents and their sub-agents. `tools` are those of the agent `default`. */
  readonly agents?: readonly AgentDefinition[];
  /** The same as the servers give to `open`. */
  readonly redact?: Redact;
  /** How many calls run at once. Defaults to 8. */
  readonly concurrency?: number;
  readonly limits?: Partial<Limits>;
  readonly logger?: Logger;
}

export interface Worker {
  /** The names of the tools that it runs, without those that only a function gives. */
  readonly tools: readonly string[];
  /**
   * Stops taking calls, gives those in hand `drainMs` to finish, and aborts the rest. Such a call goes to another
   * worker if its tool declares `rerun`, and otherwise gets the result that its outcome is unknown. Call it again with a
   * shorter time to stop waiting.
   */
  close(options?: CloseOptions): Promise<void>;
}

const Options = z.strictObject({ ...SharedOptions, store: StoreOption, concurrency: z.int().positive().default(8) });

/** Runs remote tools for the servers that share its database. It needs no Codex and no login. */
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
