import { isMessageKey } from '../../domain/keys.js';
import type { Description, Store } from '../../store/store.js';
import { FULL_FORMAT, FULL_VERSION, type Header } from './format.js';
import { snapshotOf } from './history.js';
import { wholeHistory } from './salvage.js';

const SNAPSHOT_TRIES = 5;

/**
 * A conversation as JSON Lines, each with its newline. It holds one picture in memory at a time. `onDamage` is called if
 * anything had to be left out.
 */
export async function* exportOf(
  store: Store,
  { id }: Description,
  { full = false, onDamage = () => {} }: { readonly full?: boolean; onDamage?(): void } = {},
): AsyncGenerator<string, void> {
  const line = (value: object) => `${JSON.stringify(value)}\n`;
  const { description, keys } = full
    ? await describeWithKeys(store, id)
    : { description: await snapshotOf(store, id), keys: [] };
  let whole = description.damage === undefined;
  let boxes = 0;
  if (full) yield line(headerOf(description));
  const history = wholeHistory(store, description, () => {
    whole = false;
  });
  for await (const timed of history) {
    yield line(full ? timed : timed.box);
    boxes += 1;
  }
  for (const [key, value] of keys) yield line({ key, value });
  if (full) yield line({ end: { boxes, keys: keys.length } });
  if (!whole) onDamage();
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
