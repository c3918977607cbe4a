// A deleted conversation leaves no record for a later process to act on, so its tools' `onCancel` is called before the delete.
import pLimit from 'p-limit';
import { MeanwhileError } from '../../base/errors.js';
import { type Cancellation, jobOf } from '../../domain/calls.js';
import type { Description, Identity } from '../../store/store.js';
import { callOnCancel } from '../calls/cancellations.js';
import type { Environment } from '../environment.js';

/** Throws if the conversation has a job that this runtime could not cancel. */
export function requireOnCancel({ agents }: Environment, description: Description): void {
  const tools = agents.find(description.agent)?.tools;
  const job = jobsOf(description).find(({ name }) => !tools?.find(name)?.onCancel);
  if (!job) return;
  const problem = `The conversation ${JSON.stringify(description.id)} has a job that only the onCancel of ${job.name} can end`;
  throw new MeanwhileError(
    'invalid_state',
    `${problem}, and that tool is not loaded here. Stop or delete it where the tool is.`,
  );
}

/** Call it once the conversation is unloaded. An `onCancel` that fails is logged, and does not keep the data from being erased. */
export async function cancelJobs(env: Environment, { id, incarnation }: Identity): Promise<void> {
  const description = await env.store.describe(id);
  const agent = description && env.agents.find(description.agent);
  if (description?.incarnation !== incarnation || !agent) return;
  const conversation = { conversationId: id, context: description.control.settings.context };
  await pLimit(env.limits.concurrentTools).map(jobsOf(description), (job) =>
    callOnCancel(env, agent, conversation, job),
  );
}

function jobsOf({ calls, control }: Description): Cancellation[] {
  const open = calls.flatMap((call) => {
    const job = jobOf(call);
    return job ? { ...job, callId: call.callId, saved: call.saved, reason: 'deleted' as const } : [];
  });
  return [...(control.cancellations ?? []), ...open];
}
