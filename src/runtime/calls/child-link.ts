import { MeanwhileError } from '../../base/errors.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { withChildId } from '../../boxes/child-text.js';
import { type ChildLink, childOf } from '../../domain/calls.js';
import { ancestorsOf } from '../../store/pages.js';
import type { AgentDefinition } from '../agents/agent.js';
import { isNeededBelow } from '../agents/agents.js';
import type { ChildRequest } from '../agents/privileged.js';
import { Name } from '../arguments.js';
import { recordProgress } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import type { ConversationContext } from './context.js';

/** Enough of a call's idempotency key to make its child's ID unique. */
const KEY_CHARS = 16;

/** Checks what a sub-agent's call asks for, and names its child. What this throws is the call's result. */
export async function childLinkFor(
  context: ConversationContext,
  agent: AgentDefinition,
  { task, conversation }: ChildRequest,
  idempotencyKey: string,
): Promise<ChildLink> {
  const { env, feed: parent } = context;
  const { store, agents, limits } = env;
  // A source of tools can offer a sub-agent that was not there when the runtime opened. One from a function is not shared.
  if (!context.agent.lookedUp) agents.add(agent);
  const link = { agent: agent.name, task, hookedBy: hookedByOf(context, agent) };
  if (task.length > limits.messageChars) {
    throw new MeanwhileError(
      'limit_exceeded',
      `Nothing ran: the task is over the limit messageChars of ${limits.messageChars}.`,
    );
  }
  if ((await ancestorsOf(store, parent.parent)).length >= limits.subagentDepth) {
    const problem = `Nothing ran: sub-agents are at the limit subagentDepth of ${limits.subagentDepth}.`;
    throw new MeanwhileError('limit_exceeded', `${problem} Do the task yourself.`);
  }
  if (conversation === undefined) return { id: `${agent.name}-${idempotencyKey.slice(0, KEY_CHARS)}`, ...link };

  const earlier = Name.safeParse(conversation).success ? await store.describe(conversation) : undefined;
  if (earlier?.parent === parent.id && earlier.agent === agent.name) return { id: conversation, ...link };
  const problem = `Nothing ran: ${JSON.stringify(conversation)} is not an earlier conversation of yours with ${agent.name}.`;
  throw new MeanwhileError('not_found', `${problem} Leave "conversation" out to start a new one.`);
}

/** Only now is it known which of the agents that functions name have hooks, so the link keeps that for the child. */
function hookedByOf({ env, agent, journal }: ConversationContext, child: AgentDefinition): string[] | undefined {
  const known = agent.lookedUp?.agents;
  if (!known) return undefined;
  const above = [...(journal.control.hookedBy ?? []), agent.name].filter((name) => isNeededBelow(known.find(name)));
  return [...new Set(!env.agents.has(child) && isNeededBelow(child) ? [...above, child.name] : above)];
}

/** Inside a step: defers the call to its child. The actor's outbox then gives the child its task. */
export function recordChild(journal: Journal, callId: ToolCallId, child: ChildLink, dueAt: number | undefined): void {
  if (journal.calls.some((call) => childOf(call)?.id === child.id)) {
    throw new MeanwhileError('busy', `Nothing ran: ${JSON.stringify(child.id)} is still at work on an open call.`);
  }
  journal.record.callDeferred(callId, { kind: 'deferred', child, dueAt });
}

/** Inside a step. Returns false if the call has ended. */
export function recordChildChange(
  journal: Journal,
  callId: ToolCallId,
  fields: Pick<ChildLink, 'task' | 'approvals' | 'questions' | 'heard'>,
): boolean {
  const phase = journal.record.call(callId)?.phase;
  if (phase?.kind !== 'deferred' || !phase.child) return false;
  journal.record.callDeferred(callId, { ...phase, child: { ...phase.child, ...fields } });
  return true;
}

/** Inside a step: wakes the model with what a child has said in its box `boxId`, once. */
export function recordChildWords(journal: Journal, callId: ToolCallId, boxId: number, text: string): boolean {
  const call = journal.record.call(callId);
  const child = call && childOf(call);
  if (!child || boxId <= (child.heard ?? 0)) return false;
  recordChildChange(journal, callId, { heard: boxId });
  recordProgress(journal, callId, withChildId(child.id, `It still has calls open, and says:\n${text}`), true);
  return true;
}
