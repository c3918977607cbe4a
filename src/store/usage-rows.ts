// The usage ledger as both stores keep it. `usage_entries` has a row for each model response, under the digest of its
// conversation's context. `usage_tags` leads from a field of a context to the digests that have it. Neither refers to a
// conversation, so a delete leaves them alone. All of this is a part of the storage format.

import type { Context } from '../base/context.js';
import { MeanwhileError } from '../base/errors.js';
import { NO_USAGE, sumUsage, type Usage, type UsageReport } from '../view/usage.js';
import { checksumOfText } from './checksum.js';
import { digestOfTags } from './context-digest.js';
import { changed } from './damage.js';
import { tagsOfContext } from './search.js';

/** The tokens of one model response. */
export interface UsageEntry {
  readonly at: number;
  readonly model: string;
  readonly usage: Usage;
  /** Those of the conversation's context at that time. They are digests, so the ledger holds none of its text. */
  readonly tags: readonly string[];
}

export interface UsageQuery {
  /** Each of these fields must have been in the context, with an equal value. */
  readonly context: Context;
  /** `from` is included, and `to` is not. */
  readonly from: number;
  readonly to: number;
}

/** Owners add to it through their commits. */
export interface UsageLedger {
  /** Rejects with `store_damaged` if an entry that it adds up fails its checksum. */
  sum(query: UsageQuery): Promise<UsageReport>;
  /** Gives every entry that is whole to `visit`, a page at a time. Returns false if it has had to leave any out. */
  readAll(visit: (entries: UsageEntry[]) => Promise<void>): Promise<boolean>;
  /** Stores entries that belong to no commit, such as those rescued from another store. */
  add(entries: readonly UsageEntry[]): Promise<void>;
}

/** The columns that hold counts, and the field of a usage that each stands for. */
const COUNTS = {
  input: 'inputTokens',
  cached_input: 'cachedInputTokens',
  output: 'outputTokens',
  reasoning: 'reasoningTokens',
  cache_write_input: 'cacheWriteInputTokens',
} as const;

type Counts = Record<keyof typeof COUNTS, number>;

export const COUNT_COLUMNS = Object.keys(COUNTS) as (keyof Counts)[];

export interface UsageRow extends Counts {
  readonly context: string;
  readonly at: number;
  /** As JSON, which escapes what a driver would refuse. */
  readonly model: string;
  readonly checksum: number;
}

/** The sums of the rows of one context and model. Those of `at` and `checksum` are remainders. */
export interface UsageGroup extends UsageRow {
  readonly entries: number;
}

export const ENTRIES_PER_PAGE = 5000;

/** Every context has this tag, so a query with no fields takes the same path as any other. */
const EVERY_CONTEXT = 'all';
/** PostgreSQL refuses a large row in an index. No real model has a name this long. */
const MODEL_CHARS = 255;

// A row's checksum is a weighted sum of its values, modulo a prime. So the checksums of many rows add up to the checksum
// of their sums, and a database can add up a million rows without handing each over to be checked.
const PRIME = 2_147_483_647;
const WEIGHT = 48_271;

/** Selects a `UsageGroup` from the entries `e`, grouped by their context and model. */
export const GROUP = [
  'e.context, e.model',
  ...Object.entries({
    entries: 'count(*)',
    at: `sum(at % ${PRIME}) % ${PRIME}`,
    checksum: `sum(checksum) % ${PRIME}`,
    ...Object.fromEntries(COUNT_COLUMNS.map((column) => [column, `sum(${column})`])),
  }).map(([name, sum]) => `CAST(${sum} AS double precision) AS ${name}`),
].join(', ');

function checksumOf(sums: Omit<UsageRow, 'checksum'>, entries: number): number {
  const seed = Number((BigInt(checksumOfText(sums.context + sums.model)) * BigInt(entries)) % BigInt(PRIME));
  const values = [sums.at, ...COUNT_COLUMNS.map((column) => sums[column])];
  return values.reduce((sum, value) => (sum * WEIGHT + (value % PRIME) + PRIME) % PRIME, seed);
}

function usageOf(counts: Counts): Usage {
  const fields = Object.fromEntries(COUNT_COLUMNS.map((column) => [COUNTS[column], counts[column]]));
  return sumUsage(NO_USAGE, { ...NO_USAGE, ...fields });
}

/** The entry's row, and the tags that must lead to it. */
export function usageRowOf({ at, model, usage, tags }: UsageEntry): UsageRow & { readonly tags: readonly string[] } {
  const counts = Object.fromEntries(COUNT_COLUMNS.map((column) => [column, Math.round(usage[COUNTS[column]] ?? 0)]));
  const row = {
    context: digestOfTags(tags),
    at: Math.floor(at),
    model: JSON.stringify(model.slice(0, MODEL_CHARS)),
    ...(counts as Counts),
  };
  return { ...row, checksum: checksumOf(row, 1), tags: [EVERY_CONTEXT, ...tags] };
}

/** The entries of those rows that are whole, and whose tags are. `tagsByContext` is all of `usage_tags`. */
export function wholeEntries(
  rows: readonly UsageRow[],
  tagsByContext: ReadonlyMap<string, readonly string[]>,
): UsageEntry[] {
  return rows.flatMap((row) => {
    const stored = tagsByContext.get(row.context) ?? [];
    const tags = stored.filter((tag) => tag !== EVERY_CONTEXT);
    const isWhole =
      checksumOf(row, 1) === row.checksum && digestOfTags(tags) === row.context && tags.length < stored.length;
    return isWhole ? { at: row.at, model: JSON.parse(row.model) as string, usage: usageOf(row), tags } : [];
  });
}

export function damagedLedger(): MeanwhileError {
  const advice = 'Restore a backup, or copy what is whole with `meanwhile doctor --salvage FOLDER`.';
  return new MeanwhileError('store_damaged', `The usage ledger is damaged: ${changed('an entry')}. ${advice}`);
}

/** The tags that a context needs to match. There is at least one. */
export function tagsOfQuery({ context }: UsageQuery): string[] {
  const tags = tagsOfContext(context);
  return tags.length > 0 ? tags : [EVERY_CONTEXT];
}

export function reportOf(groups: Iterable<UsageGroup>): UsageReport {
  const byModel = new Map<string, Usage>();
  for (const group of groups) {
    if (checksumOf(group, group.entries) !== group.checksum) throw damagedLedger();
    byModel.set(group.model, sumUsage(byModel.get(group.model) ?? NO_USAGE, usageOf(group)));
  }
  const models = [...byModel].sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    ...models.reduce((total, [, usage]) => sumUsage(total, usage), NO_USAGE),
    byModel: Object.fromEntries(models.map(([model, usage]) => [JSON.parse(model) as string, usage])),
  };
}
