// A server can answer a call with a task, whose result the client has to fetch by asking again and again.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import { withDetails } from '../outcome.js';
import type { PollingContext } from '../polling.js';
import type { Connection } from './connection.js';
import type { RawResult } from './results.js';

const POLL_MS = { least: 100, usual: 1_000, most: 3_600_000 };
const LAST_RETRY_MS = 60_000;
const UNREACHABLE_MS = 3_600_000;
/** Some requests are answered at once, so a task that never stops asking would keep us sending and storing. */
const MOST_REQUESTS = 200;

/** What a call stores of its task. */
const Handle = z.object({
  taskId: z.string(),
  /** In 2025-11-25, a task's result and questions come by a request of their own. */
  version: z.enum(['2025-11-25', '2026-07-28']),
  everyMs: z.number(),
  /** A digest of the status message that was last passed on. */
  message: z.string().optional(),
  /** A server may go on listing a request for a while after it has the answer. */
  answered: z.array(z.string()).default([]),
  unreachableSince: z.number().optional(),
});

export type TaskHandle = z.infer<typeof Handle>;

const Interval = z.object({
  pollIntervalMs: z.number().optional().catch(undefined),
  pollInterval: z.number().optional().catch(undefined),
});

const Task = Interval.extend({
  status: z.string(),
  statusMessage: z.string().optional().catch(undefined),
  inputRequests: z.record(z.string(), z.unknown()).catch({}),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).optional().catch(undefined),
});

type Task = z.infer<typeof Task>;

/** What one request has found of a task. */
interface Poll {
  readonly next: TaskHandle;
  /** Present if it differs from the last one. */
  readonly message?: string;
  readonly questions?: Record<string, unknown>;
  /** Present once there is nothing more to poll for. */
  readonly ended?: Task;
}

/** The task that a server has given in place of a result, if it has. */
export function taskIn(result: RawResult, askedForTask: boolean): TaskHandle | undefined {
  const handleOf = (task: RawResult, version: TaskHandle['version']) =>
    Handle.safeParse({ taskId: task.taskId, version, everyMs: intervalOf(Interval.parse(task)) });
  if (result.resultType !== 'task') return askedForTask ? handleOf(Object(result.task), '2025-11-25').data : undefined;
  const { data, error } = handleOf(result, '2026-07-28');
  if (error) throw error;
  return data;
}

export function storedTask({ handle }: { readonly handle?: unknown }): TaskHandle | undefined {
  return handle === undefined ? undefined : Handle.parse(handle);
}

export async function taskHasNews(connection: Connection, stored: unknown, signal: AbortSignal): Promise<boolean> {
  const handle = Handle.parse(stored);
  const { next, questions, ended } = await poll(connection, handle, signal);
  return Boolean(questions ?? ended) || differs(next, handle);
}

/** Resolves with the task's result, or with nothing once the call is deferred until the task has news. */
export async function runTask(
  connection: Connection,
  first: TaskHandle,
  call: PollingContext,
): Promise<RawResult | undefined> {
  const { signal, deferPolled } = call;
  // A child process, or a session of 2025-11-25, has tasks that no other process can reach.
  const isPolledAnywhere = deferPolled && connection.isHttp && first.version !== '2025-11-25';
  let isStored = call.handle !== undefined;
  let handle = first;
  let answers: Record<string, unknown> | undefined;
  try {
    // A run that goes on watching the task defers its call each time, which frees its slot for other tools.
    if (deferPolled && !(isStored && isPolledAnywhere)) {
      await deferPolled(handle, isPolledAnywhere ? handle.everyMs : undefined);
      isStored = true;
      if (isPolledAnywhere) return undefined;
    }
    for (;;) {
      const { next, message, questions, ended } = await poll(connection, handle, signal, answers);
      if (ended) return await resultOf(connection, handle, ended, call);
      if (message) call.progress(message);
      if (questions && next.answered.length >= MOST_REQUESTS)
        throw new Error(`The task asked for input more than ${MOST_REQUESTS} times, so it is cancelled.`);
      if (next.unreachableSince === undefined) answers = questions && (await connection.answer(questions, call));
      // Answers are not stored, so the run goes on until the server has them.
      if (isPolledAnywhere && !answers) return void (await deferPolled(next, next.everyMs));
      if (differs(next, handle)) await deferPolled?.(next);
      handle = next;
      if (!questions) await sleep(handle.everyMs, undefined, { signal });
    }
  } catch (error) {
    // A stored task is cancelled by the tool's `onCancel`, and must outlive a host that closes.
    if (!isStored) await cancelTask(connection, handle).catch(() => undefined);
    throw error;
  }
}

export async function cancelTask(connection: Connection, { taskId }: TaskHandle): Promise<void> {
  await unlessGone(connection.send('tasks/cancel', { taskId }));
}

async function unlessGone(request: Promise<unknown>): Promise<void> {
  await request.catch((error) => {
    if (!isGone(error)) throw error;
  });
}

/** Sends the answers, if there are any, and asks for the task's state. Both requests are safe to repeat. */
async function poll(
  connection: Connection,
  handle: TaskHandle,
  signal: AbortSignal,
  inputResponses?: Record<string, unknown>,
): Promise<Poll> {
  const { taskId, version } = handle;
  let answer: RawResult;
  try {
    // A task that has gone on without the answers refuses them, and may still have a result.
    if (inputResponses) await unlessGone(connection.send('tasks/update', { taskId, inputResponses }, { signal }));
    answer = await connection.send('tasks/get', { taskId }, { signal });
  } catch (error) {
    signal.throwIfAborted();
    return afterFailure(connection, handle, error);
  }
  const task = Task.parse(answer);
  const { status, statusMessage } = task;
  const hasEnded =
    version === '2025-11-25' ? status !== 'working' : ['completed', 'failed', 'cancelled'].includes(status);
  if (hasEnded) return { next: handle, ended: task };
  const message = statusMessage ? createHash('sha256').update(statusMessage).digest('base64url') : undefined;
  const answered = [...handle.answered, ...Object.keys(inputResponses ?? {})];
  const open = Object.entries(task.inputRequests).filter(([key]) => !answered.includes(key));
  return {
    next: { taskId, version, everyMs: intervalOf(task), message, answered },
    ...(message !== handle.message && { message: statusMessage }),
    ...(open.length > 0 && { questions: Object.fromEntries(open) }),
  };
}

/** A task goes on while its server is out of reach. The interval grows in a few steps, because each step is stored. */
function afterFailure(connection: Connection, handle: TaskHandle, error: unknown): Poll {
  const { taskId, unreachableSince = Date.now() } = handle;
  const failingMs = Date.now() - unreachableSince;
  const problem = `The server gave no word of the task ${taskId}`;
  if (isGone(error) || connection.isClosed || failingMs > UNREACHABLE_MS)
    throw withDetails(
      new Error(`${problem}, so the outcome is unknown. The task is cancelled if it still runs. (${messageOf(error)})`),
      { ending: 'unknown' },
    );
  const longer = Math.min(4 * handle.everyMs, Math.max(LAST_RETRY_MS, handle.everyMs));
  return {
    next: { ...handle, unreachableSince, everyMs: failingMs > longer ? longer : handle.everyMs },
    ...(handle.unreachableSince === undefined && { message: `${problem}, and is asked again. (${messageOf(error)})` }),
  };
}

async function resultOf(
  connection: Connection,
  { taskId, version }: TaskHandle,
  { status, statusMessage, result, error }: Task,
  call: PollingContext,
): Promise<RawResult> {
  if (status === 'cancelled') throw new Error(`The server cancelled the task. ${statusMessage ?? ''}`.trim());
  if (version === '2025-11-25') return connection.request('tasks/result', { taskId }, call);
  if (status === 'failed') throw new Error(error?.message ?? statusMessage ?? 'The task failed.');
  return isJsonObject(result) ? result : { content: result };
}

function intervalOf({ pollIntervalMs, pollInterval }: z.infer<typeof Interval>): number {
  return Math.ceil(Math.min(Math.max(pollIntervalMs ?? pollInterval ?? POLL_MS.usual, POLL_MS.least), POLL_MS.most));
}

/** Parsing puts the fields of both in one order. */
function differs(one: TaskHandle, other: TaskHandle): boolean {
  return JSON.stringify(Handle.parse(one)) !== JSON.stringify(Handle.parse(other));
}

/** This is how a server answers for a task that has expired, that it has lost, or that can no longer be changed. */
function isGone(error: unknown): boolean {
  const codes: number[] = [ProtocolErrorCode.InvalidParams, ProtocolErrorCode.MethodNotFound];
  return error instanceof ProtocolError && codes.includes(error.code);
}
