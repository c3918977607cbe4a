import { isFromChild, type Result, sameOutcome } from '../base/boxes.js';
import { CHILD_AGENT, TIMEOUT_MS } from '../base/catalog.js';
import { type Call, isChildsResult, MAX_CRASHES } from './call.js';
import type { Ledger } from './ledger.js';
import type { ScriptWitness } from './scripts.js';

const diedInCheck = ({ text }: Result) => text.includes('the host died each time');

/** Checks that something which has really happened explains a call's result. */
export function checkResult(ledger: Ledger, scripts: ScriptWitness, call: Call, result: Result): void {
  const explained =
    (result.status === 'ok') === (result.ending === 'done') && isExplained(ledger, scripts, call, result);
  const { ending } = result;
  if (call.name === 'script' && (ending === 'done' || ending === 'failed') && !diedInCheck(result))
    scripts.checkEnd(call, result);
  const rule = call.deferrals.length > 0 ? 'deferred' : 'one result';
  ledger.require(
    !result.neverStarted || call.runs.length === 0,
    'never started',
    `${call.label} ran, and is said not to have.`,
  );
  // Once a call is stored as running, no later owner can know that its tool had not begun.
  const isUnstarted = call.ranUnder.size === 0 && !call.deferred;
  const isCalledOff = result.ending === 'cancelled' || (result.ending === 'stopped' && !isFromChild(result));
  const problem = `${call.label} was ${result.ending} before it started, and its result does not say so.`;
  ledger.require(!isUnstarted || !isCalledOff || result.neverStarted, 'never started', problem);
  ledger.require(explained, rule, `${call.label} ended as ${result.ending}, which nothing explains: ${result.text}`);
}

function isExplained(ledger: Ledger, scripts: ScriptWitness, call: Call, result: Result): boolean {
  const run = call.runs.at(-1);
  const { now } = ledger.world;
  const { ending } = result;
  if (diedInCheck(result)) return !run && call.crashesAtMost > MAX_CRASHES;
  if (ending === 'cancelled')
    return call.asked.has('cancel') || scripts.callsOff(call) || (result.text.includes('stall') && mayGiveUp(ledger));
  if (ending === 'denied') return call.asked.has('deny') && !run;
  if (ending === 'unknown') return mayBeUnknown(ledger, call);
  // `FamilyWitness` checks what a child gives.
  if (call.name === CHILD_AGENT && isChildsResult(call, result)) return true;
  if (ending === 'stopped') return ledger.isPending('stop');
  if (call.timer) return result.reused !== undefined || now >= call.timer.earliest;
  // `ScriptWitness` checks how a script ends, and which of its calls are answered without running.
  if (call.name === 'script' || (call.scriptBoxId && (result.reused || result.neverStarted))) return true;
  if (call.name === CHILD_AGENT) return !call.deferred && result.text.includes('Nothing ran');
  const hasTimeout = ['timed', 'gated', 'deferring'].includes(call.name);
  const endedAt = (run?.ownership === ledger.ownership && run.endedAt) || now;
  if (ending === 'timed_out' && hasTimeout && endedAt >= call.runningSince + TIMEOUT_MS) return true;
  if (!run) return false;

  const { deferrals } = call;
  const due = deferrals.filter(({ dueAt }) => dueAt !== undefined && now >= dueAt);
  if (ending === 'timed_out') return due.some(({ otherwise }) => !otherwise);
  if (deferrals.length === 0) return sameOutcome(run.outcome, result);
  const thrown = ending === 'failed' && sameOutcome(run.outcome, result);
  return (
    thrown ||
    [...due.map(({ otherwise }) => otherwise), ...call.resolutions].some((given) => sameOutcome(given, result))
  );
}

/** Its tool had started under an earlier owner, or that owner was cut off between storing so and starting it. */
function mayBeUnknown({ ownership, cutOff, closedInThaw }: Ledger, call: Call): boolean {
  const { runningUnder } = call;
  if (call.runs.at(-1)?.lapsed && !call.mayRerun) return true;
  if (call.deferred || runningUnder === undefined || runningUnder === ownership) return false;
  const mayHaveStarted = call.runs.length > 0 || cutOff.has(runningUnder) || closedInThaw.has(runningUnder);
  return mayHaveStarted && (!call.mayRerun || call.crashesAtMost > MAX_CRASHES);
}

/** A child cancels its calls once it has reported a stall. A command in the same write can have ended that stall. */
function mayGiveUp(ledger: Ledger): boolean {
  const isChild = ledger.id.startsWith(CHILD_AGENT);
  return isChild && (ledger.control.stall !== undefined || ledger.isPending('send', 'retry', 'stop'));
}
