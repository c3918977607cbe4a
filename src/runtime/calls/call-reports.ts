import { duration } from '../../base/duration.js';
import { TOOL_MESSAGE } from '../../boxes/box.js';
import type { ScriptCounts } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { CallPhase, CallRecord } from '../../domain/calls.js';
import type { OpenCallNote } from '../../state/model-input.js';
import { named, quoted, summaryOf } from '../../state/script-account.js';
import { lastLine } from '../../view/text/last-line.js';
import type { Journal } from '../journal/journal.js';

/** The end of a call's output says most about how it is going. */
const REPORTED_CHARS = 2000;

/** How many open calls of one script are described. */
const REPORTED_CALLS = 10;

const AWAITS_ANSWER = "waiting for the user's answer";

const STATES: Record<CallPhase['kind'], string> = {
  checking: 'being checked',
  awaitingApproval: 'awaiting approval',
  queued: 'queued',
  running: 'running',
  remote: 'handed to a worker',
  deferred: 'waiting for its result from elsewhere',
  script: 'running',
};

/** What `check_calls` tells the model about every open call but its own. */
export function reportOpenCalls(journal: Journal, ownCallId: ToolCallId): string {
  const { calls } = journal.stored;
  const messages = latestMessages(journal);
  const now = journal.now();
  const reportOn = ({ callId, boxId, name, phase, question, calledAt }: CallRecord) => {
    const [script, inScript] = [journal.state.scriptLog(callId), journal.state.scriptCall(callId)];
    const part = (label: string, text = '') => {
      const end = text.slice(-REPORTED_CHARS);
      return end && (script ? quoted(label, end) : `${label}\n${end}`);
    };
    const which = inScript ? `${named(inScript)}, call ${callId} of script ${boxId}` : `${name}, call ${boxId}`;
    return [
      `--- ${which}: ${question ? AWAITS_ANSWER : describePhase(phase, now)}, called ${duration(now - calledAt)} ago`,
      script && summaryOf(script),
      part('Latest message:', messages.get(callId)),
      part('Latest output:', journal.outputOf(callId)),
    ]
      .filter(Boolean)
      .join('\n');
  };
  const reported = new Map<ToolCallId | undefined, number>();
  const hasRoom = ({ parent }: CallRecord) =>
    parent === undefined || (reported.set(parent, (reported.get(parent) ?? 0) + 1).get(parent) ?? 0) <= REPORTED_CALLS;
  const reports = calls.filter((call) => call.callId !== ownCallId && hasRoom(call)).map(reportOn);
  return reports.join('\n') || 'No call is open.';
}

/** What goes with a message, so that the model can say how its calls are going without a request to find out. */
export function openCallNotes(journal: Journal): OpenCallNote[] {
  const messages = latestMessages(journal);
  return journal.calls
    .filter(({ parent }) => parent === undefined)
    .map(({ callId, boxId, calledAt, phase }) => ({
      boxId,
      ageMs: journal.now() - calledAt,
      lastLine: lastLine(
        journal.outputOf(callId) ?? messages.get(callId) ?? (phase.kind === 'script' ? progressOf(phase.counts) : ''),
      ),
    }));
}

function progressOf({ calls, done, failed }: ScriptCounts): string {
  return `${done + failed} of its ${calls} calls so far have ended`;
}

function latestMessages({ stored, state }: Journal): Map<ToolCallId, string> {
  const { calls, inbox, boxCount } = stored;
  const boxes = [...state.boxes().slice(calls[0]?.boxId ?? boxCount, boxCount), ...inbox.map(({ box }) => box)];
  const tools = boxes.filter(({ type }) => type === TOOL_MESSAGE).map(readToolBox);
  return new Map(tools.flatMap((tool) => (tool?.kind === 'message' ? [[tool.callId, tool.message]] : [])));
}

function describePhase(phase: CallPhase, now: number): string {
  if (phase.kind !== 'deferred') return STATES[phase.kind];
  const { child, dueAt } = phase;
  const doing = child?.approvals?.length
    ? STATES.awaitingApproval
    : child?.questions?.length
      ? AWAITS_ANSWER
      : 'at work';
  if (child) return `${doing} in the conversation ${child.id}`;
  return dueAt === undefined ? STATES.deferred : `${STATES.deferred}, for at most ${duration(dueAt - now)} more`;
}
