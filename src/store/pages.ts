import { getHeapStatistics } from 'node:v8';
import { MeanwhileError } from '../base/errors.js';
import { readFileReference } from '../boxes/attachment.js';
import type { ChatBox, NewBox } from '../boxes/box.js';
import { omittedChars } from '../boxes/shortened.js';
import { referredDigest, restoreFile } from '../domain/files.js';
import { damaged } from './damage.js';
import { type Description, type Identity, notFound, type Store, type TimedBox } from './store.js';

const PAGE_BOXES = 1000;
const PAGE_BYTES = 1_000_000;
/** What a box takes in memory besides its text. */
const BOX_BYTES = 200;
export const HEAP_BYTES = getHeapStatistics().heap_size_limit;
const MOST_BYTES = HEAP_BYTES / 2;

/** Reads the boxes with IDs above `after` and up to `through`, a page at a time. */
export async function* pagesOf(store: Store, of: Identity, after: number, through: number): AsyncGenerator<TimedBox[]> {
  for (let at = after; at < through; ) {
    const page = await store.read(of, at, Math.min(PAGE_BOXES, through - at), PAGE_BYTES);
    if (page.length === 0) return;
    const gap = page.findIndex(({ box }, index) => box.id !== at + index + 1);
    if (gap >= 0) throw damaged(`box ${at + gap + 1} is missing`, of.id);
    yield page;
    at += page.length;
  }
}

/** About what a box takes in memory. V8 needs two bytes a character for most text that is not ASCII. */
export function bytesOf({ contents, hiddenContents }: NewBox): number {
  const sizeOf = (text: string) => (Buffer.byteLength(text) === text.length ? 1 : 2) * text.length;
  return BOX_BYTES + sizeOf(contents) + sizeOf(hiddenContents);
}

/**
 * Gives boxes as they are stored. Rejects with `limit_exceeded` if they would take more than half of the heap, as running
 * out of it ends the process. `onPage` is told what they take so far, and may throw.
 */
export async function readBoxes(
  store: Store,
  of: Identity,
  after: number,
  through: number,
  onPage?: (bytes: number) => void,
): Promise<TimedBox[]> {
  const boxes: TimedBox[] = [];
  let size = 0;
  for await (const page of pagesOf(store, of, after, through)) {
    for (const timed of page) {
      size += bytesOf(timed.box);
      if (size > MOST_BYTES) throw tooLarge(of.id, timed.box.id);
      boxes.push(timed);
    }
    onPage?.(size);
  }
  return boxes;
}

/** Like `readBoxes`, with each picture and long text inside its box. It reads none of those unless all will fit. */
export async function readWithFiles(store: Store, of: Identity, after: number, through: number): Promise<TimedBox[]> {
  const boxes = await readBoxes(store, of, after, through);
  let size = 0;
  for (const { box } of boxes) {
    // A result has its text in its hidden contents too.
    size += bytesOf(box) + (readFileReference(box)?.bytes ?? 2 * omittedChars(box));
    if (size > MOST_BYTES) throw tooLarge(of.id, box.id);
  }
  size = 0;
  for (const [at, timed] of boxes.entries()) {
    const box = referredDigest(timed.box) === undefined ? timed.box : await withFile(store, of, timed.box);
    size += bytesOf(box);
    if (size > MOST_BYTES) throw tooLarge(of.id, box.id);
    if (box !== timed.box) boxes[at] = { ...timed, box };
  }
  return boxes;
}

export async function readWholeBoxes(store: Store, of: Identity, after: number, through: number): Promise<ChatBox[]> {
  return (await readWithFiles(store, of, after, through)).map(({ box }) => box);
}

/** A stored box as users see it, with its picture or its long text inside. */
export function withFile<Box extends NewBox>(store: Store, of: Identity, box: Box): Promise<Box> {
  return restoreFile(box, (digest) => requireFile(store, of, digest));
}

/** Rejects with `not_found` if the conversation has been deleted, and with `store_damaged` if only the file is gone. */
export async function requireFile(store: Store, of: Identity, digest: string): Promise<string> {
  const file = await store.readFile(of, digest);
  if (file !== undefined) return file;
  throw (await store.exists(of)) ? damaged('a picture or a long result is missing', of.id) : notFound(of.id);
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

export function childrenOf(store: Store, parent: string): Promise<Description[]> {
  return store.list({ parent, limit: Number.MAX_SAFE_INTEGER });
}

/** A conversation's children, and theirs. */
export async function descendantsOf(store: Store, parent: string): Promise<Description[]> {
  const children = await childrenOf(store, parent);
  return children.concat(...(await Promise.all(children.map(({ id }) => descendantsOf(store, id)))));
}
