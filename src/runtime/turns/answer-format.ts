import type { ChatBox, NewBox } from '../../boxes/box.js';
import { newBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import { CHECKPOINT_V1 } from '../../boxes/checkpoint.js';
import { ANSWER_SCHEMA_V1 } from '../../boxes/message.js';
import { fitsOutputSchema } from '../../codex/adapter/strict-schema.js';

/**
 * Asks for the form in a box, since the work may span many turns, and a box survives a crash or a change of owner.
 */
export function formatRequest(json: string): NewBox {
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
