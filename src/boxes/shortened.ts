// A long result or text file is stored apart from its box, so that a loaded conversation holds only the part that the
// model is shown. Users never see a shortened box: a box that leaves the runtime has its text put back.
import { type NewBox, newBox } from './box.js';
import { decodeFields, encodeFields } from './fields.js';

const SHORTENED_V1 = 'meanwhile.shortened/v1';

/** Names a stored file that holds a box's text, followed by the `value` of a script's failed call if it has one. */
export interface TextReference {
  readonly digest: string;
  readonly textChars: number;
  readonly valueChars: number;
}

export interface Shortened {
  /** The same box with no text. */
  readonly empty: NewBox;
  /** The part of the text that the box still holds. */
  readonly kept: string;
  readonly reference: TextReference;
}

export function writeShortened({ empty, kept, reference }: Shortened): NewBox {
  const counts = [reference.textChars, reference.valueChars, empty.contents.length].map(String);
  const hidden = encodeFields([reference.digest, ...counts, empty.hiddenType, empty.hiddenContents]);
  return newBox(empty.type, empty.contents + kept, SHORTENED_V1, hidden);
}

/** The parts of a shortened box, or `undefined` for any other box. */
export function readShortened(box: NewBox): Shortened | undefined {
  if (box.hiddenType !== SHORTENED_V1) return undefined;
  const [digest = '', textChars, valueChars, headChars, hiddenType, hidden] = decodeFields(box.hiddenContents) ?? [];
  return {
    empty: newBox(box.type, box.contents.slice(0, Number(headChars)), hiddenType, hidden),
    kept: box.contents.slice(Number(headChars)),
    reference: { digest, textChars: Number(textChars), valueChars: Number(valueChars) },
  };
}

/** The hidden type that the box has when it is whole. */
export function wholeHiddenType(box: NewBox): string {
  return (readShortened(box)?.empty ?? box).hiddenType;
}

/** How many characters of its text the box lacks. */
export function omittedChars(box: NewBox): number {
  const shortened = readShortened(box);
  return shortened ? shortened.reference.textChars - shortened.kept.length : 0;
}
