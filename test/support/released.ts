// The stores in test/fixtures, which the releases of these formats wrote when fixtures/make.js ran them. Every later
// release must open these very files: add a folder for a new format, and never make an old one again.
import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect } from 'vitest';

export const RELEASED_FORMATS = [1, 2];

const read = (format, name) =>
  gunzipSync(readFileSync(new URL(`../fixtures/format-${format}/${name}.gz`, import.meta.url)));

/**
 * What the release said of its store: `conversations` by ID, each with `info`, `history` and `exports`; what the tools of
 * each conversation were `given`; and the `answers` to its keyed asks.
 */
export function notesOf(format, store) {
  return JSON.parse(read(format, `${store}.json`).toString());
}

/** Fills the empty store of a place. `suffix` chooses one of the smaller fixtures. */
export async function restore(place, format, suffix = '') {
  if (place.url) await place.sql(read(format, `postgres${suffix}.sql`).toString());
  else writeFileSync(place.file, read(format, `sqlite${suffix}.db`));
}

/** Every conversation is there, in order, with its boxes, times, settings, usage, open calls and queued messages. */
export async function expectWhole(runtime, { conversations }) {
  expect((await runtime.list({ limit: 100 })).map(({ id }) => id)).toEqual(Object.keys(conversations));
  for (const [id, { info, history }] of Object.entries(conversations)) {
    expect(await runtime.describe(id)).toMatchObject({ agent: 'default', context: {}, ...info });
    expect(await runtime.history(id)).toMatchObject(history);
    expect(await runtime.read(id)).toMatchObject(history.map(({ box }) => box));
  }
}
