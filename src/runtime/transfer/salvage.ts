import { hasCode } from '../../base/errors.js';
import { readFileReference } from '../../boxes/attachment.js';
import { type NewBox, newBox, numbered } from '../../boxes/box.js';
import { Ledger } from '../../boxes/ledger.js';
import { digestOfFile, restoreFile } from '../../domain/files.js';
import { pagesOf } from '../../store/pages.js';
import type { Description, Identity, Page, Store, TimedBox } from '../../store/store.js';
import { inboxOf, requireStillThere, snapshotOf } from './snapshot.js';

/** The type of a box that stands in for one that is damaged, or that depends on one. */
const DAMAGED = 'Damaged Box';
/** After a page has failed, this many boxes are read one by one. */
const SINGLE_READS = 100;
const INSPECTED_PER_PAGE = 500;

/**
 * A conversation's history and then its inbox, with their pictures, as a valid history whatever is damaged. `onDamage` is
 * told of each box that had to be replaced.
 */
export async function* wholeHistory(
  store: Store,
  snapshot: Description,
  onDamage: (boxId: number) => void,
): AsyncGenerator<TimedBox> {
  const { session, createdAt } = snapshot;
  const ledger = new Ledger(session);
  let boxId = 0;
  let time = { from: createdAt, to: createdAt };
  for await (const stored of storedBoxes(store, snapshot)) {
    boxId += 1;
    time = stored?.time ?? time;
    const restored = stored && (await withWholePicture(store, snapshot, stored.box));
    // `numbered` fixes the order of the fields, so that the same box always gives the same bytes.
    let box = restored && numbered(boxId, restored);
    if (!box || ledger.add(box) !== undefined) {
      await requireStillThere(store, snapshot);
      box = numbered(boxId, standInFor(stored?.box));
      ledger.add(box);
      onDamage(boxId);
    }
    yield { box, time };
  }
  await requireStillThere(store, snapshot);
}

/** Gives `undefined` for a box that is missing or cannot be read. */
async function* storedBoxes(store: Store, snapshot: Description): AsyncGenerator<TimedBox | undefined> {
  const { boxCount } = snapshot;
  for (let at = 0; at < boxCount; ) {
    try {
      for await (const page of pagesOf(store, snapshot, at, boxCount)) {
        yield* page;
        at += page.length;
      }
    } catch (error) {
      ignoreDamage(error);
    }
    for (const end = Math.min(boxCount, at + SINGLE_READS); at < end; at += 1) {
      const [next] = (await store.read(snapshot, at, 1).catch(ignoreDamage)) ?? [];
      yield next?.box.id === at + 1 ? next : undefined;
    }
  }
  yield* inboxOf(snapshot);
}

async function withWholePicture(store: Store, of: Identity, box: NewBox): Promise<NewBox | undefined> {
  const restored = await restoreFile(box, async (digest) => {
    const picture = await store.readFile(of, digest).catch(ignoreDamage);
    return picture !== undefined && digestOfFile(picture) === digest ? picture : undefined;
  });
  return readFileReference(restored) ? undefined : restored;
}

function standInFor(box: NewBox | undefined): NewBox {
  const lost = 'This box was lost to damage in the store.';
  return newBox(DAMAGED, box ? `Only the text of this ${box.type} is left:\n${box.contents}` : lost);
}

function ignoreDamage(error: unknown): undefined {
  if (!hasCode(error, 'store_damaged')) throw error;
}

export interface Inspection {
  conversations: number;
  stalled: number;
  /** The IDs of the damaged conversations. */
  readonly damaged: string[];
}

/** Reads every conversation in full, and changes nothing. Rejects with `store_damaged` if the database itself is damaged. */
export async function inspect(store: Store): Promise<Inspection> {
  await store.checkFile?.();
  const found: Inspection = { conversations: 0, stalled: 0, damaged: [] };
  let after: Page['after'];
  do {
    const page = await store.list({ limit: INSPECTED_PER_PAGE, after });
    for (const listed of page) {
      found.conversations += 1;
      if (await isDamaged(store, listed)) found.damaged.push(listed.id);
      else if (listed.stall) found.stalled += 1;
    }
    after = page.at(-1);
  } while (after);
  return found;
}

async function isDamaged(store: Store, identity: Identity): Promise<boolean> {
  try {
    const snapshot = await snapshotOf(store, identity);
    let damaged = snapshot.damage !== undefined;
    const onDamage = () => {
      damaged = true;
    };
    for await (const _box of wholeHistory(store, snapshot, onDamage)) if (damaged) break;
    return damaged;
  } catch (error) {
    if (hasCode(error, 'not_found')) return false;
    throw error;
  }
}
