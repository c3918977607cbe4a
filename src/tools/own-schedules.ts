import type { ScheduleInfo } from '../interface/schedules.js';

export interface OwnScheduleOptions extends Pick<ScheduleInfo, 'cron' | 'message'> {
  readonly at?: string;
  readonly timeZone?: string;
}

/** The schedules that the model of the calling conversation has made. No other can be reached through it. */
export interface OwnSchedules {
  /** Rejects if the conversation is a sub-agent's, or if `at` had passed when the model made the call. */
  check(options: Omit<OwnScheduleOptions, 'message'>): Promise<void>;
  /** It rejects as `check` does, and is safe to repeat. */
  add(id: string, options: OwnScheduleOptions): Promise<ScheduleInfo>;
  list(): Promise<ScheduleInfo[]>;
  remove(id: string): Promise<boolean>;
}

/** What a conversation's owner also gives to a tool's `approval` and `run`. Only `scheduler()` uses it. */
export interface ScheduleLookup {
  ownSchedules?(): OwnSchedules;
}
