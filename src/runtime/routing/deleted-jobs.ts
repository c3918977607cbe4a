// A deleted conversation leaves no record for a later process to act on, so its tools' `onCancel` is called before the delete.
import pLimit from 'p-limit';
import { hasCode, MeanwhileError } from '../../base/errors.js';
import { type Cancellation, jobOf } from '../../domain/calls.js';
import type { Description, Identity } from '../../store/store.js';
import type { Agent } from '../agents/agent.js';
import { knownAgent, lineageOf, lookUpAgent } from '../agents/lookup.js';
import { callOnCancel } from '../calls/cancellations.js';
import type { Environment } from '../environment.js';

/** Rejects if the conversation has a job that this runtime could not cancel. Otherwise gives the agent that can, if it has any. */
export async function requireOnCancel(env: Environment, description: Description): Promise<Agent | undefined> {
  const agent = await agentWithJobs(env, description);
  // No other process would get more from the function. A tool that it does not give counts as an `onCancel` that fails.
  if (agent?.needsLookUp || agent?.lookedUp) return agent;
  const job = jobsOf(description).find(({ name }) => !agent?.tools.find(name)?.onCancel);
  if (!job) return agent;
  const problem = `The conversation ${JSON.stringify(description.id)} has a job that only the onCancel of ${job.name} can end`;
  throw new MeanwhileError(
    'invalid_state',
    `${problem}, and that tool is not loaded here. Stop or delete it where the tool is.`,
  );
}

/** Call it once the conversation is unloaded. An `onCancel` that fails is logged, and does not keep the data from being erased. */
export async function cancelJobs(env: Environment, { id, incarnation }: Identity, found?: Agent): Promise<void> {
  const description = await env.store.describe(id);
  if (description?.incarnation !== incarnation) return;
  // A job can have started since `requireOnCancel`.
  const agent = found ?? (await agentWithJobs(env, description));
  if (!agent) return;
  const conversation = { conversationId: id, context: agent.lookedUp?.context ?? description.control.settings.context };
  await pLimit(env.limits.concurrentTools).map(jobsOf(description), (job) =>
    callOnCancel(env, agent, conversation, job),
  );
}

/** A conversation that has no job is deleted without calling any function. If one fails, the agent has only its listed tools. */
async function agentWithJobs(env: Environment, description: Description): Promise<Agent | undefined> {
  const { agents, store } = env;
  if (jobsOf(description).length === 0 || !agents.canRun(description)) return undefined;
  // `onCancel` runs without hooks, so it needs none of the agents above.
  const lineage = await lineageOf(store, description);
  const known = knownAgent(agents, lineage);
  if (!known.needsLookUp) return known;
  const { context } = description.control.settings;
  return lookUpAgent(agents, lineage, { env, context, signal: new AbortController().signal }).catch((error) => {
    if (!hasCode(error, 'tools_failed')) throw error;
    return known;
  });
}

function jobsOf({ calls, control }: Description): Cancellation[] {
  const open = calls.flatMap((call) => {
    const job = jobOf(call);
    return job ? { ...job, callId: call.callId, saved: call.saved, reason: 'deleted' as const } : [];
  });
  return [...(control.cancellations ?? []), ...open];
}
