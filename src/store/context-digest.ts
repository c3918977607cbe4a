// Names a whole context, where a tag names one of its fields. These digests are stored.
import { createHash } from 'node:crypto';
import type { Context } from '../base/context.js';
import { tagsOfContext } from './search.js';

/** 32 hex digits. Two contexts have the same digest if they have the same fields, in any order. */
export function digestOfContext(context: Context): string {
  return digestOfTags(tagsOfContext(context));
}

export function digestOfTags(tags: readonly string[]): string {
  return createHash('sha256').update(tags.toSorted().join()).digest('hex').slice(0, 32);
}
