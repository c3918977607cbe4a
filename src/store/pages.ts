import { getHeapStatistics } from 'node:v8';
import { MeanwhileError } from '../base/errors.js';
import { readFileReference } from '../boxes/attachment.js';
import type { ChatBox, NewBox } from '../boxes/box.js';
import { restoreFile } from '../domain/files.js';
import { damaged } from './damage.js';
import type { Description, Identity, Store, TimedBox } from './store.js';

const PAGE_BOXES = 1000;
const PAGE_BYTES = 1_000_000;
/** What a box takes in memory besides its text. */
const BOX_BYTES = 200;
const MOST_BYTES = getHeapStatistics().heap_size_limit / 2;

/** Reads the boxes with IDs above `after` and up to `through`, a page at a time. */
export async function* pagesOf(store: Store, of: Identity, after: number, through: number): AsyncGenerator<TimedBox[]> {
  for (let at = after; at < through; ) {
    const page = await store.read(of, at, Math.min(PAGE_BOXES, through - at), PAGE_BYTES);
    if (page.length === 0) return;
    const gap = page.findIndex(({ box }, index) => box.id !== at + index + 1);
    if (gap >= 0) throw damaged(`box ${at + gap + 1} is missing`);
    yield page;
    at += page.length;
  }
}

/** Rejects with `limit_exceeded` if they would take more than half of the heap, as running out of it ends the process. */
export async function readBoxes(
  store: Store,
  of: Identity,
  after: number,
  through: number,
  pictures: 'references' | 'inside' = 'references',
): Promise<TimedBox[]> {
  const boxes: TimedBox[] = [];
  let size = 0;
  for await (const page of pagesOf(store, of, after, through)) {
    for (const timed of page) {
      const restores = pictures === 'inside' && readFileReference(timed.box);
      const box = restores ? await withFile(store, of, timed.box) : timed.box;
      size += BOX_BYTES + box.contents.length + box.hiddenContents.length;
      if (size > MOST_BYTES) throw tooLarge(of.id, box.id);
      boxes.push(restores ? { ...timed, box } : timed);
    }
  }
  return boxes;
}

export async function readWholeBoxes(store: Store, of: Identity, after: number, through: number): Promise<ChatBox[]> {
  return (await readBoxes(store, of, after, through, 'inside')).map(({ box }) => box);
}

/** A stored box as users see it, with its picture inside. */
export function withFile<Box extends NewBox>(store: Store, of: Identity, box: Box): Promise<Box> {
  return restoreFile(box, (digest) => store.readFile(of, digest));
}

function tooLarge(id: string, boxId: number): MeanwhileError {
  const problem = `The conversation ${JSON.stringify(id)} would take over half of Node's heap from box ${boxId} on.`;
  const advice = 'Raise --max-old-space-size, read it in pages, or fork it before that box.';
  return new MeanwhileError('limit_exceeded', `${problem} ${advice}`);
}

/** The conversation `parent`, its own parent, and so on. */
export async function ancestorsOf(store: Store, parent: string | undefined): Promise<Description[]> {
  const found = parent === undefined ? undefined : await store.describe(parent);
  return found ? [found, ...(await ancestorsOf(store, found.parent))] : [];
}
