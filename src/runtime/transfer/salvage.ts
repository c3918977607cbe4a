import { hasCode } from '../../base/errors.js';
import { readAttachment } from '../../boxes/attachment.js';
import { type NewBox, newBox, numbered } from '../../boxes/box.js';
import { parseCallId } from '../../boxes/call-id.js';
import { Ledger } from '../../boxes/ledger.js';
import { DAMAGED_IN_SCRIPT_V1, isInsideScript } from '../../boxes/script-boxes.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { restoreFile } from '../../domain/files.js';
import { DamageError, type OnDamage } from '../../store/damage.js';
import { pagesOf } from '../../store/pages.js';
import type { Description, Identity, Store, TimedBox } from '../../store/store.js';
import { inboxOf, requireStillThere, snapshotOf } from './snapshot.js';

/** The type of a box that stands in for one that is damaged, or that depends on one. */
const DAMAGED = 'Damaged Box';
/** After a page has failed, this many boxes are read one by one. */
const SINGLE_READS = 100;
/** The greatest ID that both stores can give a box. */
const LAST_BOX_ID = 2 ** 31 - 1;

/** For a `catch`: passes damage to `onDamage`, and throws any other error. */
export function reportTo(onDamage: OnDamage): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, 'store_damaged')) throw error;
    onDamage(error instanceof DamageError ? error.problem : error.message);
    return undefined;
  };
}

const ignoreDamage = reportTo(() => {});

/** A snapshot whose count of boxes can be trusted, although the stored count may be what is damaged. */
export async function salvageableSnapshot(store: Store, identity: Identity, onDamage: OnDamage): Promise<Description> {
  const snapshot = await snapshotOf(store, identity);
  if (!snapshot.damage) return snapshot;
  onDamage(snapshot.damage.problem);
  let [low, high] = [0, LAST_BOX_ID];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const next = await store.read(snapshot, middle, 1).catch(ignoreDamage);
    if (next?.length === 0) high = middle;
    else low = middle + 1;
  }
  // Every read has failed, as it does on a damaged page of the file.
  return low === LAST_BOX_ID ? snapshot : { ...snapshot, boxCount: low };
}

/** A conversation's history and then its inbox, with their files, as a valid history whatever is damaged. */
export async function* wholeHistory(store: Store, snapshot: Description, onDamage: OnDamage): AsyncGenerator<TimedBox> {
  const { session, createdAt, damage, boxCount, calls } = snapshot;
  const ledger = new Ledger(session);
  let trustsSession = !damage;
  let boxId = 0;
  let time = { from: createdAt, to: createdAt };
  /** The calls that are open in stored history, and so must each have a record or a result in the inbox. */
  let unrecorded: string[] = [];
  for await (const stored of storedBoxes(store, snapshot)) {
    boxId += 1;
    time = stored?.time ?? time;
    const restored = stored && (await withWholeFile(store, snapshot, stored.box));
    const itsSession = !trustsSession && restored && sessionOf(restored);
    if (itsSession) ledger.useSession(itsSession);
    trustsSession ||= Boolean(itsSession);
    // `numbered` fixes the order of the fields, so that the same box always gives the same bytes.
    let box = restored && numbered(boxId, restored);
    if (!box || ledger.add(box) !== undefined) {
      await requireStillThere(store, snapshot);
      const problem = box ? 'is not valid' : stored ? 'has lost its file' : 'is missing or not as it was written';
      box = numbered(boxId, standInFor(stored?.box));
      ledger.add(box);
      onDamage(`box ${boxId} ${problem}`);
    }
    if (boxId === boxCount) unrecorded = ledger.openCalls();
    yield { box, time };
  }
  await requireStillThere(store, snapshot);
  const recorded = new Set(calls.map(({ callId }) => callId));
  const lost = unrecorded.find((callId) => ledger.isOpen(callId) && !recorded.has(callId));
  if (lost) onDamage(`the record of the call ${lost} is missing`);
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

async function withWholeFile(store: Store, of: Identity, box: NewBox): Promise<NewBox | undefined> {
  let isLost = false;
  const restored = await restoreFile(box, async (digest) => {
    const file = await store.readFile(of, digest).catch(ignoreDamage);
    isLost = file === undefined;
    return file;
  });
  return isLost ? undefined : restored;
}

function sessionOf(box: NewBox): string | undefined {
  return parseCallId((readToolBox(box) ?? readAttachment(box))?.callId ?? '')?.session;
}

/** What was only between a script and its calls stays hidden from the model. */
function standInFor(box: NewBox | undefined): NewBox {
  if (!box) return newBox(DAMAGED, 'This box was lost to damage in the store.');
  const text = `Only the text of this ${box.type} is left:\n${box.contents}`;
  return newBox(DAMAGED, text, isInsideScript(box) ? DAMAGED_IN_SCRIPT_V1 : '');
}
