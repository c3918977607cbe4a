import type { ScheduleInfo } from '../interface/schedules.js';
import type { ToolContext } from './tool.js';

export interface OwnScheduleOptions extends Pick<ScheduleInfo, 'cron' | 'message'> {
  readonly at?: string;
  readonly timeZone?: string;
}

/** The schedules that the model of the calling conversation has made. No other can be reached through it. */
export interface OwnSchedules {
  /** It is safe to repeat. An `at` must not have passed when the model chose it, at `calledAt`. */
  add(id: string, options: OwnScheduleOptions, calledAt: number): Promise<ScheduleInfo>;
  list(): Promise<ScheduleInfo[]>;
  remove(id: string): Promise<boolean>;
}

/** The context that a conversation's owner gives to a tool. Only `scheduler()` uses the extra field. */
export interface SchedulingContext extends ToolContext {
  ownSchedules?(): OwnSchedules;
}
