import type { ChatBox } from '../../../boxes/box.js';
import { readFileReference } from '../../../domain/files.js';
import type { InputValue } from '../../../state/values.js';
import { firstUnanswered } from './unanswered.js';

/** Every request sends all the pictures of its thread again, and OpenAI takes 50 MB. This leaves room for the text. */
export const REQUEST_PICTURE_BYTES = 40_000_000;
/** Providers also limit the number of pictures. Counting each as at least this keeps a request to 400. */
const LEAST_BYTES = REQUEST_PICTURE_BYTES / 400;

export interface PictureChoice {
  readonly shown: ReadonlySet<ChatBox>;
  /** What those add to each later request of the thread. */
  readonly bytes: number;
}

/** What a box's picture counts against the budget, or 0 if it has none. */
export function pictureBytes(box: ChatBox): number {
  const reference = readFileReference(box);
  return reference ? Math.max(reference.bytes, LEAST_BYTES) : 0;
}

/**
 * The pictures of a submission that the model is shown: all of them if they fit the budget, and otherwise the newest.
 * Those that it has answered then fill only half, or each new picture would cost a new thread and its prompt cache.
 */
export function choosePictures(values: readonly InputValue[]): PictureChoice {
  const boxes = values.flatMap((value) => (value.kind === 'box' ? value.box : []));
  const sizes = boxes.map(pictureBytes);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const unanswered = total > REQUEST_PICTURE_BYTES ? firstUnanswered(boxes) : 0;
  const shown = new Set<ChatBox>();
  let bytes = 0;
  for (let at = boxes.length - 1; at >= 0; at -= 1) {
    const size = sizes[at] ?? 0;
    const room = at >= unanswered || bytes === 0 ? REQUEST_PICTURE_BYTES : REQUEST_PICTURE_BYTES / 2;
    if (size === 0 || bytes + size > room) continue;
    shown.add(boxes[at] as ChatBox);
    bytes += size;
  }
  return { shown, bytes };
}
