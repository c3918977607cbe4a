import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { Ending } from '../../boxes/call-end.js';
import type { Attempt, Cluster } from '../../store/cluster.js';
import { openStore, type StoreSetting } from '../../store/setting.js';
import type { Store } from '../../store/store.js';
import { ToolRegistry } from '../../tools/registry.js';
import { MAX_DELAY_MS, type Tool, type ToolSource } from '../../tools/tool.js';
import type { ProgressSink } from '../calls/progress.js';
import { CallAborted, runCall, TOOL_EXIT_MS } from '../calls/run-call.js';
import type { CallResult } from '../journal/call-records.js';
import { refusal } from '../journal/call-records.js';
import { parseArgument } from '../shared/arguments.js';
import { systemClock as clock, within } from '../shared/clock.js';
import type { Logger } from '../shared/environment.js';
import type { Limits } from '../shared/limits.js';
import { SharedOptions, StoreOption } from '../shared/options.js';
import { writeCommand } from './mail.js';

export interface WorkerOptions {
  readonly store: StoreSetting;
  /** Those marked `remote` are run; the rest are ignored, so servers and workers can share one list. */
  readonly tools: readonly (Tool | ToolSource)[];
  /** How many calls run at once. Defaults to 8. */
  readonly concurrency?: number;
  readonly limits?: Partial<Limits>;
  readonly logger?: Logger;
}

export interface Worker {
  /** The names of the tools that it runs. */
  readonly tools: readonly string[];
  /**
   * Stops taking calls, gives those in hand `drainMs` to finish, and aborts the rest. Such a call goes to another
   * worker if its tool declares `rerun`, and otherwise gets the result that its outcome is unknown.
   */
  close(options?: { readonly drainMs?: number }): Promise<void>;
}

const Options = z.strictObject({ ...SharedOptions, store: StoreOption, concurrency: z.int().positive().default(8) });
const CloseOptions = z.strictObject({ drainMs: z.number().min(0).max(MAX_DELAY_MS).default(0) });

/** Runs remote tools for the servers that share its database. It needs no Codex and no login. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const { store: setting, tools: given, concurrency, limits, logger } = parseArgument('options', Options, options);
  const registry = new ToolRegistry(given);
  const tools = [...registry.current().values()].map(({ tool }) => tool).filter(({ remote }) => remote);
  if (tools.length === 0)
    throw new MeanwhileError('invalid_tool', 'A worker needs a tool that is marked `remote: true`.');

  const store = await openStore(setting);
  const closing = new AbortController();
  setMaxListeners(concurrency, closing.signal);
  try {
    const { cluster } = store;
    if (!cluster) throw new MeanwhileError('invalid_argument', 'A worker needs a PostgreSQL store.');
    const shared = { store, cluster, registry, limits, logger, closing: closing.signal };
    const stopWorking = await cluster.work({
      tools,
      concurrency,
      run: (attempt) => run(shared, attempt),
      onError: ({ code, message }) => logger?.warn({ code, reason: message }, 'queue failed'),
    });
    let closed: Promise<void> | undefined;
    const close = async (drainMs: number) => {
      const ended = stopWorking().finally(() => store.close());
      await within(clock, drainMs, ended);
      closing.abort();
      cluster.stopRetrying();
      await ended;
    };
    return {
      tools: tools.map(({ name }) => name),
      async close(closeOptions = {}) {
        closed ??= close(parseArgument('options', CloseOptions, closeOptions).drainMs);
        return closed;
      },
    };
  } catch (error) {
    await store.close();
    throw error;
  }
}

interface Shared {
  readonly store: Store;
  readonly cluster: Cluster;
  readonly registry: ToolRegistry;
  readonly limits: Limits;
  readonly logger: Logger | undefined;
  readonly closing: AbortSignal;
}

async function run(shared: Shared, attempt: Attempt): Promise<void> {
  const { callId, conversationId } = attempt;
  let posts: Promise<unknown> = Promise.resolve();
  const result = await resultOf(shared, attempt, (message, wake) => {
    // Progress that cannot be stored is dropped, and the call goes on.
    const command = writeCommand({ type: 'progress', callId, message, wake });
    posts = posts.then(() => attempt.post(command, false)).catch(() => undefined);
  });
  await posts;
  const status = result?.status ?? 'aborted';
  shared.logger?.info({ conversation: conversationId, callId, tool: attempt.name, status }, 'tool ended');
  // A result may have taken hours, so it is kept for as long as the database is away.
  while (result) {
    try {
      return await attempt.post(writeCommand({ type: 'result', callId, result }), true);
    } catch {
      shared.logger?.warn({ conversation: conversationId, callId, code: 'store_failed' }, 'result not stored');
      await sleep(5000, undefined, { signal: shared.closing });
    }
  }
}

/** The call's result, or `undefined` if it was aborted first. */
async function resultOf(
  shared: Shared,
  attempt: Attempt,
  message: ProgressSink['message'],
): Promise<CallResult | undefined> {
  const { cluster, registry, limits, closing } = shared;
  const checked = await registry.check(attempt);
  if ('problem' in checked) return refusal(checked.problem);
  if (closing.aborted || attempt.signal.aborted) return undefined;

  const { callId, calledAt, conversationId } = attempt;
  const controller = new AbortController();
  const { signal } = controller;
  const close = () => controller.abort(new CallAborted('closed'));
  closing.addEventListener('abort', close);
  attempt.signal.addEventListener('abort', async () =>
    controller.abort(new CallAborted(await whyRecalled(shared.store, attempt))),
  );
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  const output = (text: string) => cluster.hint({ type: 'output', id: conversationId, callId, text });
  const running = runCall(
    { clock, limits },
    { ...checked, callId, calledAt, conversationId, signal, sink: { message, output } },
  );
  const result = await Promise.race([aborted, running.result]);
  closing.removeEventListener('abort', close);
  if (result?.ending === 'timed_out') controller.abort(new CallAborted('timed_out'));
  if (!result) await within(clock, TOOL_EXIT_MS, running.returned);
  return result;
}

/** A stop ends every open call, so one that came after this call's box is what ended it. */
async function whyRecalled(
  store: Store,
  { conversationId, boxId = Number.POSITIVE_INFINITY }: Attempt,
): Promise<Ending> {
  const found = await within(
    clock,
    TOOL_EXIT_MS,
    store.describe(conversationId).catch(() => undefined),
  );
  return found && found.control.stoppedAt >= boxId ? 'stopped' : 'cancelled';
}
