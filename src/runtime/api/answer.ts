import { messageOf } from '../../base/errors.js';
import { inspectJson } from '../../base/json-text.js';
import {
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  type ChatBox,
  type NewBox,
  newBox,
  SYSTEM_MESSAGE,
  USER_MESSAGE,
} from '../../boxes/box.js';
import { CHECKPOINT_V1 } from '../../boxes/checkpoint.js';
import { fitsOutputSchema } from '../../codex/adapter/strict-schema.js';
import type { Checked, CompiledSchema } from '../../tools/schema.js';

const ANSWER_SCHEMA_V1 = 'meanwhile.answer-schema/v1';

/** Finds the latest box that equals `question`, and the model's last words after it. */
export function replyTo(question: NewBox, boxes: readonly ChatBox[]): { askedIn: number; reply: string } {
  const asked = boxes.findLastIndex(({ type, contents }) => type === question.type && contents === question.contents);
  const isReply = ({ type, contents }: ChatBox) =>
    (type === AGENT_RESPONSE || type === AGENT_MESSAGE) && contents.trim();
  return { askedIn: boxes[asked]?.id ?? 0, reply: boxes.slice(asked + 1).findLast(isReply)?.contents ?? '' };
}

/**
 * Asks for the form in a box, since the work may span many turns, and a box survives a crash or a change of owner.
 */
export function formatRequest({ json }: CompiledSchema): NewBox {
  const request =
    'When all the work for that message is done, make your last response one JSON value and nothing else.';
  return newBox(SYSTEM_MESSAGE, `${request} It must fit this JSON Schema:\n${json}`, ANSWER_SCHEMA_V1, json);
}

/** The schema to have the provider enforce in a new turn: that of the newest message, if the provider can take it. */
export function outputSchemaFor(history: readonly ChatBox[]): object | undefined {
  const newest = history.findLast(
    ({ type, hiddenType }) => type === USER_MESSAGE || (type === SYSTEM_MESSAGE && hiddenType !== CHECKPOINT_V1),
  );
  if (newest?.hiddenType !== ANSWER_SCHEMA_V1) return undefined;
  try {
    const schema = JSON.parse(newest.hiddenContents) as object;
    return fitsOutputSchema(schema) ? schema : undefined;
  } catch {
    // An imported box can hold anything.
    return undefined;
  }
}

/** Send the format request with it again, since a checkpoint may have summarised the first one. */
export function correction(problems: readonly string[]): string {
  const faults = ['Your answer does not fit the schema.', ...problems].join('\n- ');
  return `${faults}\nReply with the corrected JSON alone.`;
}

export async function checkAnswer(reply: string, schema: CompiledSchema): Promise<Checked> {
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
