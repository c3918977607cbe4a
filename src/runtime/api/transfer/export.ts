import { numbered } from '../../../boxes/box.js';
import { restoreFile } from '../../../store/files.js';
import { isMessageKey } from '../../../store/keys.js';
import type { Description, Store, TimedBox } from '../../../store/store.js';
import { FULL_FORMAT, FULL_VERSION, type Header } from './format.js';
import { historyOf, readPicture, snapshotOf } from './history.js';

const SNAPSHOT_TRIES = 5;

/** A conversation as JSON Lines, each with its newline. It holds one picture in memory at a time. */
export async function* exportOf(
  store: Store,
  description: Description,
  { full = false }: { readonly full?: boolean } = {},
): AsyncGenerator<string, void> {
  const values = full ? fullExport(store, description.id) : plainExport(store, description.id);
  for await (const value of values) yield `${JSON.stringify(value)}\n`;
}

async function* plainExport(store: Store, id: string): AsyncGenerator<object> {
  for await (const { box } of withPictures(store, await snapshotOf(store, id))) yield box;
}

async function* fullExport(store: Store, id: string): AsyncGenerator<object> {
  const { description, keys } = await describeWithKeys(store, id);
  yield headerOf(description);
  let boxes = 0;
  for await (const timed of withPictures(store, description)) {
    yield timed;
    boxes += 1;
  }
  for (const [key, value] of keys) yield { key, value };
  yield { end: { boxes, keys: keys.length } };
}

async function* withPictures(store: Store, description: Description): AsyncGenerator<TimedBox> {
  for await (const { box, time } of historyOf(store, description)) {
    const restored = await restoreFile(box, (digest) => readPicture(store, description.id, digest));
    // `numbered` fixes the order of the fields, so that the same box always gives the same bytes.
    yield { box: numbered(box.id, restored), time };
  }
}

function headerOf({ agent, createdAt, forkedFrom, control }: Description): Header {
  const { settings, usage, usageByModel, utcOffsets, imported } = control;
  const format = { format: FULL_FORMAT, version: FULL_VERSION } as const;
  return { ...format, agent, createdAt, forkedFrom, settings, usage, usageByModel, utcOffsets, imported };
}

/**
 * A description, and the message keys as of the same moment. Keys are only ever added, so the two agree if there are as
 * many keys after the description as before it. If keyed messages keep coming, the earlier keys are used: a message
 * without its key can at worst be sent twice, whereas a key without its message makes the copy refuse that message.
 */
async function describeWithKeys(store: Store, id: string) {
  const readKeys = async () => [...(await store.readKeys(id))].filter(([key]) => isMessageKey(key));
  let keys = await readKeys();
  for (let tries = 1; ; tries += 1) {
    const description = await snapshotOf(store, id);
    const later = await readKeys();
    if (later.length === keys.length || tries === SNAPSHOT_TRIES) {
      return { description, keys: keys.sort(([a], [b]) => (a < b ? -1 : 1)) };
    }
    keys = later;
  }
}
