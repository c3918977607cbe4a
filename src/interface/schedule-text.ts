// A schedule in words, for the model, the command, the chat and the page. Its times are shown in its own time zone.
import { utcOffsetIn } from '../base/time-zone.js';
import { MAX_MERGED, type ScheduleInfo, type SkipReason } from './schedules.js';

const REASONS: Record<SkipReason, string> = {
  open_work: 'open work',
  stalled: 'stalled',
  unknown_agent: 'agent missing',
  restored: 'restored',
  store_damaged: 'damaged',
};

export function timingText({ cron, at, timeZone }: ScheduleInfo): string {
  // A damaged schedule can have neither.
  if (cron === undefined && at === undefined) return 'unknown';
  return `${cron ?? 'once'} (${timeZone})`;
}

export function nextText({ next, held, timeZone }: ScheduleInfo): string {
  if (held) return `held (${REASONS[held]})`;
  return next === undefined ? 'done' : timeText(next, timeZone);
}

export function lastText({ last, timeZone }: ScheduleInfo): string {
  if (!last) return 'never';
  const { dueAt, outcome, reason, merged } = last;
  const notes = [reason && (REASONS[reason] ?? reason), merged > 0 && `${mergedText(merged)} merged`].filter(Boolean);
  return `${timeText(dueAt, timeZone)} ${outcome}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}

/** Such as `3 more`, or `at least 100 more` where the count has stopped. */
export function mergedText(merged: number): string {
  return `${merged < MAX_MERGED ? '' : 'at least '}${merged} more`;
}

/** Such as `2031-05-04 09:30`, with the seconds if there are any. */
export function timeText(at: number, timeZone: string): string {
  const local = new Date(at + utcOffsetIn(timeZone, at) * 60_000);
  return local.toISOString().slice(0, 19).replace('T', ' ').replace(/:00$/, '');
}
