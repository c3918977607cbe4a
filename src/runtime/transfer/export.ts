import type { ExchangeEnd } from '../../domain/control.js';
import { isUsersKey, positionKey, readKeyedMessage } from '../../domain/keys.js';
import type { Description, Identity, Store } from '../../store/store.js';
import { FULL_FORMAT, FULL_VERSION, type Header } from './format.js';
import { wholeHistory } from './salvage.js';
import { snapshotOf } from './snapshot.js';

const SNAPSHOT_TRIES = 5;
const EXCHANGES_PER_READ = 1000;

/**
 * A conversation as JSON Lines, each with its newline. It holds one picture in memory at a time. `onDamage` is called if
 * anything had to be left out.
 */
export async function* exportOf(
  store: Store,
  identity: Identity,
  { full = false, onDamage = () => {} }: { readonly full?: boolean; onDamage?(): void } = {},
): AsyncGenerator<string, void> {
  const line = (value: object) => `${JSON.stringify(value)}\n`;
  const { description, keys } = full
    ? await describeWithKeys(store, identity)
    : { description: await snapshotOf(store, identity), keys: [] };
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
  let exchanges = 0;
  for await (const exchange of full ? exchangesOf(store, description) : []) {
    yield line({ exchange });
    exchanges += 1;
  }
  for (const key of keys) yield line(key);
  if (full) yield line({ end: { boxes, exchanges, keys: keys.length } });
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
async function describeWithKeys(store: Store, identity: Identity) {
  let keys = await keysOf(store, identity);
  for (let tries = 1; ; tries += 1) {
    const description = await snapshotOf(store, identity);
    const later = await keysOf(store, identity);
    if (later.length === keys.length || tries === SNAPSHOT_TRIES) {
      return { description, keys: keys.sort((a, b) => (a.key < b.key ? -1 : 1)) };
    }
    keys = later;
  }
}

async function keysOf(store: Store, identity: Identity) {
  const table = await store.readKeys(identity);
  return [...table]
    .filter(([key]) => isUsersKey(key))
    .map(([key, value]) => ({ key, ...readKeyedMessage(value), after: Number(table.get(positionKey(key)) ?? 0) }));
}

async function* exchangesOf(store: Store, description: Description): AsyncGenerator<ExchangeEnd> {
  const last = description.control.lastExchange?.through ?? 0;
  for (let after = 0; after < last; ) {
    const page = await store.readExchanges(description, after + 1, EXCHANGES_PER_READ);
    yield* page.filter(({ through }) => through <= last);
    after = page.at(-1)?.through ?? last;
  }
}
