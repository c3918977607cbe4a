import { z } from 'zod';
import { hasCode, MeanwhileError } from '../base/errors.js';

/** `problem` says which part of the conversation is damaged, such as "box 3 cannot be read". */
export function damaged(problem: string): MeanwhileError {
  const advice = 'Run `meanwhile export` to save what is whole, import that under a new ID, and delete this one.';
  return new MeanwhileError('store_damaged', `The conversation is damaged: ${problem}. ${advice}`);
}

/** Reads stored JSON, or throws `store_damaged`, naming `what`. `shape` need not cover every field of `T`. */
export function parseStored<T>(what: string, shape: z.ZodType, json: string): T {
  try {
    const value: unknown = JSON.parse(json);
    shape.parse(value);
    return value as T;
  } catch {
    // The parser's own message would quote the conversation.
    throw damaged(`${what} cannot be read`);
  }
}

/** What `read` returns, or `undefined` if it finds damage. */
export function ifWhole<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, 'store_damaged')) return undefined;
    throw error;
  }
}

export function pictureOf(json: string): string {
  return parseStored('a picture', z.string(), json);
}
