import type { ExchangeEnd } from '../../domain/control.js';
import { instructionsKey } from '../../domain/given-instructions.js';
import { isUsersKey, positionKey, readKeyedMessage, withdrawnMessageKey } from '../../domain/keys.js';
import type { OnDamage } from '../../store/damage.js';
import { readInstructions } from '../../store/given-instructions.js';
import type { Description, Identity, Store } from '../../store/store.js';
import { Name } from '../arguments.js';
import { FULL_FORMAT, FULL_VERSION, type Header } from './format.js';
import { reportTo, salvageableSnapshot, wholeHistory } from './salvage.js';
import { editsOf, requireStillThere } from './snapshot.js';

const SNAPSHOT_TRIES = 5;
const EXCHANGES_PER_READ = 1000;
/** Stands in for an agent's name that is too damaged to import. */
const LOST_AGENT = 'unknown';

interface ExportOptions {
  readonly full: boolean;
  /** Which children to take. Defaults to all. */
  includes?(child: Description): boolean;
  /** With false, the instructions that the model was given are left out. */
  readonly instructions?: boolean;
  /** Called once for each conversation of which anything had to be left out. */
  onDamage?(id: string): void;
}

/** A conversation as JSON Lines, each with its newline. It holds one picture in memory at a time. */
export async function* exportOf(
  store: Store,
  identity: Identity,
  options: ExportOptions,
): AsyncGenerator<string, void> {
  const line = (value: object) => `${JSON.stringify(value)}\n`;
  let whole = true;
  const onDamage = () => {
    whole = false;
  };
  if (options.full) {
    const { description, keys } = await describeWithKeys(store, identity, onDamage);
    // They are listed after the snapshot is taken, so every child that has answered in it is among them.
    const listed = await store.list({ parent: identity.id, limit: Number.MAX_SAFE_INTEGER }).catch(reportTo(onDamage));
    const children = (listed ?? [])
      .filter((child) => options.includes?.(child) ?? true)
      .map(({ id, incarnation }) => ({ id, incarnation }))
      .reverse();
    const end = { boxes: 0, exchanges: 0, keys: keys.length };
    // Otherwise they could be the children of a later conversation with the same ID.
    if (children.length > 0) await requireStillThere(store, identity);
    yield line(headerOf(description, children));
    for await (const timed of wholeHistory(store, description, onDamage)) {
      yield line(timed);
      end.boxes += 1;
    }
    for await (const exchange of exchangesOf(store, description, onDamage)) {
      yield line({ exchange });
      end.exchanges += 1;
    }
    let versions = 0;
    for await (const instructions of options.instructions === false
      ? []
      : instructionsOf(store, description, onDamage)) {
      yield line({ instructions });
      versions += 1;
    }
    for (const key of keys) yield line(key);
    for (const child of children) yield* exportOf(store, child, options);
    await requireStillThere(store, identity);
    yield line({ end: { ...end, instructions: versions || undefined } });
  } else {
    const snapshot = await salvageableSnapshot(store, identity, onDamage);
    for await (const { box } of wholeHistory(store, snapshot, onDamage)) yield line(box);
  }
  if (!whole) options.onDamage?.(identity.id);
}

/** Reads all that a full export of this one conversation would, for the sake of `onDamage`. */
export async function readThrough(store: Store, identity: Identity, onDamage: OnDamage): Promise<void> {
  const { description } = await describeWithKeys(store, identity, onDamage);
  for await (const _box of wholeHistory(store, description, onDamage));
  for await (const _given of instructionsOf(store, description, onDamage));
  for await (const _end of exchangesOf(store, description, onDamage));
}

function headerOf(description: Description, children: readonly Identity[]): Header {
  const { agent, createdAt, forkedFrom, control } = description;
  const { settings, usage, usageByModel, utcOffsets, imported, hookedBy } = control;
  return {
    ...({ format: FULL_FORMAT, version: FULL_VERSION } as const),
    agent: Name.safeParse(agent).success ? agent : LOST_AGENT,
    ...{ createdAt, forkedFrom, settings, usage, usageByModel, utcOffsets, imported, hookedBy },
    edits: editsOf(description),
    ...(children.length > 0 && { children: children.map(({ id }) => id) }),
  };
}

/**
 * A description, and the message keys as of the same moment. Keys are only ever added, so the two agree if there are as
 * many keys after the description as before it. If keyed messages keep coming, the earlier keys are used: a message
 * without its key can at worst be sent twice, whereas a key without its message makes the copy refuse that message.
 */
async function describeWithKeys(store: Store, identity: Identity, onDamage: OnDamage) {
  let keys = await keysOf(store, identity, onDamage);
  for (let tries = 1; ; tries += 1) {
    const description = await salvageableSnapshot(store, identity, onDamage);
    const later = await keysOf(store, identity, onDamage);
    if (later.length === keys.length || tries === SNAPSHOT_TRIES) {
      return { description, keys: keys.sort((a, b) => (a.key < b.key ? -1 : 1)) };
    }
    keys = later;
  }
}

async function keysOf(store: Store, identity: Identity, onDamage: OnDamage) {
  const table = (await store.readKeys(identity, onDamage).catch(reportTo(onDamage))) ?? new Map<string, string>();
  return [...table]
    .filter(([key]) => isUsersKey(key))
    .map(([key, value]) => ({ key, ...readKeyedMessage(value), after: Number(table.get(positionKey(key)) ?? 0) }))
    .filter(({ messageId }) => !table.has(withdrawnMessageKey(messageId)));
}

async function* instructionsOf(store: Store, description: Description, onDamage: OnDamage) {
  const { damage, boxCount, control } = description;
  // The count may be what is damaged.
  const isThere = async (version: number) =>
    damage
      ? (await store.readKey(description, instructionsKey(version)).catch(reportTo(onDamage))) !== undefined
      : version <= (control.instructions?.count ?? 0);
  for (let version = 1; await isThere(version); version += 1) {
    const given = await readInstructions(store, description, version).catch(reportTo(onDamage));
    if (given && given.fromBox <= boxCount + 1) yield given;
  }
}

async function* exchangesOf(store: Store, description: Description, onDamage: OnDamage): AsyncGenerator<ExchangeEnd> {
  const { damage, boxCount, control } = description;
  const last = damage ? boxCount : (control.lastExchange?.through ?? 0);
  for (let after = 0; after < last; ) {
    const page =
      (await store.readExchanges(description, after + 1, EXCHANGES_PER_READ, onDamage).catch(reportTo(onDamage))) ?? [];
    yield* page.filter(({ through }) => through <= last);
    after = page.at(-1)?.through ?? last;
  }
}
