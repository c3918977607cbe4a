// Checks what is given for a schedule.
import { z } from 'zod';
import type { Context } from '../../base/context.js';
import { MeanwhileError } from '../../base/errors.js';
import { EXPECTED_DATE_TIME, firstDueTime, isDateTime, momentOf, type Timing } from '../../domain/cron.js';
import type { ScheduleListOptions, ScheduleOptions } from '../../interface/schedules.js';
import type { SchedulePage } from '../../store/schedules.js';
import { Count, checkContext, contextToMatch, Id, Name, parseArgument, TimeZone, Title } from '../arguments.js';
import type { Limits } from '../limits.js';

/** An earlier time is most likely a number of seconds. */
const EARLIEST_AT = Date.UTC(2000, 0);
const LATEST_AT = Date.UTC(9999, 0);

const Options = z
  .strictObject({
    cron: z.string().optional(),
    at: z
      .union([z.date(), z.number(), z.string().refine(isDateTime, EXPECTED_DATE_TIME)], EXPECTED_DATE_TIME)
      .optional(),
    timeZone: TimeZone.optional(),
    message: z.string().refine((text) => text.trim(), 'it is empty'),
    conversation: Id.optional(),
    agent: Name.optional(),
    context: z.custom<Context>().optional(),
    title: Title.optional(),
    overlap: z.boolean().optional(),
  })
  .refine(({ cron, at }) => (cron === undefined) !== (at === undefined), 'give either cron or at');

const ListOptions = z.strictObject({
  after: Name.optional(),
  limit: Count.default(Number.MAX_SAFE_INTEGER),
  context: z.unknown().optional(),
  conversation: Name.optional(),
});

export function checkScheduleId(id: string): string {
  return parseArgument('schedule ID', Id, id);
}

export function checkScheduleOptions(given: ScheduleOptions, limits: Limits): ScheduleOptions {
  const options = parseArgument('schedule', Options, given);
  const { message, context } = options;
  if (message.length > limits.messageChars) {
    const problem = `The message has ${message.length} characters, over the limit messageChars of ${limits.messageChars}.`;
    throw new MeanwhileError('limit_exceeded', problem);
  }
  if (context !== undefined) checkContext(context, limits.contextChars);
  return options;
}

/** The timing as it is stored, and its first due time. */
export async function checkTiming(
  { cron, at = 0 }: ScheduleOptions,
  timeZone: string,
  after: number,
): Promise<{ timing: Timing; first: number }> {
  if (cron !== undefined) return { timing: { cron, timeZone }, first: await firstDueTime(cron, timeZone, after) };
  const moment = Math.ceil(typeof at === 'string' ? await momentOf(at, timeZone) : Number(at));
  if (moment >= EARLIEST_AT && moment <= LATEST_AT) return { timing: { at: moment, timeZone }, first: moment };
  const problem = 'at: expected a time in the years 2000 to 9998. A number counts milliseconds since 1970';
  throw new MeanwhileError('invalid_argument', `Invalid schedule: ${problem}.`);
}

export function schedulePageOf(options: ScheduleListOptions, limits: Limits): SchedulePage {
  const { context, ...page } = parseArgument('options', ListOptions, options);
  return { ...page, context: contextToMatch(context, limits) };
}
