import { scriptOf, stageOf } from '../../domain/calls.js';
import { hasEnded, isHeld, stateOf } from '../../domain/overview.js';
import type { Agent } from '../agents/agent.js';
import { recordCrashInCancel } from '../journal/cancellation-records.js';
import { MAX_RECOVERIES } from '../journal/control-record.js';
import { recordCutOff } from '../journal/deferral-records.js';
import type { Journal } from '../journal/journal.js';
import { recordScriptFailure } from '../journal/script-records.js';
import { recordStall } from '../journal/turn-records.js';

const CRASH_LOOP = 'The host keeps dying while it runs this conversation. Find the cause, then retry.';

const DIES_IN_SCRIPT = 'The host died again and again while this script made no progress. Do not repeat it as it is.';

/** The first step of a new owner: deals with the calls that the last one was working on, and counts its crash. */
export function takeOver(journal: Journal, agent: Agent, crashed: boolean): void {
  if (isHeld(journal.overview)) return;
  // A turn lasts through its wait, so a tool that kills its host meanwhile counts against the turn too.
  // A script's calls count against the script, which can outlast any number of crashes while it makes progress.
  const toolsRan = journal.calls.some((call) => stageOf(call) === 'running' && call.parent === undefined);
  const diedInWait = journal.control.wait !== undefined && toolsRan && !journal.state.stalled();
  if (crashed) countAgainstScripts(journal);
  if (crashed) recordCrashInCancel(journal);
  // If a call's tool is not known yet, the call's check finds out whether it may run again.
  const reruns = (name: string) => agent.needsLookUp ?? agent.tools.find(name)?.rerun;
  for (const call of journal.calls) recordCutOff(journal, call, { rerun: reruns(call.name), crashed });
  if (agent.missing && !hasEnded(journal.overview)) recordStall(journal, agent.missing);
  const diedInTurn = crashed && (diedInWait || stateOf(journal.overview) === 'running');
  if (diedInTurn && journal.record.hostCrashed() > MAX_RECOVERIES)
    recordStall(journal, { code: 'crash_loop', message: CRASH_LOOP });
}

/** A script that was only waiting had no part in the crash. */
function countAgainstScripts(journal: Journal): void {
  const { calls, record } = journal;
  const atWork = new Set(
    calls.filter(({ phase }) => phase.kind === 'checking' || phase.kind === 'running').map(({ parent }) => parent),
  );
  for (const call of calls) {
    const script = scriptOf(call);
    if (!script || script.failure || !(script.hasWork || atWork.has(call.callId))) continue;
    record.scriptCrashesChanged(call.callId, call.crashes + 1);
    if (call.crashes >= MAX_RECOVERIES) recordScriptFailure(journal, call.callId, DIES_IN_SCRIPT);
  }
}
