// Schedules, as the library and the client take and give them.
import type { Context } from '../base/context.js';

/** Give either `cron` or `at`. */
export interface ScheduleOptions {
  /** Five fields (minute, hour, day, month, weekday), or six with the second first. */
  readonly cron?: string;
  /**
   * Fires once: a `Date`, milliseconds since 1970, or ISO 8601 text, which is read in `timeZone` if it has no offset. A time
   * that has passed fires at once.
   */
  readonly at?: Date | number | string;
  /**
   * A name such as `Europe/Berlin`, which the conversations that it starts get too. Defaults to the zone of `conversation`,
   * and then to that of the host.
   */
  readonly timeZone?: string;
  /** What each firing sends, as a User Message. */
  readonly message: string;
  /**
   * Sends to this conversation, which is created now if need be, in place of starting a new one each time. The schedule
   * then has that conversation's agent and context, and is deleted with it.
   */
  readonly conversation?: string;
  /** Defaults to the runtime's first agent. If `conversation` exists, this must be its agent. */
  readonly agent?: string;
  /** If `conversation` exists, each field must be in its context with an equal value. */
  readonly context?: Context;
  /** The title of the conversations that it starts. */
  readonly title?: string;
  /** Fires even while the last firing has open work. */
  readonly overlap?: boolean;
}

export const SKIP_REASONS = ['open_work', 'stalled', 'unknown_agent', 'restored', 'store_damaged'] as const;

export type SkipReason = (typeof SKIP_REASONS)[number];

/** Where the count of merged times stops. Counting all that a month of downtime has missed could take minutes. */
export const MAX_MERGED = 100;

/** What became of a due time. Times are in milliseconds since 1970. */
export interface Firing {
  readonly dueAt: number;
  /** When it was dealt with. Every due time after `dueAt` and up to this is merged into it. */
  readonly at: number;
  /** How many due times were merged into it. The count stops at 100. */
  readonly merged: number;
  readonly outcome: 'fired' | 'skipped';
  readonly reason?: SkipReason;
  /** The conversation that got the message, or that was in the way. */
  readonly conversationId?: string;
}

export interface ScheduleInfo {
  /** If a tenant's scope made it, this is the given name with an ending such as `~3fa9c1d2e4b57a08`. That scope may use either. */
  readonly id: string;
  readonly cron?: string;
  readonly at?: number;
  readonly timeZone: string;
  readonly message: string;
  readonly conversation?: string;
  readonly agent: string;
  readonly context: Context;
  readonly title?: string;
  readonly overlap: boolean;
  /** The model of `conversation` made it, with the tool from `scheduler()`. */
  readonly byModel?: true;
  /** When it is next due. It is absent once a schedule with `at` has had its time. */
  readonly next?: number;
  readonly last?: Firing;
  /** Why it does not fire. `releaseSchedule` ends the first, and `schedule` with its options the second. */
  readonly held?: 'restored' | 'store_damaged';
}

/** A schedule is listed if it meets every filter that is given. */
export interface ScheduleListOptions {
  /** The `id` of the last schedule of the page before. */
  readonly after?: string;
  readonly limit?: number;
  /** Each of these fields must be in its context, with an equal value. */
  readonly context?: Context;
  /** The conversation that it sends to. */
  readonly conversation?: string;
}

export interface SchedulesApi {
  /**
   * Creates a schedule, or replaces the one with this ID. It is safe to call at every start: a firing that is due still
   * happens, and none happens again. Schedules fire in any runtime that has their agent and has called `resumeAll`.
   */
  schedule(id: string, options: ScheduleOptions): Promise<ScheduleInfo>;
  /** The schedules with their last and next firing, in the order of their IDs. */
  schedules(options?: ScheduleListOptions): Promise<ScheduleInfo[]>;
  /** Removes a schedule. The work that it has started goes on. Returns false if there was none. */
  unschedule(id: string): Promise<boolean>;
  /**
   * Lets a schedule that is held after a restore fire again, from its next time. A time that has passed is skipped,
   * because it may have fired after the backup was made. Returns false if there was no such schedule to release.
   */
  releaseSchedule(id: string): Promise<boolean>;
}
