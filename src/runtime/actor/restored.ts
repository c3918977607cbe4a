// A conversation from a backup may have gone on after the backup was made. So nothing that it had yet to do can be
// assumed undone, and it is held until somebody retries or stops it. These functions run inside a step.
import { MeanwhileError } from '../../base/errors.js';
import { newBox, SYSTEM_MESSAGE } from '../../boxes/box.js';
import { type CallRecord, childOf, scriptOf, stageOf } from '../../domain/calls.js';
import type { CallResult } from '../../domain/commands.js';
import { isHeld, RESTORED } from '../../domain/overview.js';
import type { Agent } from '../agents/agent.js';
import { isPrivileged } from '../agents/privileged.js';
import { recordResult } from '../journal/call-records.js';
import { recordJobInDoubt } from '../journal/deferral-records.js';
import type { Journal } from '../journal/journal.js';
import { recordScriptFailure } from '../journal/script-records.js';
import { recordGoingOn } from '../journal/turn-records.js';
import { takeOver } from './takeover.js';

const NOTICE =
  'This conversation was restored from a backup. More may have happened than its history shows: calls may have been made ' +
  'or finished, and messages sent, after the backup. Check the effects of a call before you make or repeat it.';

const MAY_HAVE_RUN: CallResult = {
  status: 'error',
  text:
    'The outcome is unknown: this call was open when the backup was made. It may have run afterwards, in full or in part, ' +
    'and it was not started again. Check its effects before you repeat it.',
  ending: 'unknown',
};

export function isOnHold({ state }: Journal): boolean {
  return isHeld({ stall: state.stalled() });
}

/** For a command that would record that a call never ran. */
export function refuseIfHeld(journal: Journal): void {
  if (isOnHold(journal)) throw new MeanwhileError(RESTORED.code, RESTORED.message);
}

/** Ends the calls that must not go on, and tells the model. Does nothing unless the conversation is held. */
export function endHold(journal: Journal, agent: Agent): void {
  if (!isOnHold(journal)) return;
  const ending = journal.calls.filter((call) => !mayGoOn(call, agent));
  // A script's calls end before it does, so that its account names them as in doubt.
  for (const call of ending) if (!scriptOf(call)) recordResult(journal, call.callId, MAY_HAVE_RUN);
  for (const { callId } of ending.filter(scriptOf)) {
    // A script that has failed leaves its deferred calls open, and their results wake the model.
    recordScriptFailure(journal, callId, MAY_HAVE_RUN.text);
    recordResult(journal, callId, MAY_HAVE_RUN);
  }
  // A restore takes every call away from the workers, including those that had deferred and not yet returned.
  for (const call of journal.calls) if (stageOf(call) === 'remote') recordJobInDoubt(journal, call.callId);
  journal.accept(newBox(SYSTEM_MESSAGE, NOTICE));
  recordGoingOn(journal);
  takeOver(journal, agent, false);
}

/** A job that has begun elsewhere can still report, and a `rerun` tool that has started is safe to start again. */
function mayGoOn(call: CallRecord, { tools }: Agent): boolean {
  if (call.phase.kind === 'deferred') return !call.timer && childOf(call)?.task === undefined;
  const tool = tools.find(call.name);
  // A script or a sub-agent is `rerun` only because it has done nothing while its call is still running.
  return call.phase.kind === 'running' && call.parent === undefined && tool?.rerun === true && !isPrivileged(tool);
}
