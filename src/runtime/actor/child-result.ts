import { type ChatBox, newBox, SYSTEM_MESSAGE } from '../../boxes/box.js';
import { withChildId } from '../../boxes/child-text.js';
import type { CallResult } from '../../domain/commands.js';
import type { Control } from '../../domain/control.js';
import type { Snapshot } from '../../domain/overview.js';
import { checkAnswer, correctionRequest, MAX_CORRECTIONS } from '../../interface/checked-answer.js';
import { failed, succeeded } from '../../tools/outcome.js';
import { compileSchema, type JsonSchema } from '../../tools/schema.js';
import type { Journal } from '../journal/journal.js';
import { formatRequest } from '../turns/answer-format.js';

/** The result of a sub-agent's call, which names the child so that the model can continue it. */
export function childResult(child: string, outcome: CallResult): CallResult {
  return { ...outcome, child, text: withChildId(child, outcome.text) };
}

/** What a child that has ended tells its parent, or else what it must first correct in its answer. */
export async function resultOfChild(
  id: string,
  { stall, control }: Snapshot,
  words: ChatBox | undefined,
): Promise<CallResult | { readonly problems: readonly string[] }> {
  if (stall) return childResult(id, failed(`It has stalled with ${stall.code}. ${stall.message}`));
  if (control.lastExchange?.stopped)
    return childResult(id, { ...failed('It was stopped before it answered.'), ending: 'stopped' });
  const { output, corrections = 0 } = control.reportTo ?? {};
  const text = words?.contents ?? '';
  const checked = output ? await checkAnswer(text, compileSchema(JSON.parse(output) as JsonSchema)) : { value: text };
  if ('value' in checked)
    return childResult(id, {
      ...succeeded(words ? text : 'It ended without a word.'),
      value: JSON.stringify(checked.value),
    });
  if (corrections < MAX_CORRECTIONS) return checked;
  return childResult(id, failed(`Its answer does not fit the schema: ${checked.problems.join('; ')}\n${text}`));
}

/** Inside a step, in a child: asks its model to correct the answer to the task. */
export function recordCorrection(
  journal: Journal,
  task: NonNullable<Control['reportTo']>,
  problems: readonly string[],
): void {
  const { callId, output = '', corrections = 0 } = task;
  if (journal.control.reportTo?.callId !== callId) return;
  journal.record.reportChanged(callId, { corrections: corrections + 1 });
  journal.accept(newBox(SYSTEM_MESSAGE, correctionRequest(problems)));
  journal.accept(formatRequest(output));
}
