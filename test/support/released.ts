// The stores in test/fixtures, which the releases of these formats wrote when fixtures/make.js ran them. Every later
// release must open these very files: add a folder for a new format, and never make an old one again.
import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect } from 'vitest';
import { open } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { scriptedModel } from '../../src/testing/index.js';

export const RELEASED_FORMATS = [1, 2, 3];
/** Those that have to be migrated. */
export const EARLIER_FORMATS = RELEASED_FORMATS.slice(0, -1);

const read = (format, name) =>
  gunzipSync(readFileSync(new URL(`../fixtures/format-${format}/${name}.gz`, import.meta.url)));

/**
 * What the release said of its store: `conversations` by ID, each with `info`, `history` and `exports`; what the tools of
 * each conversation were `given`; and the `answers` to its keyed asks. From format 3 on, it also has `madeAt`, the
 * `activity`, the `schedules`, the `usage`, and the items that a subscription had `delivered`.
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

/** For the enclosing suite, it is two hours after the fixture was made, so that none of its 30-day deadlines ever passes. */
export function useTimeOf({ madeAt }) {
  const { now } = Date;
  beforeAll(() => {
    const shift = madeAt === undefined ? 0 : madeAt + 2 * 3_600_000 - now();
    Date.now = () => now() + shift;
  });
  afterAll(() => {
    Date.now = now;
  });
}

/**
 * A place and a runtime that the tests of the enclosing suite share, because each start of Codex costs more than a test does.
 * The first test that asks makes it. `format` is the fixture to fill it with, if any, and `options` gives those of `open`.
 */
export function sharedPlace(storeAt, { script, format, options }) {
  const make = async () => {
    const model = await scriptedModel(script);
    const place = await storeAt(model);
    if (format) await restore(place, format);
    const where = place.url ? { store: postgres(place.url) } : { data: model.data };
    const runtime = await open({ ...where, codex: model.codex, limits: { retryMs: 1 }, ...(await options()) });
    return { ...place, model, runtime };
  };
  let made: ReturnType<typeof make> | undefined;
  afterAll(async () => {
    const { runtime, model } = (await made) ?? {};
    await runtime?.close({ drainMs: 0 });
    await model?.close();
  });
  /** `requests` gives those that the model has had since this call. */
  return async () => {
    made ??= make();
    const place = await made;
    const earlier = place.model.requests.length;
    return { ...place, requests: () => place.model.requests.slice(earlier) };
  };
}
