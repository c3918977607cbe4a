import { type NewBox, newBox, SYSTEM_MESSAGE } from './box.js';
import { decodeFields, encodeFields } from './fields.js';

export const CHECKPOINT_V1 = 'meanwhile.checkpoint/v1';

/** A summary that stands in for boxes 1 to `through` when a fresh thread is filled. */
export interface Checkpoint {
  readonly summary: string;
  readonly through: number;
}

export function writeCheckpoint({ summary, through }: Checkpoint): NewBox {
  const contents = `Summary of boxes 1 to ${through}:\n${summary}`;
  return newBox(SYSTEM_MESSAGE, contents, CHECKPOINT_V1, encodeFields([`${through}`, summary]));
}

/** The fields of a checkpoint, or `undefined` for any other box and for a damaged one. */
export function readCheckpoint(box: NewBox): Checkpoint | undefined {
  if (box.hiddenType !== CHECKPOINT_V1 || box.type !== SYSTEM_MESSAGE) return undefined;
  const [through = '', summary, ...extra] = decodeFields(box.hiddenContents) ?? [];
  if (summary === undefined || extra.length > 0 || !/^[1-9]\d*$/.test(through)) return undefined;
  return { summary, through: Number(through) };
}
