import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { hasCode } from '../../base/errors.js';
import type { Ending } from '../../boxes/call-end.js';
import { type CallResult, type Command, urgentError } from '../../domain/commands.js';
import type { Attempt, Cluster } from '../../store/cluster.js';
import { writeCommand } from '../../store/posted.js';
import type { Store } from '../../store/store.js';
import { DEFAULT_AGENT } from '../agents/agent.js';
import type { CallHost } from '../calls/call-scope.js';
import { CallCheck } from '../calls/check-call.js';
import { CallAborted, runCall, TOOL_EXIT_MS } from '../calls/run-call.js';
import { systemClock, within } from '../clock.js';
import type { Environment } from '../environment.js';
import { outputHint } from '../events/output-hints.js';

/** How often an output is sent whole, for a node that has missed a change. */
const WHOLE_OUTPUT_MS = 2000;
const RETRY_MS = 5000;

/** What all the calls on a worker share. */
export interface WorkerEnvironment extends Pick<Environment, 'store' | 'agents' | 'limits' | 'logger'> {
  readonly cluster: Cluster;
  readonly closing: AbortSignal;
}

/** Runs one remote call on a worker, and posts what comes of it to the conversation's owner. */
export async function runAttempt(env: WorkerEnvironment, attempt: Attempt): Promise<void> {
  const { store, cluster, logger } = env;
  const { callId, conversationId, incarnation } = attempt;
  const conversation = { id: conversationId, incarnation };
  const inOrder = pLimit(1);
  let deferred = false;
  let shown = { text: '', wholeAt: 0 };
  /** Deferring ends the attempt, so the call survives this worker. Later commands are posted outside the attempt. */
  const post = (command: Command, final: boolean): Promise<void> => {
    const text = writeCommand(command);
    return inOrder(async () => {
      await (deferred ? store.post(conversation, { command: text }) : attempt.post(text, final));
      if (command.type !== 'defer') return;
      // An attempt that is over stores nothing, so its tool must not start a job that could never report back.
      attempt.signal.throwIfAborted();
      deferred = true;
    });
  };

  const result = await resultOf(env, attempt, {
    // Progress that cannot be stored is dropped, and the call goes on.
    message: (message, wake) => void post({ type: 'progress', callId, message, wake }, false).catch(() => undefined),
    output(text) {
      const now = systemClock.now();
      const whole = now - shown.wholeAt >= WHOLE_OUTPUT_MS;
      cluster.hint(outputHint(conversation, callId, whole ? '' : shown.text, text));
      shown = { text, wholeAt: whole ? now : shown.wholeAt };
    },
    defer: (deferral) => post({ type: 'defer', callId, deferral }, true),
    save: (json) => inOrder(() => attempt.save(json)),
  });
  await inOrder(() => {});
  const status = result?.status ?? (deferred ? 'deferred' : 'aborted');
  logger?.info({ conversation: conversationId, callId, tool: attempt.name, status }, 'tool ended');
  // A result may have taken hours, so it is kept for as long as the database is away.
  while (result) {
    try {
      return await post({ type: 'result', callId, result }, true);
    } catch (error) {
      if (hasCode(error, 'not_found')) return;
      logger?.warn({ conversation: conversationId, callId, code: 'store_failed' }, 'result not stored');
      await sleep(RETRY_MS, undefined, { signal: env.closing });
    }
  }
}

/** The call's result, or `undefined` if it was deferred, or aborted first. */
async function resultOf(
  { store, agents, limits, closing }: WorkerEnvironment,
  attempt: Attempt,
  host: CallHost,
): Promise<CallResult | undefined> {
  const agent = agents.get(attempt.agent ?? DEFAULT_AGENT);
  const checked = await new CallCheck({ clock: systemClock, limits }, closing).input(agent, attempt);
  if (closing.aborted || attempt.signal.aborted) return undefined;
  if ('problem' in checked) return urgentError(checked.problem);

  const { callId, calledAt, conversationId, context = {}, saved } = attempt;
  const controller = new AbortController();
  const { signal } = controller;
  const close = () => controller.abort(new CallAborted('closed'));
  closing.addEventListener('abort', close);
  attempt.signal.addEventListener('abort', async () =>
    controller.abort(new CallAborted(await whyRecalled(store, attempt))),
  );
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  const call = { ...checked, agent, callId, calledAt, conversationId, context, saved, signal, host };
  const running = runCall({ clock: systemClock, limits }, call);
  const result = await Promise.race([aborted, running.result]);
  closing.removeEventListener('abort', close);
  if (result?.ending === 'timed_out') controller.abort(new CallAborted('timed_out'));
  if (!result) await within(systemClock, TOOL_EXIT_MS, running.returned);
  return result;
}

/** A stop ends every open call, and with them the exchange that they belong to. */
async function whyRecalled(store: Store, { conversationId: id, incarnation, boxId }: Attempt): Promise<Ending> {
  const reading = boxId === undefined ? [] : store.readExchanges({ id, incarnation }, boxId, 1).catch(() => []);
  const [end] = (await within(systemClock, TOOL_EXIT_MS, Promise.resolve(reading))) ?? [];
  return end?.stopped ? 'stopped' : 'cancelled';
}
