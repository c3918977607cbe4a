import type { Store, TimedBox } from '../../store/store.js';

const PAGE_BOXES = 1000;

/** Reads the boxes with IDs above `after` and up to `through`, a page at a time. */
export async function* pagesOf(store: Store, id: string, after: number, through: number): AsyncGenerator<TimedBox[]> {
  for (let at = after; at < through; ) {
    const page = await store.read(id, at, Math.min(PAGE_BOXES, through - at));
    if (page.length === 0) return;
    yield page;
    at += page.length;
  }
}

export async function readBoxes(store: Store, id: string, after: number, through: number): Promise<TimedBox[]> {
  const boxes: TimedBox[] = [];
  for await (const page of pagesOf(store, id, after, through)) boxes.push(...page);
  return boxes;
}
