// When a schedule is due. The cron library is loaded on first use, so a program without schedules does not pay for it.
import { z } from 'zod';
import { MeanwhileError, messageOf } from '../base/errors.js';

/** It has either `cron` or `at`. */
export interface Timing {
  readonly cron?: string;
  readonly at?: number;
  readonly timeZone: string;
}

/** Gives the first due time after a moment, if there is one. */
export type DueAfter = (moment: number) => number | undefined;

export const EXPECTED_DATE_TIME = 'expected a date and time, such as 2031-05-04T09:30 or 2031-05-04T09:30:00+02:00';

const MAX_CRON_CHARS = 1000;

export function isDateTime(text: string): boolean {
  return [null, -1].some(
    (precision) => z.iso.datetime({ offset: true, local: true, precision }).safeParse(text).success,
  );
}

/** The moment that an `isDateTime` text names. Without an offset, it is read in `timeZone`. */
export async function momentOf(text: string, timeZone: string): Promise<number> {
  if (/(?:Z|[+-]\d\d:\d\d)$/.test(text)) return Date.parse(text);
  const { Cron } = await import('croner');
  return Number(new Cron(text, { timezone: timeZone }).getOnce());
}

/** Throws `invalid_argument` if the expression is malformed. */
export async function dueTimesOf({ cron, at = 0, timeZone }: Timing): Promise<DueAfter> {
  if (cron === undefined) return (moment) => (at > moment ? at : undefined);
  const times = await parse(cron, timeZone);
  return (moment) => times.nextRun(new Date(moment))?.getTime();
}

/** Throws `invalid_argument` if the expression is malformed, or never fires. */
export async function firstDueTime(cron: string, timeZone: string, after: number): Promise<number> {
  const first = (await dueTimesOf({ cron, timeZone }))(after);
  if (first === undefined) throw invalid(cron, 'it never fires, because no date fits it');
  return first;
}

/** The expression as an English sentence. */
export async function cronInWords(cron: string): Promise<string> {
  const { Cron } = await import('croner');
  return new Cron(cron).describe() ?? cron;
}

async function parse(cron: string, timezone: string) {
  if (cron.length > MAX_CRON_CHARS) throw invalid(`${cron.slice(0, 20)}…`, `it is over ${MAX_CRON_CHARS} characters`);
  const fields = cron.trim().split(/\s+/);
  if (fields.length < 5 || fields.length > 6)
    throw invalid(cron, 'expected five fields (minute, hour, day, month, weekday), or six with the second first');
  const { Cron, CronPattern } = await import('croner');
  try {
    const { second, minute, hour } = new CronPattern(cron);
    // The library gives a time that the clocks repeat or skip exactly one firing only if the expression lists its times.
    // One that runs in every hour is left to go by elapsed time, so that it does not fall silent for the repeated hour.
    const listed = [second, minute, hour].map((values) =>
      values.flatMap((isSet, value) => (isSet ? value : [])).join(),
    );
    const fixedTimeRule = hour.every(Boolean) ? 'single-value' : 'no-wildcard';
    return new Cron([...listed, ...fields.slice(-3)].join(' '), { timezone, fixedTimeRule });
  } catch (cause) {
    throw invalid(cron, messageOf(cause).replace(/^CronPattern: |\.$/g, ''));
  }
}

function invalid(cron: string, problem: string): MeanwhileError {
  return new MeanwhileError('invalid_argument', `Invalid cron ${JSON.stringify(cron)}: ${problem}.`);
}
