// The part of `ask` that holds an answer to a schema. The client shares it, so it uses nothing of Node.
import { MeanwhileError, messageOf } from '../base/errors.js';
import { inspectJson } from '../base/json-text.js';
import type { AskOptions } from './options.js';
import type { Checked, CompiledSchema } from './portable-schema.js';

/** How often the model may correct an answer that does not fit its schema. */
export const MAX_CORRECTIONS = 2;

export function correctionRequest(problems: readonly string[]): string {
  return `${['Your answer does not fit the schema.', ...problems].join('\n- ')}\nReply with the corrected JSON alone.`;
}

/**
 * Asks until the answer fits. `exchange` sends one message, and gives its ID and the checked reply. It must ask for the format every time,
 * since a checkpoint may have summarised the first request.
 */
export async function checkedAnswer(
  text: string,
  options: AskOptions,
  exchange: (text: string, options: AskOptions) => Promise<{ id: string; checked: Checked }>,
): Promise<unknown> {
  let { id, checked } = await exchange(text, options);
  for (let corrections = 0; 'problems' in checked; corrections += 1) {
    if (corrections === MAX_CORRECTIONS) {
      throw new MeanwhileError('invalid_answer', `The answer does not fit the schema: ${checked.problems.join('; ')}`);
    }
    ({ id, checked } = await exchange(correctionRequest(checked.problems), {
      role: 'system',
      signal: options.signal,
      // So a repeat of the question finds its corrections too, and asks the model nothing.
      key: options.key === undefined ? undefined : `correction of ${id}`,
    }));
  }
  return checked.value;
}

/** Runs `compile`, and reports its failure as a fault of the caller's schema. */
export function answerSchema<T>(compile: () => T): T {
  try {
    return compile();
  } catch (cause) {
    throw new MeanwhileError('invalid_argument', `Invalid schema: ${messageOf(cause)}.`, { cause });
  }
}

export async function checkAnswer(reply: string, schema: Pick<CompiledSchema, 'check'>): Promise<Checked> {
  const text = reply.trim().replace(/^```[\w ]*\r?\n([\s\S]*)```$/, '$1');
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return { problems: [`It is not JSON: ${messageOf(error)}`] };
  }
  const { inexactNumber } = inspectJson(text);
  return inexactNumber ? { problems: [`The number ${inexactNumber} would be rounded.`] } : schema.check(value);
}
