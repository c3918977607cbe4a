import type { CallRecord } from '../../domain/calls.js';
import { type CallResult, OUTCOME_UNKNOWN, urgentError } from '../../domain/commands.js';
import { hasEnded, stateOf } from '../../domain/overview.js';
import type { Agent } from '../agents/agent.js';
import { recordResult } from '../journal/call-records.js';
import { MAX_RECOVERIES } from '../journal/control-record.js';
import type { Journal } from '../journal/journal.js';
import { recordStall } from '../journal/turn-records.js';

const CRASH_LOOP = 'The host keeps dying while it runs this conversation. Find the cause, then retry.';

const DIES_IN_CHECK: CallResult = {
  ...urgentError('Nothing ran: the host died each time that it checked this call. Do not repeat it.'),
  neverStarted: true,
};

/** The first step of a new owner: deals with the calls that the last one was working on, and counts its crash. */
export function takeOver(journal: Journal, agent: Agent, crashed: boolean): void {
  // A turn lasts through its wait, so a tool that kills its host meanwhile counts against the turn too.
  const toolsRan = journal.calls.some(({ phase }) => phase.kind === 'running');
  const diedInWait = journal.control.wait !== undefined && toolsRan && !journal.state.stalled();
  for (const call of journal.calls) takeOverCall(journal, agent, call, crashed);
  if (agent.missing && !hasEnded(journal.overview)) recordStall(journal, agent.missing);
  const diedInTurn = crashed && (diedInWait || stateOf(journal.overview) === 'running');
  if (diedInTurn && journal.record.hostCrashed() > MAX_RECOVERIES)
    recordStall(journal, { code: 'crash_loop', message: CRASH_LOOP });
}

function takeOverCall(journal: Journal, { tools }: Agent, call: CallRecord, crashed: boolean): void {
  const { kind } = call.phase;
  if (kind !== 'checking' && kind !== 'queued' && kind !== 'running') return;
  // A queued call only waited. It is checked again, and a crash in that check will count.
  const crashes = call.crashes + Number(crashed && kind !== 'queued');
  const mayRun = kind !== 'running' || tools.find(call.name)?.rerun;
  if (mayRun && crashes <= MAX_RECOVERIES) journal.record.callRestarted(call, crashes);
  else
    recordResult(
      journal,
      call.callId,
      kind === 'running' || call.startedAt !== undefined ? OUTCOME_UNKNOWN : DIES_IN_CHECK,
    );
}
