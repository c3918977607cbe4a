import { MeanwhileError, messageOf } from '../base/errors.js';
import { type NewBox, newBox } from '../boxes/box.js';
import type { InboxEntry, TimedBox } from './store.js';

type Fields = [type: string, contents: string, hiddenType: string, hiddenContents: string];

/** JSON escapes NUL and lone surrogates, which database drivers refuse or replace. */
export function boxToJson({ type, contents, hiddenType, hiddenContents }: NewBox): string {
  return JSON.stringify([type, contents, hiddenType, hiddenContents] satisfies Fields);
}

export type BoxRow = [id: number, json: string, from: number, to: number];

export function timedBoxOf([id, json, from, to]: BoxRow): TimedBox {
  const [type, contents, hiddenType, hiddenContents] = JSON.parse(json) as Fields;
  return { box: Object.freeze({ id, type, contents, hiddenType, hiddenContents }), time: { from, to } };
}

export function inboxEntryOf([json, at]: [json: string, at: number]): InboxEntry {
  return { box: newBox(...(JSON.parse(json) as Fields)), at };
}

/** Gives a driver's error our code, and says where it happened. */
export function storeError(where: string, cause: unknown): MeanwhileError {
  if (cause instanceof MeanwhileError) return cause;
  const advice = 'Check that it can be reached and written, and has free space, then retry.';
  return new MeanwhileError('store_failed', `The store at ${where} failed: ${messageOf(cause)}. ${advice}`, { cause });
}
