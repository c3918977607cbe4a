import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { listIssues } from '../../tools/tool.js';

/** A conversation's ID, or an idempotency key. */
export const Name = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}]{1,255}$/u, 'expected 1 to 255 characters, with no control characters');

/** A URL cannot hold these two, so the server could list such a conversation but never reach it. */
const Id = Name.refine((id) => id !== '.' && id !== '..', 'expected something other than . and ..');

export const Count = z.int().min(0);

export function parseArgument<T>(what: string, schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new MeanwhileError('invalid_argument', `Invalid ${what}: ${listIssues(result.error)}.`);
}

export function checkId(id: string): string {
  return parseArgument('conversation ID', Id, id);
}

export const EventArguments = z.strictObject({ after: Count.optional(), signal: z.instanceof(AbortSignal).optional() });
