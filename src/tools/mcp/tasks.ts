// A server can answer a call with a task, whose result the client has to fetch by asking again and again.
import { setTimeout as sleep } from 'node:timers/promises';
import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import type { FollowingContext } from '../following.js';
import { withDetails } from '../outcome.js';
import type { Connection } from './connection.js';
import type { RawResult } from './results.js';

const POLL_MS = { least: 100, usual: 1_000, most: 3_600_000 };
const LAST_RETRY_MS = 60_000;
const UNREACHABLE_MS = 3_600_000;

/** What a call stores of its task. In 2025-11-25, a task's result and questions come by a request of their own. */
const Handle = z.object({ taskId: z.string(), version: z.enum(['2025-11-25', '2026-07-28']) });

export type TaskHandle = z.infer<typeof Handle>;

const Task = z.object({
  status: z.string(),
  statusMessage: z.string().optional().catch(undefined),
  pollIntervalMs: z.number().optional().catch(undefined),
  pollInterval: z.number().optional().catch(undefined),
  inputRequests: z.record(z.string(), z.unknown()).catch({}),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).optional().catch(undefined),
});

/** The task that a server has given in place of a result, if it has. */
export function taskIn({ resultType, taskId, task }: RawResult, askedForTask: boolean): TaskHandle | undefined {
  if (resultType === 'task') return Handle.parse({ taskId, version: '2026-07-28' });
  return askedForTask ? Handle.safeParse({ taskId: Object(task).taskId, version: '2025-11-25' }).data : undefined;
}

export function savedTask({ saved }: { readonly saved: unknown }): TaskHandle | undefined {
  return Handle.safeParse(saved).data;
}

/** Resolves with the task's result. The task is stored with the call first, so that another process can take over. */
export async function followTask(
  connection: Connection,
  handle: TaskHandle,
  call: FollowingContext,
): Promise<RawResult> {
  let isStored = false;
  try {
    await call.follow?.(handle);
    isStored = call.follow !== undefined;
    return await resultOf(connection, handle, call);
  } catch (error) {
    // A stored task is cancelled by the tool's `onCancel`, and must outlive a host that closes.
    if (!isStored && call.signal.aborted && !savedTask(call))
      await cancelTask(connection, handle).catch(() => undefined);
    throw error;
  }
}

export async function cancelTask(connection: Connection, { taskId }: TaskHandle): Promise<void> {
  await connection.send('tasks/cancel', { taskId }).catch((error) => {
    if (!isGone(error)) throw error;
  });
}

async function resultOf(connection: Connection, handle: TaskHandle, call: FollowingContext): Promise<RawResult> {
  const { taskId, version } = handle;
  const answered = new Set<string>();
  let lastMessage: string | undefined;
  for (;;) {
    const task = Task.parse(await sendPatiently(connection, 'tasks/get', { taskId }, call));
    const { status, statusMessage, result } = task;
    if (status === 'cancelled') throw new Error(`The server cancelled the task. ${statusMessage ?? ''}`.trim());
    if (version === '2025-11-25' && status !== 'working') return connection.request('tasks/result', { taskId }, call);
    if (status === 'completed') return isJsonObject(result) ? result : { content: result };
    if (status === 'failed') throw new Error(task.error?.message ?? statusMessage ?? 'The task failed.');
    if (statusMessage && statusMessage !== lastMessage) call.progress(statusMessage);
    lastMessage = statusMessage;
    // A server may go on listing a request for a while after it has the answer.
    const open = Object.entries(task.inputRequests).filter(([key]) => !answered.has(key));
    if (open.length > 0) {
      const inputResponses = await connection.answer(Object.fromEntries(open), call).catch(async (error) => {
        if (!call.signal.aborted) await cancelTask(connection, handle).catch(() => undefined);
        throw error;
      });
      await sendPatiently(connection, 'tasks/update', { taskId, inputResponses }, call);
      for (const [key] of open) answered.add(key);
    }
    const wanted = task.pollIntervalMs ?? task.pollInterval ?? POLL_MS.usual;
    await sleep(Math.min(Math.max(wanted, POLL_MS.least), POLL_MS.most), undefined, { signal: call.signal });
  }
}

/** A task goes on while its server is out of reach, and these requests are safe to repeat. */
async function sendPatiently(
  connection: Connection,
  method: 'tasks/get' | 'tasks/update',
  params: { taskId: string; inputResponses?: unknown },
  { signal, progress }: FollowingContext,
): Promise<RawResult> {
  const since = Date.now();
  for (let failures = 0; ; failures++) {
    try {
      return await connection.send(method, params, { signal });
    } catch (error) {
      signal.throwIfAborted();
      const problem = `The server gave no word of the task ${params.taskId}`;
      if (isGone(error) || connection.isClosed || Date.now() - since > UNREACHABLE_MS)
        throw withDetails(new Error(`${problem}, so the outcome is unknown. (${messageOf(error)})`), {
          ending: 'unknown',
        });
      if (failures === 0) progress(`${problem}, and is asked again. (${messageOf(error)})`);
      await sleep(Math.min(POLL_MS.least * 2 ** failures, LAST_RETRY_MS), undefined, { signal });
    }
  }
}

/** This is how a server answers for a task that has expired, that it has lost, or that can no longer be changed. */
function isGone(error: unknown): boolean {
  const codes: number[] = [ProtocolErrorCode.InvalidParams, ProtocolErrorCode.MethodNotFound];
  return error instanceof ProtocolError && codes.includes(error.code);
}
