import { hasCode } from '../../base/errors.js';
import { type NewBox, newBox, numbered } from '../../boxes/box.js';
import { Ledger } from '../../boxes/ledger.js';
import { digestOfFile, readFileReference, restoreFile } from '../../domain/files.js';
import { pagesOf } from '../../store/pages.js';
import { type Description, notFound, type Store, type TimedBox } from '../../store/store.js';
import { inboxOf } from './history.js';

/** The type of a box that stands in for one that is damaged, or that depends on one. */
const DAMAGED = 'Damaged Box';
/** After a page has failed, this many boxes are read one by one. */
const SINGLE_READS = 100;

/**
 * A conversation's history and then its inbox, with their pictures, as a valid history whatever is damaged. `onDamage` is
 * told of each box that had to be replaced.
 */
export async function* wholeHistory(
  store: Store,
  snapshot: Description,
  onDamage: (boxId: number) => void,
): AsyncGenerator<TimedBox> {
  const { id, session, createdAt } = snapshot;
  const ledger = new Ledger(session);
  let boxId = 0;
  let time = { from: createdAt, to: createdAt };
  for await (const stored of storedBoxes(store, snapshot)) {
    boxId += 1;
    time = stored?.time ?? time;
    const restored = stored && (await withWholePicture(store, id, stored.box));
    // `numbered` fixes the order of the fields, so that the same box always gives the same bytes.
    let box = restored && numbered(boxId, restored);
    if (!box || ledger.add(box) !== undefined) {
      await requireSame(store, snapshot);
      box = numbered(boxId, standInFor(stored?.box));
      ledger.add(box);
      onDamage(boxId);
    }
    yield { box, time };
  }
  await requireSame(store, snapshot);
}

/** Gives `undefined` for a box that is missing or cannot be read. */
async function* storedBoxes(store: Store, snapshot: Description): AsyncGenerator<TimedBox | undefined> {
  const { id, boxCount } = snapshot;
  for (let at = 0; at < boxCount; ) {
    try {
      for await (const page of pagesOf(store, id, at, boxCount)) {
        yield* page;
        at += page.length;
      }
    } catch (error) {
      ignoreDamage(error);
    }
    for (const end = Math.min(boxCount, at + SINGLE_READS); at < end; at += 1) {
      const [next] = (await store.read(id, at, 1).catch(ignoreDamage)) ?? [];
      yield next?.box.id === at + 1 ? next : undefined;
    }
  }
  yield* inboxOf(snapshot);
}

async function withWholePicture(store: Store, id: string, box: NewBox): Promise<NewBox | undefined> {
  const restored = await restoreFile(box, async (digest) => {
    const picture = await store.readFile(id, digest).catch(ignoreDamage);
    return picture !== undefined && digestOfFile(picture) === digest ? picture : undefined;
  });
  return readFileReference(restored) ? undefined : restored;
}

function standInFor(box: NewBox | undefined): NewBox {
  const lost = 'This box was lost to damage in the store.';
  return newBox(DAMAGED, box ? `Only the text of this ${box.type} is left:\n${box.contents}` : lost);
}

/** A conversation that is deleted while it is read has lost its boxes, but is not damaged. */
async function requireSame(store: Store, { id, session }: Description): Promise<void> {
  if ((await store.describe(id))?.session !== session) throw notFound(id);
}

function ignoreDamage(error: unknown): undefined {
  if (!hasCode(error, 'store_damaged')) throw error;
}
