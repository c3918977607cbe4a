import { type InstructionsEntry, instructionsKey, readInstructionsEntry } from '../domain/given-instructions.js';
import type { GivenInstructions } from '../interface/instructions.js';
import { damaged } from './damage.js';
import { type Description, type Identity, notFound, type Store } from './store.js';

/** The instructions that the model had when box `at` was stored, if it had any by then. It reads only a few entries. */
export async function instructionsAt(
  store: Store,
  of: Description,
  at: number,
): Promise<GivenInstructions | undefined> {
  if (of.damage) throw of.damage;
  let found: InstructionsEntry | undefined;
  let next: InstructionsEntry | undefined;
  for (let low = 1, high = of.control.instructions?.count ?? 0; low <= high; ) {
    const middle = Math.ceil((low + high) / 2);
    const entry = await readEntry(store, of, middle);
    if (entry.fromBox <= at) [found, low] = [entry, middle + 1];
    else [next, high] = [entry, middle - 1];
  }
  if (!found) return undefined;
  const text = await required(store, of, store.readFile(of, found.digest));
  return { text, fromBox: found.fromBox, ...(next && { throughBox: next.fromBox - 1 }) };
}

/** One version, by its number. */
export async function readInstructions(store: Store, of: Identity, version: number): Promise<GivenInstructions> {
  const { fromBox, digest } = await readEntry(store, of, version);
  return { fromBox, text: await required(store, of, store.readFile(of, digest)) };
}

async function readEntry(store: Store, of: Identity, version: number): Promise<InstructionsEntry> {
  return readInstructionsEntry(await required(store, of, store.readKey(of, instructionsKey(version))));
}

async function required(store: Store, of: Identity, reading: Promise<string | undefined>): Promise<string> {
  const value = await reading;
  if (value !== undefined) return value;
  throw (await store.exists(of)) ? damaged('a version of its instructions is missing', of.id) : notFound(of.id);
}
