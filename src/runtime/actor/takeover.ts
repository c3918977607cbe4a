import { turnIsDue } from '../../domain/control.js';
import { failed } from '../../tools/outcome.js';
import type { ToolRegistry } from '../../tools/registry.js';
import type { CallResult } from '../journal/call-records.js';
import { recordResult } from '../journal/call-records.js';
import { MAX_RECOVERIES } from '../journal/control-record.js';
import type { Journal } from '../journal/journal.js';

export const OUTCOME_UNKNOWN: CallResult = {
  ...failed(
    'The outcome is unknown: the host stopped while this call was open. It may have run in full, in part or not at all, ' +
      'and it was not started again. Check its effects before you repeat it.',
  ),
  ending: 'unknown',
};

/** The first step of a new owner: settles the calls that the last one left running, and counts its crash. */
export function takeOver(journal: Journal, tools: ToolRegistry, crashed: boolean): void {
  for (const call of journal.control.calls) {
    if (call.phase.kind !== 'running') continue;
    const reruns = tools.find(call.name)?.rerun && call.crashes + Number(crashed) <= MAX_RECOVERIES;
    if (reruns) journal.record.callRestarted(call, crashed);
    else recordResult(journal, call.callId, OUTCOME_UNKNOWN);
  }
  if (crashed && turnIsDue(journal.control)) journal.record.hostCrashed();
}
