// A file's contents follow from its name, so a check can tell from a box alone what must come with it.
import { fieldOf } from './boxes.js';
import type { NewBox } from './seam.js';

const ONE_PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);

export const FILE_LISTS: readonly [string[], ...string[][]] = [['png'], ['txt'], ['png', 'txt', 'png']];

/** Names for files with these endings. Two pictures in one list are the same picture. */
export const fileNames = (stem: string, endings: readonly string[]): string[] => endings.map((end) => `${stem}.${end}`);

export function fileNamed(name: string): { name: string; data: Buffer } {
  return { name, data: Buffer.concat([...(name.endsWith('.png') ? [ONE_PIXEL] : []), Buffer.from(name)]) };
}

/** The name of the file in a box, or '' if it is no attachment. */
export const fileNameOf = (box: NewBox | undefined): string =>
  box?.type.endsWith(' Attachment') ? fieldOf(box, /^Name: (.*)/m) : '';

/** The picture that belongs to a box, in base64. */
export function pictureOf(box: NewBox): string | undefined {
  const name = fileNameOf(box);
  return name.endsWith('.png') ? fileNamed(name).data.toString('base64') : undefined;
}

/** The names of the files in the boxes that come next to `boxes[index]`, before it or after it. */
export function filesBeside(boxes: readonly NewBox[], index: number, side: 'before' | 'after'): string[] {
  const [step, type] = side === 'after' ? [1, /^User Attachment/] : [-1, /^(Tool|Script) Attachment/];
  const names: string[] = [];
  for (let at = index + step; type.test(boxes[at]?.type ?? ''); at += step) names.push(fileNameOf(boxes[at]));
  return side === 'after' ? names : names.reverse();
}
