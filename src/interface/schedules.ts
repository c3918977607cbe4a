// Schedules, as the library and the client take and give them.
import type { Context } from '../base/context.js';

/** When a schedule fires, and what it sends. Give either `cron` or `at`. */
export interface ScheduleOptions {
  /**
   * A cron expression of five fields (minute, hour, day, month, weekday), or of six with the second first. If both the
   * day and the weekday are restricted, a date that fits either one fires.
   *
   * When the clocks change, a local time that occurs twice fires the first time, and a time that does not exist fires
   * just after the gap. An expression that runs in every hour goes on through the repeated hour, and makes up for no
   * time in the gap. Greenland's gap ends at midnight, so there a time between 23:00 and midnight is left out on that
   * one night.
   */
  readonly cron?: string;
  /**
   * The time at which to fire once: a `Date`, milliseconds since 1970, or ISO 8601 text such as `2031-05-04T09:30`.
   * Text with no offset is read in `timeZone`. A time that has passed fires at once. A local time that the clocks skip
   * fires later by the length of the gap.
   *
   * The schedule stays in the list after its time, so that setting it again does not fire it again. Remove the schedule
   * when your program no longer sets it.
   */
  readonly at?: Date | number | string;
  /**
   * An IANA name such as `Europe/Berlin`, for `cron`, for `at` and for the conversations that the schedule starts.
   * Defaults to the zone of `conversation`, and then to the zone of the machine that makes the schedule.
   */
  readonly timeZone?: string;
  /** The text that each firing sends, as a User Message. */
  readonly message: string;
  /**
   * The conversation that gets every firing. Without this option, each firing starts a new conversation. The
   * conversation is created now if need be, and cannot be a sub-agent's. The schedule has that conversation's agent and
   * present context, and is deleted with it. A fork or an export does not copy the schedule.
   *
   * A firing does not end a stall: its message waits until somebody retries the conversation or writes to it.
   */
  readonly conversation?: string;
  /**
   * The agent that gets the message. Defaults to the runtime's first agent. If `conversation` exists, this name must be
   * that conversation's agent.
   */
  readonly agent?: string;
  /**
   * The context of the conversations that the schedule starts. If `conversation` exists, each field must be in that
   * conversation's context with an equal value.
   */
  readonly context?: Context;
  /** The title of the conversations that the schedule starts. */
  readonly title?: string;
  /**
   * With true, the schedule fires even while the last firing has open work. By default that due time is skipped. A call
   * that was already running before the last firing does not count as its work, so a schedule can look in on a long
   * job.
   */
  readonly overlap?: boolean;
}

export const SKIP_REASONS = ['open_work', 'stalled', 'unknown_agent', 'restored', 'store_damaged'] as const;

/**
 * Why a due time did not fire. A skipped time is not made up for later.
 *
 * - `open_work`: the model has not finished with the last firing, or a call that it has made since is still open.
 *   Decide the call, or set `overlap`.
 * - `stalled`: the last firing's conversation is stalled. Retry or stop that conversation.
 * - `unknown_agent`: a process without the schedule's agent has seen the schedule overdue for the limit
 *   `missingAgentMs`, while no process fired that agent's schedules. Start a process that has the agent, or replace or
 *   remove the schedule.
 * - `restored`: the schedule is held after a restore. Call `releaseSchedule`.
 * - `store_damaged`: the schedule or its conversation fails its checksum. Set the schedule again, or run `meanwhile
 *   doctor`.
 */
export type SkipReason = (typeof SKIP_REASONS)[number];

/** Where the count of merged times stops. Counting all that a month of downtime has missed could take minutes. */
export const MAX_MERGED = 100;

/**
 * What became of one due time of a schedule. Each due time is recorded exactly once, in the same transaction as its
 * message, however many processes share the store.
 */
export interface Firing {
  /** When the schedule was due, in milliseconds since 1970. */
  readonly dueAt: number;
  /** When the due time was dealt with, in milliseconds since 1970. */
  readonly at: number;
  /**
   * How many further due times had passed between `dueAt` and `at`. The schedule fires once for them all, and a System
   * Message tells the model so. The count stops at 100.
   */
  readonly merged: number;
  /** Whether the message was sent. */
  readonly outcome: 'fired' | 'skipped';
  /** Why the due time was skipped, if it was. */
  readonly reason?: SkipReason;
  /** The conversation that got the message, or that caused the skip. */
  readonly conversationId?: string;
}

/** A stored schedule, with its last and next firing. */
export interface ScheduleInfo {
  /**
   * The ID that was given to `schedule`. If a tenant's scope made the schedule, the ID has an added ending such as
   * `~3fa9c1d2e4b57a08`, so that no tenant can take another's ID. That scope may use the ID with or without the ending.
   */
  readonly id: string;
  /** The cron expression of a schedule that repeats. */
  readonly cron?: string;
  /** The time of a schedule that fires once, in milliseconds since 1970. */
  readonly at?: number;
  /** The IANA name of the zone in which the schedule's times are read. */
  readonly timeZone: string;
  /** The text that each firing sends. */
  readonly message: string;
  /** The conversation that gets every firing. Absent if each firing starts a new conversation. */
  readonly conversation?: string;
  /** The name of the agent that gets the message. */
  readonly agent: string;
  /** The context of the conversations that get the message. */
  readonly context: Context;
  /** The title of the conversations that the schedule starts. */
  readonly title?: string;
  /** Whether the schedule fires even while the last firing has open work. */
  readonly overlap: boolean;
  /** Present if the model of `conversation` made the schedule, with the tool from `scheduler()`. */
  readonly byModel?: true;
  /** When the schedule is next due, in milliseconds since 1970. Absent once a schedule with `at` has had its time. */
  readonly next?: number;
  /** What became of the latest due time. Absent before the first. */
  readonly last?: Firing;
  /**
   * Why the schedule does not fire. `releaseSchedule` ends `restored`, and setting the schedule again does not. Setting
   * the schedule again ends `store_damaged`.
   */
  readonly held?: 'restored' | 'store_damaged';
}

/** The filters and the page for `schedules`. A schedule is listed if it meets every filter that is given. */
export interface ScheduleListOptions {
  /** The `id` of the last schedule on the previous page. */
  readonly after?: string;
  /** The most schedules to return. */
  readonly limit?: number;
  /** Lists only schedules whose context has each of these fields, with an equal value. */
  readonly context?: Context;
  /** Lists only the schedules that send to this conversation. */
  readonly conversation?: string;
}

export interface SchedulesApi {
  /**
   * Creates a schedule, or replaces the one with this ID. It is safe to call at every start: a firing that is due still
   * happens, even if the expression has changed, and no firing happens twice. Only a new `at` takes the place of a firing
   * that is due. A schedule fires in any runtime that has its agent and has called `resumeAll`.
   *
   * The call rejects at once for an expression that is malformed or never fires, an unknown time zone or an unknown
   * agent.
   *
   * In the library, all contexts share one set of IDs, so put the tenant in the ID. A replacement that gives a field of
   * the context another value rejects with `invalid_argument`. To change such a field, remove the schedule first. Over
   * HTTP, each tenant's scope has IDs of its own, and may have as many schedules as the limit `scopeSchedules`.
   */
  schedule(id: string, options: ScheduleOptions): Promise<ScheduleInfo>;
  /** Lists the schedules with their last and next firing, in the order of their IDs. */
  schedules(options?: ScheduleListOptions): Promise<ScheduleInfo[]>;
  /** Removes a schedule. Work that the schedule has started goes on. Returns false if there was no such schedule. */
  unschedule(id: string): Promise<boolean>;
  /**
   * Lets a schedule that is held after a restore fire again, from its next time. A time that has passed is skipped,
   * because it may have fired after the backup was made. Retrying a restored conversation also releases the schedules
   * that send to it. Returns false if there was no such schedule to release.
   */
  releaseSchedule(id: string): Promise<boolean>;
}
