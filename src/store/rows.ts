import { z } from 'zod';
import { MeanwhileError, messageOf } from '../base/errors.js';
import { type NewBox, newBox } from '../boxes/box.js';
import type { InboxEntry } from '../state/values.js';
import { parseStored } from './damage.js';
import type { TimedBox } from './store.js';

type Fields = [type: string, contents: string, hiddenType: string, hiddenContents: string];
const FieldsShape = z.tuple([z.string(), z.string(), z.string(), z.string()]);

/** SQLite's codes for a damaged file, and PostgreSQL's for a damaged table or index. */
const DAMAGE_CODES = /^(?:SQLITE_CORRUPT|SQLITE_NOTADB|XX00[12])/;

/** JSON escapes NUL and lone surrogates, which database drivers refuse or replace. */
export function boxToJson({ type, contents, hiddenType, hiddenContents }: NewBox): string {
  return JSON.stringify([type, contents, hiddenType, hiddenContents] satisfies Fields);
}

export type BoxRow = [id: number, json: string, from: number, to: number];

export function timedBoxOf([id, json, from, to]: BoxRow): TimedBox {
  const [type, contents, hiddenType, hiddenContents] = parseStored<Fields>(`box ${id}`, FieldsShape, json);
  return { box: Object.freeze({ id, type, contents, hiddenType, hiddenContents }), time: { from, to } };
}

export function inboxEntryOf([json, at]: [json: string, at: number]): InboxEntry {
  return { box: newBox(...parseStored<Fields>('a queued box', FieldsShape, json)), at };
}

export function isDamage(driverError: unknown): boolean {
  return driverError instanceof Error && 'code' in driverError && DAMAGE_CODES.test(String(driverError.code));
}

export function damagedStore(where: string, problem: string, cause?: unknown): MeanwhileError {
  const advice = 'Restore a backup, or run `meanwhile export` on each conversation to save what is whole.';
  return new MeanwhileError('store_damaged', `The store at ${where} is damaged: ${problem}. ${advice}`, { cause });
}

/** Gives a driver's error our code, and says where it happened. */
export function storeError(where: string, cause: unknown): MeanwhileError {
  if (cause instanceof MeanwhileError) return cause;
  if (isDamage(cause)) return damagedStore(where, messageOf(cause), cause);
  const advice = 'Check that it can be reached and written, and has free space.';
  return new MeanwhileError('store_failed', `The store at ${where} failed: ${messageOf(cause)}. ${advice}`, { cause });
}
