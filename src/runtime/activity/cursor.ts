import { MeanwhileError } from '../../base/errors.js';
import { isRestoredFrom } from '../../base/incarnation.js';
import type { ActivityRead } from '../../store/activity.js';

export const KEPT_DAYS = 30;

/** Where a reader is. Without `feedId` it is in any feed, and has asked for whatever that still holds. */
export interface Place {
  readonly feedId?: string;
  readonly position: number;
}

export const START: Place = { position: 0 };
/** The cursor of a store that has yet to be made. */
const START_CURSOR = 'start';
const CURSOR = /^([\da-f]{12}(?:\.[\da-f]{12})?)-(\d{1,15})$/;

export function cursorOf({ feedId, position }: Place): string {
  return feedId === undefined ? START_CURSOR : `${feedId}-${position}`;
}

export function placeOf(cursor: string): Place {
  if (cursor === START_CURSOR) return START;
  const [, feedId, position] = CURSOR.exec(cursor) ?? [];
  if (feedId !== undefined) return { feedId, position: Number(position) };
  throw new MeanwhileError('invalid_argument', 'Invalid after: expected the cursor of an activity item, or "now".');
}

/** Why a reader cannot go on from `place` without missing an item, if it cannot. */
export function refusalOf({ feedId, position }: Place, read: ActivityRead | undefined): MeanwhileError | undefined {
  if (feedId === undefined) return undefined;
  const advice = 'Read without a cursor to start at the oldest item.';
  const foreign = (problem: string) => new MeanwhileError('cursor_foreign', `The cursor ${problem}. ${advice}`);
  if (read && isRestoredFrom(read.feedId, feedId))
    return foreign('is from before the store was restored from a backup');
  if (read?.feedId !== feedId) return foreign('is from another store');
  if (position > read.last)
    return foreign('is past the end of the feed, so the store has gone back to an earlier state');
  if (position >= read.pruned) return undefined;
  const problem = `The cursor has expired: items that follow it were more than ${KEPT_DAYS} days old, and are gone.`;
  return new MeanwhileError('cursor_expired', `${problem} ${advice}`);
}
