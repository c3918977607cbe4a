import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { UsageOptions } from '../../interface/options.js';
import type { UsageQuery } from '../../store/usage-rows.js';
import { contextToMatch, parseArgument, TimeZone } from '../arguments.js';
import type { Limits } from '../limits.js';
import { startOfDay } from './start-of-day.js';

/** The last moment that a `Date` can hold. */
const END_OF_TIME = 8.64e15;

const Day = z.iso.date();
const Edge = z.union(
  [z.date(), z.int().min(-END_OF_TIME).max(END_OF_TIME), Day, z.iso.datetime({ offset: true })],
  'expected a Date, milliseconds since 1970, a day such as 2031-05-01, or a time such as 2031-05-01T07:00:00+02:00',
);

const UsageArguments = z.strictObject({
  context: z.unknown().optional(),
  from: Edge.default(0),
  to: Edge.default(END_OF_TIME),
  timeZone: TimeZone.default('UTC'),
});

export function usageQueryOf(options: UsageOptions, limits: Limits): UsageQuery {
  const given = parseArgument('options', UsageArguments, options);
  const momentOf = (edge: z.infer<typeof Edge>) =>
    typeof edge === 'string' && Day.safeParse(edge).success
      ? startOfDay(edge, given.timeZone)
      : new Date(edge).getTime();
  const [from, to] = [momentOf(given.from), momentOf(given.to)];
  if (from > to) throw new MeanwhileError('invalid_argument', 'Invalid options: from is later than to.');
  return { context: contextToMatch(given.context, limits) ?? {}, from, to };
}
