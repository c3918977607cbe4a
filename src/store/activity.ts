// The contract of the activity feed, and what both stores share of it. An item has a position, which is a number that
// is never used again. An item that a read can see has a higher position than every item that an earlier read saw.
import { randomBytes } from 'node:crypto';
import { MeanwhileError } from '../base/errors.js';
import { lineageOf } from '../base/incarnation.js';
import type { ActivityRecord } from '../domain/activity.js';
import type { ActivityType } from '../interface/activity.js';
import { checksumOfText, seal, unseal } from './checksum.js';
import { tagsOfContext } from './search.js';

export interface ActivityQuery {
  readonly after: number;
  /** The tags of the context to match, from `tagsOfContext`. */
  readonly tags: readonly string[];
  readonly types: readonly ActivityType[];
  /** How many items to look at, at most. */
  readonly limit: number;
}

export interface PlacedItem {
  readonly position: number;
  /** Absent if it is damaged. */
  readonly item: ActivityRecord | undefined;
}

/** A part of the feed, as of one moment. */
export interface ActivityRead {
  /** Tells this feed from that of any other store. It changes, and keeps its lineage, when a backup is restored. */
  readonly feedId: string;
  /** The highest position so far. */
  readonly last: number;
  /** No item that matches the query and is past this position has been pruned. */
  readonly pruned: number;
  /** In order: every match up to `through`, and possibly items that have only some of the tags. */
  readonly items: readonly PlacedItem[];
  readonly through: number;
}

/** The stored place of a named reader. */
export interface ReaderPlace {
  readonly position: number;
  /** The subjects whose items have been delivered only up to an earlier position. */
  readonly behind: readonly (readonly [subject: string, position: number])[];
}

/** A reader's place when it was claimed, and the right to move it. */
export interface Bookmark extends ReaderPlace {
  /** Durable once it resolves. Returns false, having written nothing, if the name has passed to another process. */
  move(position: number, behind: ReaderPlace['behind']): Promise<boolean>;
  release(): Promise<void>;
}

/** Items are written with their causes, such as a `Change`, and are deleted with their conversations. */
export interface ActivityStore {
  /** Returns `undefined` if the store has yet to be made. */
  read(query: ActivityQuery): Promise<ActivityRead | undefined>;
  /** Adds an item whose cause has no write of its own, unless its conversation has been deleted. */
  add(item: ActivityRecord): Promise<void>;
  /** The conversation's last item of this type, unless it has none or that is damaged. */
  latestOf(conversationId: string, type: ActivityType): Promise<ActivityRecord | undefined>;
  /** Drops a bounded batch of the oldest items, as far as they are from before this time. Returns whether to go on. */
  prune(before: number): Promise<boolean>;
  /** Calls `listener` soon after any process has added an item. A call may be lost, or needless. */
  watch(listener: () => void): () => void;
  /** Returns `undefined` while another live process has the name. A new name starts at the position `first`. */
  claim(name: string, first: number): Promise<Bookmark | undefined>;
}

/** The tag that every item counts as having. */
export const EVERY_ITEM = '';
/** A read stops before the item that would take it past this, unless that is the first. */
export const READ_BYTES = 4_000_000;
export const PRUNE_BATCH = 500;

/** The columns of an item's row. */
export function activityRow(item: ActivityRecord) {
  const { type, at, conversationId = null, context } = item;
  return { type, at, conversationId, tags: [...tagsOfContext(context), type], item: seal(JSON.stringify(item)) };
}

/** Gives nothing for an item that is damaged. */
export function itemOf(stored: string): ActivityRecord | undefined {
  const json = unseal(stored);
  return json === undefined ? undefined : (JSON.parse(json) as ActivityRecord);
}

/** `stored` is null past `READ_BYTES`. */
export type ItemRow = readonly [position: number, stored: string | null];
/** The highest position of the pruned items that had this tag and this type. */
export type PrunedRow = readonly [tag: string, type: string, through: number];

export function activityReadOf(
  query: ActivityQuery,
  found: { feedId: string; last: number; through: number; rows: readonly ItemRow[]; marks: readonly PrunedRow[] },
): ActivityRead {
  const { feedId, last, rows, marks } = found;
  const items = rows.flatMap(([position, stored]) => (stored === null ? [] : { position, item: itemOf(stored) }));
  // A match has all the tags, so it left its mark on each of them.
  const markOf = (tag: string, type: string) => marks.find((mark) => mark[0] === tag && mark[1] === type)?.[2] ?? 0;
  const prunedOf = (type: string) => Math.min(...tagsToRead(query).map((tag) => markOf(tag, type)));
  const cutAt = rows[items.length]?.[0];
  const through = cutAt === undefined ? found.through : cutAt - 1;
  return { feedId, last, items, through, pruned: Math.max(0, ...query.types.map(prunedOf)) };
}

/** An item's type is one of its tags, so a read of a rare type does not look at the others. */
export function tagsToRead({ tags, types }: ActivityQuery): readonly string[] {
  if (types.length === 1) return [...tags, ...types];
  return tags.length > 0 ? tags : [EVERY_ITEM];
}

/** The ID of a new feed, or of the one that a restore makes of `earlier`. */
export function newFeedId(earlier?: string): string {
  const random = randomBytes(6).toString('hex');
  return earlier === undefined ? random : `${lineageOf(earlier)}.${random}`;
}

export function sealBookmark(name: string, position: number, behind: ReaderPlace['behind'] = []): string {
  return seal(JSON.stringify({ position, behind }), checksumOfText(name));
}

export function bookmarkOf(name: string, stored: string): ReaderPlace {
  const place = unseal(stored, checksumOfText(name));
  if (place !== undefined) return JSON.parse(place) as ReaderPlace;
  const problem = `The stored place of the subscription ${JSON.stringify(name)} is not as it was written.`;
  throw new MeanwhileError('store_damaged', `${problem} Use another name, which starts at the oldest item.`);
}
