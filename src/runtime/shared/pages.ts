import type { ChatBox, NewBox } from '../../boxes/box.js';
import { damaged } from '../../store/damage.js';
import { readFileReference, restoreFile } from '../../store/files.js';
import type { Store, TimedBox } from '../../store/store.js';

const PAGE_BOXES = 1000;

/** Reads the boxes with IDs above `after` and up to `through`, a page at a time. */
export async function* pagesOf(store: Store, id: string, after: number, through: number): AsyncGenerator<TimedBox[]> {
  for (let at = after; at < through; ) {
    const page = await store.read(id, at, Math.min(PAGE_BOXES, through - at));
    if (page.length === 0) return;
    const gap = page.findIndex(({ box }, index) => box.id !== at + index + 1);
    if (gap >= 0) throw damaged(`box ${at + gap + 1} is missing`);
    yield page;
    at += page.length;
  }
}

export async function readBoxes(store: Store, id: string, after: number, through: number): Promise<TimedBox[]> {
  const boxes: TimedBox[] = [];
  for await (const page of pagesOf(store, id, after, through)) boxes.push(...page);
  return boxes;
}

/** A stored box as users see it, with its picture inside. */
export function withFile<Box extends NewBox>(store: Store, id: string, box: Box): Promise<Box> {
  return restoreFile(box, (digest) => store.readFile(id, digest));
}

export async function readWholeBoxes(store: Store, id: string, after: number, through: number): Promise<ChatBox[]> {
  const boxes: ChatBox[] = [];
  for (const { box } of await readBoxes(store, id, after, through))
    boxes.push(readFileReference(box) ? await withFile(store, id, box) : box);
  return boxes;
}
