// What the user has written and the server does not have yet. It is read from memory, saved in IndexedDB so that it
// outlives the tab, and told to the page's other tabs.
import { createStore, entries, promisifyRequest } from 'idb-keyval';
import { useLayoutEffect, useReducer } from 'preact/hooks';

/** A new value for one row of a table. `undefined` removes the row. */
type Change = readonly [key: [table: string, id: string], value: unknown];

// One origin can serve several pages, each under its own path.
const NAME = `meanwhile${location.pathname}`;
const store = createStore(NAME, 'kept');
const otherTabs = new BroadcastChannel(NAME);
const tables = new Map<string, Map<string, unknown>>();
const changed = new EventTarget();
/** The rows whose last change the browser refused to save. */
const unsaved = new Set<string>();
const saving = new Set<Promise<void>>();

export class Table<T> {
  readonly #name: string;
  readonly #rows = new Map<string, T>();

  constructor(name: string) {
    this.#name = name;
    tables.set(name, this.#rows);
  }

  get rows(): ReadonlyMap<string, T> {
    return this.#rows;
  }

  /** Has no effect until it is given to `keep`. */
  change(id: string, value: T | undefined): Change {
    return [[this.#name, id], value];
  }

  /** The rows, for a component that is to render again when they change. */
  useRows(): ReadonlyMap<string, T> {
    useChanges(this.#name);
    return this.#rows;
  }
}

/** Reads what earlier visits left. Call it once, before the first render. */
export async function loadKept(): Promise<void> {
  const loading = entries<Change[0]>(store).then(apply, () => undefined);
  otherTabs.onmessage = ({ data }: MessageEvent<Change[]>) => loading.then(() => apply(data));
  addEventListener('beforeunload', (event) => saving.size + unsaved.size > 0 && event.preventDefault());
  await loading;
}

/** Makes the changes at once, and saves all of them or none. */
export function keep(...changes: Change[]): void {
  apply(changes);
  otherTabs.postMessage(changes);
  const saved = save(changes).finally(() => saving.delete(saved));
  saving.add(saved);
}

/** Resolves when every change so far is saved, or cannot be. */
export async function allSaved(): Promise<void> {
  await Promise.all(saving);
}

/** Whether a reload would lose something, because the browser's storage is full or switched off. */
export function useUnsaved(): boolean {
  useChanges('unsaved');
  return unsaved.size > 0;
}

function apply(changes: readonly Change[]): void {
  for (const [[table, id], value] of changes) {
    if (value === undefined) tables.get(table)?.delete(id);
    else tables.get(table)?.set(id, value);
    changed.dispatchEvent(new Event(table));
  }
}

async function save(changes: readonly Change[]): Promise<void> {
  let failed = false;
  try {
    await store('readwrite', (rows) => {
      for (const [key, value] of changes) {
        if (value === undefined) rows.delete(key);
        else rows.put(value, key);
      }
      // The browser then finishes the write even if the tab closes.
      rows.transaction.commit();
      return promisifyRequest(rows.transaction);
    });
  } catch {
    failed = true;
  }
  const before = unsaved.size;
  for (const [key, value] of changes) {
    if (failed && value !== undefined) unsaved.add(key.join('/'));
    else unsaved.delete(key.join('/'));
  }
  if (unsaved.size !== before) changed.dispatchEvent(new Event('unsaved'));
}

function useChanges(type: string): void {
  const [, render] = useReducer<number, Event>((count) => count + 1, 0);
  useLayoutEffect(() => {
    changed.addEventListener(type, render);
    return () => changed.removeEventListener(type, render);
  }, [type]);
}
