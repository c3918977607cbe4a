import { z } from 'zod';
import type { Context } from '../base/context.js';
import { MeanwhileError, messageOf } from '../base/errors.js';
import { inspectJson, isJsonObject } from '../base/json-text.js';
import { EXPECTED_TIME_ZONE, isTimeZone } from '../base/time-zone.js';
import type { EventOptions } from '../interface/options.js';
import { MAX_NESTING } from '../state/native-calls.js';
import { listIssues } from '../tools/tool.js';

/** A conversation's ID, or an idempotency key. */
export const Name = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}]{1,255}$/u, 'expected 1 to 255 characters, with no control characters');

/** A URL cannot hold these two, so the server could list such a conversation but never reach it. */
export const Id = Name.refine((id) => id !== '.' && id !== '..', 'expected something other than . and ..');

export const Count = z.int().min(0);

export function parseArgument<T>(what: string, schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new MeanwhileError('invalid_argument', `Invalid ${what}: ${listIssues(result.error)}.`);
}

export function checkId(id: string): string {
  return parseArgument('conversation ID', Id, id);
}

/** Throws unless the agent that the caller gave, if any, is the conversation's. */
export function checkSameAgent({ id, agent }: { id: string; agent: string }, given: string | undefined): void {
  if (given === undefined || given === agent) return;
  const problem = `The conversation ${JSON.stringify(id)} belongs to the agent ${JSON.stringify(agent)}`;
  throw new MeanwhileError('invalid_argument', `${problem}, not to ${JSON.stringify(given)}.`);
}

export const EventArguments = z.strictObject({
  after: Count.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  changes: z.boolean().optional(),
  last: Count.optional(),
  onConnection: z
    .custom<EventOptions['onConnection']>((value) => typeof value === 'function', 'expected a function')
    .optional(),
});

export const HistoryArguments = z.strictObject({
  before: Count.optional(),
  limit: Count.min(1).max(1000).default(100),
});

export const Title = z.string().max(1000);
export const TimeZone = z.string().refine(isTimeZone, EXPECTED_TIME_ZONE);
export const BudgetSchema = z.strictObject({ tokens: Count });

const ContextSchema = z.record(z.string(), z.json().optional());

/** Returns a copy as the store will give it back. Fields that are `undefined` are left out. */
export function checkContext(context: unknown, limit: number): Context {
  let json: string;
  try {
    json = JSON.stringify(context) ?? '';
  } catch (cause) {
    throw new MeanwhileError('invalid_argument', `Invalid context: ${messageOf(cause)}.`, { cause });
  }
  if (json.length > limit) {
    throw new MeanwhileError(
      'limit_exceeded',
      `The context has ${json.length} characters as JSON, over the limit contextChars of ${limit}.`,
    );
  }
  if (inspectJson(json).depth > MAX_NESTING)
    throw new MeanwhileError('invalid_argument', `Invalid context: it nests over ${MAX_NESTING} deep.`);
  parseArgument('context', ContextSchema, context);
  return JSON.parse(json) as Context;
}

/** Checks the `context` of a filter. An `undefined` tenant is refused, as it would otherwise match every tenant. */
export function contextToMatch(context: unknown, limits: { readonly contextChars: number }): Context | undefined {
  if (isJsonObject(context) && Object.values(context).includes(undefined)) {
    throw new MeanwhileError('invalid_argument', 'Invalid options: a field of the context to match is undefined.');
  }
  return context === undefined ? undefined : checkContext(context, limits.contextChars);
}
