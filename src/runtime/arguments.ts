import { z } from 'zod';
import { MeanwhileError } from '../boxes/errors.js';
import { listIssues } from '../tools/tool.js';

/** A conversation's ID, or an idempotency key. */
export const Name = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}]{1,255}$/u, 'expected 1 to 255 characters, with no control characters');

export const Count = z.int().min(0);

export function parseArgument<T>(what: string, schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new MeanwhileError('invalid_argument', `Invalid ${what}: ${listIssues(result.error)}.`);
}

export function checkId(id: string): string {
  return parseArgument('conversation ID', Name, id);
}

export const EventArguments = z.strictObject({ after: Count.optional(), signal: z.instanceof(AbortSignal).optional() });
