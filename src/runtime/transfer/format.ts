import { z } from 'zod';
import type { Context } from '../../base/context.js';
import { isUsersKey, positionKey } from '../../domain/keys.js';
import { BudgetSchema, Count, Name, TimeZone, Title } from '../arguments.js';

// A plain export has one box on each line. A full export has a header line, a line for each box with its time, a line
// for the end of each exchange, for each version of the instructions and for each message key, and an end line, whose
// counts show that nothing is missing.
// Before the end line comes the full export of each child that the header names. So no part of an export is a whole one.

export const FULL_FORMAT = 'meanwhile.export';
export const FULL_VERSION = 2;

const DAY_MINUTES = 24 * 60;
/** Generous, so that an export from a machine with a wrong clock can still be restored. */
const MOST_AHEAD_MS = 366 * DAY_MINUTES * 60_000;
/** An earlier time is a mistake, such as a count of seconds, unless our own clock is that early too. */
const EARLIEST = Date.UTC(2000, 0);

const Usage = z.strictObject({
  inputTokens: Count,
  cachedInputTokens: Count,
  outputTokens: Count,
  reasoningTokens: Count.optional(),
  cacheWriteInputTokens: Count.optional(),
});

const Settings = z.strictObject({
  title: Title,
  // The runtime checks its size and its values, as it does for any new conversation.
  context: z.custom<Context>(
    (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
    'expected an object',
  ),
  timeZone: TimeZone.optional(),
  model: z.string().min(1).max(255).optional(),
  effort: z.string().min(1).max(255).optional(),
  budget: BudgetSchema.optional(),
});

export const BoxLine = z.strictObject({
  id: z.int(),
  type: z.string(),
  contents: z.string(),
  hiddenType: z.string(),
  hiddenContents: z.string(),
});

/** Text that both stores can hold in a key table. */
const KeyText = z.string().regex(/^[^\0\p{Cs}]{1,512}$/u, 'expected 1 to 512 characters');

/** `after` is a box that came before the message. */
export const KeyLine = z.strictObject({
  key: KeyText.refine(isUsersKey, 'expected the key of a message'),
  digest: KeyText,
  messageId: KeyText,
  after: Count,
});

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const isPosition = (key: string) => key.startsWith(positionKey(''));

/** Version 1 has the entries of format 2's key table: the digest of a key's message, or its position. */
export const Version1KeyLine = z
  .strictObject({
    key: KeyText.refine((key) => isUsersKey(key) || isPosition(key), 'expected the key of a message'),
    value: KeyText,
  })
  .refine(({ key, value }) => !isPosition(key) || /^\d{1,15}$/.test(value), 'expected a box number');

export const ExchangeLine = z.strictObject({ exchange: z.strictObject({ through: Count, stopped: z.boolean() }) });

export const InstructionsLine = z.strictObject({
  instructions: z.strictObject({ fromBox: Count.min(1), text: z.string() }),
});

export const EndLine = z.strictObject({
  end: z.strictObject({ boxes: Count, exchanges: Count.default(0), keys: Count, instructions: Count.default(0) }),
});

/**
 * The parts of the format that hold times. They are checked against `now`. In the header, `utcOffsets` lists `[since,
 * minutes]`, and `imported` counts the first boxes whose true times are unknown because they came from a plain export.
 * `children` has the IDs of its sub-agents' conversations, and `hookedBy` the agents above it whose hooks or budgets it needs.
 * `edits` has the edited inputs of its open calls.
 */
export function timedSchemas(now: number) {
  const expected = 'expected milliseconds since 1970, between the year 2000 and a year from now';
  const Time = z
    .int(expected)
    .min(now < EARLIEST ? 0 : EARLIEST, expected)
    .max(now + MOST_AHEAD_MS, expected);
  return {
    HeaderLine: z.strictObject({
      format: z.literal(FULL_FORMAT),
      version: z.literal([1, FULL_VERSION]),
      agent: Name,
      createdAt: Time,
      forkedFrom: z.strictObject({ id: Name, at: Count }).optional(),
      settings: Settings,
      usage: Usage,
      usageByModel: z.record(z.string(), Usage).optional(),
      utcOffsets: z
        .array(z.tuple([Time, z.int().gt(-DAY_MINUTES).lt(DAY_MINUTES)]).readonly())
        .readonly()
        .optional(),
      imported: Count.optional(),
      hookedBy: z.array(Name).readonly().optional(),
      edits: z.record(z.string(), z.string().refine(isJson, 'expected JSON')).optional(),
      children: z.array(Name).optional(),
    }),
    TimedBoxLine: z.strictObject({ box: BoxLine, time: z.strictObject({ from: Time, to: Time }) }),
    CallEnd: z.object({
      earlierRuns: z.array(Time).optional(),
      startedAt: Time.optional(),
      endedAt: Time.optional(),
      child: z.string().optional(),
      decision: z
        .object({ approved: z.boolean(), reason: z.string().optional(), by: z.string().optional() })
        .optional(),
    }),
  };
}

export type Header = z.infer<ReturnType<typeof timedSchemas>['HeaderLine']>;
