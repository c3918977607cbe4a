// What both stores write in a row, with its checksum, and how they read it back. `id` names the conversation in an error.
import { type NewBox, newBox } from '../boxes/box.js';
import type { ExchangeEnd } from '../domain/control.js';
import type { InboxEntry } from '../state/values.js';
import { checksumOfText, seal, sealOf, seedOfNumbers, unseal } from './checksum.js';
import { changed, damaged, type OnDamage, verified } from './damage.js';
import type { TimedBox } from './store.js';

export type BoxFields = [type: string, contents: string, hiddenType: string, hiddenContents: string];
export type BoxRow = [id: number, box: string, from: number, to: number];
export type InboxRow = [box: string, at: number];
export type KeyRow = [key: string, value: string];
export type ExchangeRow = [through: number, stopped: boolean, checksum: number];

/** The columns of a conversation that no commit changes. */
export interface OriginRow {
  readonly id: string;
  readonly session: string;
  readonly agent: string;
  readonly parent: string | null;
  readonly root_agent: string | null;
  readonly forked_from: string | null;
  readonly created_at: number;
}

/** JSON escapes NUL and lone surrogates, which database drivers refuse or replace. */
export function boxToJson({ type, contents, hiddenType, hiddenContents }: NewBox): string {
  return JSON.stringify([type, contents, hiddenType, hiddenContents] satisfies BoxFields);
}

export function sealBox({ box, time }: TimedBox): string {
  return seal(boxToJson(box), seedOfNumbers(box.id, time.from, time.to));
}

export function timedBoxOf(id: string, [boxId, stored, from, to]: BoxRow): TimedBox {
  const json = unseal(stored, seedOfNumbers(boxId, from, to));
  if (json === undefined) throw damaged(changed(`box ${boxId}`), id);
  const [type, contents, hiddenType, hiddenContents] = JSON.parse(json) as BoxFields;
  return { box: Object.freeze({ id: boxId, type, contents, hiddenType, hiddenContents }), time: { from, to } };
}

export function sealInboxEntry({ box, at }: InboxEntry): string {
  return seal(boxToJson(box), seedOfNumbers(at));
}

export function inboxEntryOf(id: string, [stored, at]: InboxRow): InboxEntry {
  return { box: newBox(...(JSON.parse(verified(id, 'a queued box', stored, seedOfNumbers(at))) as BoxFields)), at };
}

/** The count of boxes is in the checksum, as a smaller one would silently cut history short. */
export function sealRecord(record: string, boxCount: number): string {
  return seal(record, seedOfNumbers(boxCount));
}

export function sealFile(digest: string, json: Buffer): Buffer {
  return Buffer.concat([Buffer.from(sealOf(json, checksumOfText(digest))), json]);
}

export function fileOf(id: string, digest: string, stored: string): string {
  return JSON.parse(verified(id, 'a picture or a long result', stored, checksumOfText(digest))) as string;
}

export function sealKey(key: string, value: string): string {
  return seal(value, checksumOfText(key));
}

export function keyValueOf(id: string, [key, stored]: KeyRow): string {
  return verified(id, 'a key', stored, checksumOfText(key));
}

export function keysOf(id: string, rows: readonly KeyRow[], onDamage?: OnDamage): Map<string, string> {
  const keys = new Map<string, string>();
  for (const [key, stored] of rows) {
    const value = unseal(stored, checksumOfText(key));
    if (value === undefined) report(id, 'a key', onDamage);
    else keys.set(key, value);
  }
  return keys;
}

export function checksumOfExchange({ through, stopped }: ExchangeEnd): number {
  return seedOfNumbers(through, Number(stopped)) | 0;
}

export function exchangesOf(id: string, rows: readonly ExchangeRow[], onDamage?: OnDamage): ExchangeEnd[] {
  return rows.flatMap(([through, stopped, checksum]) => {
    if (checksumOfExchange({ through, stopped }) === checksum) return { through, stopped };
    report(id, 'the end of an exchange', onDamage);
    return [];
  });
}

/** It fits a signed 32-bit column. */
export function checksumOfOrigin({
  id,
  session,
  agent,
  parent,
  root_agent,
  forked_from,
  created_at,
}: OriginRow): number {
  return checksumOfText(`${id}\n${session}\n${agent}\n${parent}\n${root_agent}\n${forked_from}\n${created_at}`) | 0;
}

function report(id: string, what: string, onDamage: OnDamage | undefined): void {
  if (!onDamage) throw damaged(changed(what), id);
  onDamage(changed(what));
}
