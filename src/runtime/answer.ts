import { AGENT_MESSAGE, AGENT_RESPONSE, type ChatBox, type NewBox, newBox, SYSTEM_MESSAGE } from '../boxes/box.js';
import { messageOf } from '../boxes/errors.js';
import { inspectJson } from '../boxes/json-text.js';
import type { Checked, CompiledSchema } from '../tools/schema.js';

/** Finds the latest box that equals `question`, and the model's last words after it. */
export function replyTo(question: NewBox, boxes: readonly ChatBox[]): { askedIn: number; reply: string } {
  const asked = boxes.findLastIndex(({ type, contents }) => type === question.type && contents === question.contents);
  const isReply = ({ type, contents }: ChatBox) =>
    (type === AGENT_RESPONSE || type === AGENT_MESSAGE) && contents.trim();
  return { askedIn: boxes[asked]?.id ?? 0, reply: boxes.slice(asked + 1).findLast(isReply)?.contents ?? '' };
}

/**
 * Asks for the form in a box, not as a setting of one turn: the work may span many turns, which stay free to talk and
 * call tools, and a box survives a crash or a change of owner.
 */
export function formatRequest({ json }: CompiledSchema): NewBox {
  const request =
    'When all the work for that message is done, make your last response one JSON value and nothing else.';
  return newBox(SYSTEM_MESSAGE, `${request} It must fit this JSON Schema:\n${json}`);
}

/** It repeats the schema, since a checkpoint may have summarised the first request. */
export function correction(problems: readonly string[], { json }: CompiledSchema): string {
  const faults = ['Your answer does not fit the schema.', ...problems].join('\n- ');
  return `${faults}\nReply with the corrected JSON alone. It must fit this JSON Schema:\n${json}`;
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
