import { isFromChild, type Result, sameOutcome } from '../base/boxes.js';
import { CHILD_AGENT, TIMEOUT_MS } from '../base/catalog.js';
import { type Call, MAX_CRASHES } from './call.js';
import type { Ledger } from './ledger.js';

/** Checks that something which has really happened explains a call's result. */
export function checkResult(ledger: Ledger, call: Call, result: Result): void {
  const explained = (result.status === 'ok') === (result.ending === 'done') && isExplained(ledger, call, result);
  const rule = call.runs.at(-1)?.deferral ? 'deferred' : 'one result';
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

function isExplained(ledger: Ledger, call: Call, result: Result): boolean {
  const run = call.runs.at(-1);
  const { now } = ledger.world;
  const { ending } = result;
  if (result.text.includes('the host died each time')) return !run && call.crashesAtMost > MAX_CRASHES;
  if (ending === 'cancelled') return call.asked.has('cancel') || (result.text.includes('stall') && mayGiveUp(ledger));
  if (ending === 'denied') return call.asked.has('deny') && !run;
  if (ending === 'unknown') return mayBeUnknown(ledger, call);
  // `FamilyWitness` checks what a child gives.
  if (call.name === CHILD_AGENT && isFromChild(result)) return true;
  if (ending === 'stopped') return ledger.isPending('stop');
  if (call.name === CHILD_AGENT) return !call.deferred && result.text.includes('Nothing ran');
  if (!run) return false;

  const { deferral, outcome } = run;
  const isDue = deferral?.dueAt !== undefined && now >= deferral.dueAt;
  if (ending === 'timed_out') {
    // The tool's own time limit ends when it defers.
    const overran = ['timed', 'gated', 'deferring'].includes(call.name) && (deferral?.at ?? now) >= run.at + TIMEOUT_MS;
    return overran || (isDue && !deferral.otherwise);
  }
  if (!deferral) return sameOutcome(outcome, result);
  if (sameOutcome(deferral.otherwise, result)) return isDue;
  const thrown = ending === 'failed' && sameOutcome(outcome, result);
  return thrown || call.resolutions.some((given) => sameOutcome(given, result));
}

/** Its tool had started under an earlier owner, or that owner was cut off between storing so and starting it. */
function mayBeUnknown({ ownership, cutOff }: Ledger, call: Call): boolean {
  const { runningUnder } = call;
  if (call.deferred || runningUnder === undefined || runningUnder === ownership) return false;
  const mayHaveStarted = call.runs.length > 0 || cutOff.has(runningUnder);
  return mayHaveStarted && (!call.mayRerun || call.crashesAtMost > MAX_CRASHES);
}

/** A child cancels its calls once it has reported a stall. A command in the same write can have ended that stall. */
function mayGiveUp(ledger: Ledger): boolean {
  const isChild = ledger.id.startsWith(CHILD_AGENT);
  return isChild && (ledger.control.stall !== undefined || ledger.isPending('send', 'retry', 'stop'));
}
