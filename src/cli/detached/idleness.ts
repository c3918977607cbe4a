// When a command or a host has nothing left to wait for in a conversation.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../base/errors.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { ConversationInfo } from '../../interface/options.js';
import type { Hosting } from '../../runtime/api/hosting.js';
import type { OpenCall } from '../../view/events.js';

/** A conversation's events do not say when a sub-agent starts to wait, so the store is asked this often. */
const POLL_MS = 200;
/** It can look idle for a moment between a result and the model's next request, so it is looked at again after this. */
const SECOND_LOOK_MS = 100;

type Reader = Pick<RuntimeApi, 'describe'>;

interface Options {
  /** Whether a deadline that a tool has set counts as work. No host stays a month for the default one. */
  readonly deadlines: boolean;
  /** A call that waits for a person can need its host, for its deadline or its running tool, but gives a viewer nothing to see. */
  readonly viewer?: boolean;
  /** That of the runtime, if it is in this process. A job that it cannot poll is left to a later process. */
  readonly hosting?: Hosting;
}

/** Whether a deferred call needs a running process, to poll its job or for a deadline that its tool has set. */
export function needsProcess({ deferred }: OpenCall): boolean {
  return deferred?.polled ?? (deferred?.dueAt !== undefined && !deferred.defaultDeadline);
}

/** Whether the conversation and its sub-agents are done, or wait only for people and for results from outside. */
export async function isIdle(runtime: Reader, id: string, options: Options): Promise<boolean> {
  const first = await runtime.describe(id);
  if (!(await looksIdle(runtime, first, options))) return false;
  await sleep(SECOND_LOOK_MS);
  const second = await runtime.describe(id);
  // A script that has got further between the looks is at work, although each of them found it between two calls.
  return second.boxCount === first.boxCount && looksIdle(runtime, second, options);
}

export async function untilIdle(runtime: Reader, id: string, options: Options, signal: AbortSignal): Promise<void> {
  do await sleep(POLL_MS, undefined, { signal });
  while (!(await isIdle(runtime, id, options)));
}

async function looksIdle(runtime: Reader, { agent, status }: ConversationInfo, options: Options): Promise<boolean> {
  const { state, calls } = status;
  const isWork = (call: OpenCall) => {
    const { approval, question, waitsForCalls, deferred } = call;
    if (waitsForCalls || (options.viewer && (approval ?? question))) return false;
    if (approval) return options.deadlines && approval.dueAt !== undefined;
    if (deferred?.polled && options.hosting?.lacksTool(agent, call.name)) return false;
    return !deferred || (options.deadlines ? needsProcess(call) : deferred.polled);
  };
  // A child's calls are looked at in the child's own status.
  const own = calls.filter(({ conversationId }) => conversationId === undefined);
  if (state === 'running' || own.some(isWork)) return false;
  for (const child of calls.flatMap(({ deferred }) => deferred?.child ?? [])) {
    // The call is stored a moment before its child is.
    const info = await runtime.describe(child).catch((error) => {
      if (!hasCode(error, 'not_found')) throw error;
    });
    // A child in any other state is at work, or is about to give its parent a result.
    if (info?.status.state !== 'waiting' || !(await looksIdle(runtime, info, options))) return false;
  }
  return true;
}
