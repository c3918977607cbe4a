import { type NewBox, newBox, SYSTEM_MESSAGE } from './box.js';
import { decodeFields, encodeFields } from './fields.js';

export const CHECKPOINT_V1 = 'meanwhile.checkpoint/v1';

/** A summary that a new thread reads in place of boxes 1 to `through`. The boxes stay in history. */
export interface Checkpoint {
  /** The text of the summary. */
  readonly summary: string;
  /** The ID of the last box that the summary covers. */
  readonly through: number;
}

export function writeCheckpoint({ summary, through }: Checkpoint): NewBox {
  const contents = `Summary of boxes 1 to ${through}:\n${summary}`;
  return newBox(SYSTEM_MESSAGE, contents, CHECKPOINT_V1, encodeFields([`${through}`, summary]));
}

/** Returns the checkpoint in a box, or `undefined` for any other box and for a damaged one. */
export function readCheckpoint(box: NewBox): Checkpoint | undefined {
  if (box.hiddenType !== CHECKPOINT_V1 || box.type !== SYSTEM_MESSAGE) return undefined;
  const [through = '', summary, ...extra] = decodeFields(box.hiddenContents) ?? [];
  if (summary === undefined || extra.length > 0 || !/^[1-9]\d*$/.test(through)) return undefined;
  return { summary, through: Number(through) };
}
