import { duration } from '../../base/duration.js';
import type { NewBox } from '../../boxes/box.js';
import { TOOL_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { CallPhase } from '../../domain/calls.js';
import type { Journal } from '../journal/journal.js';

/** The end of a call's output says most about how it is going. */
const REPORTED_CHARS = 2000;

const STATES: Record<CallPhase['kind'], string> = {
  checking: 'being checked',
  awaitingApproval: 'awaiting approval',
  queued: 'queued',
  running: 'running',
  remote: 'handed to a worker',
  deferred: 'waiting for its result from elsewhere',
};

/** What `check_calls` tells the model about every open call but its own. */
export function reportOpenCalls(journal: Journal, ownCallId: ToolCallId): string {
  const { calls, inbox, boxCount } = journal.stored;
  const since = journal.state.boxes().slice(calls[0]?.boxId, boxCount);
  const messages = latestMessages([...since, ...inbox.map(({ box }) => box)]);
  const part = (label: string, text?: string) => (text ? `\n${label}:\n${text.slice(-REPORTED_CHARS)}` : '');
  const reports = calls
    .filter(({ callId }) => callId !== ownCallId)
    .map(
      ({ callId, name, phase, calledAt }) =>
        `--- ${name}, ${callId}: ${describePhase(phase, journal.now())}, called ${duration(journal.now() - calledAt)} ago` +
        part('Latest message', messages.get(callId)) +
        part('Latest output', journal.outputOf(callId)),
    );
  return reports.join('\n') || 'No call is open.';
}

function latestMessages(boxes: readonly NewBox[]): Map<ToolCallId, string> {
  const tools = boxes.filter(({ type }) => type === TOOL_MESSAGE).map(readToolBox);
  return new Map(tools.flatMap((tool) => (tool?.kind === 'message' ? [[tool.callId, tool.message]] : [])));
}

function describePhase(phase: CallPhase, now: number): string {
  if (phase.kind !== 'deferred') return STATES[phase.kind];
  const { child, dueAt } = phase;
  if (child) return `${child.approvals?.length ? 'awaiting approval' : 'at work'} in the conversation ${child.id}`;
  return dueAt === undefined ? STATES.deferred : `${STATES.deferred}, for at most ${duration(dueAt - now)} more`;
}
