import { MeanwhileError } from './errors.js';
import { withSortedKeys } from './json-text.js';

export type Json = null | boolean | number | string | readonly Json[] | { readonly [name: string]: Json };

/**
 * Your own data about a conversation, such as its tenant, as a small JSON object. The model reads only what your
 * instructions and tools show of it.
 */
export type Context = { readonly [name: string]: Json };

/** The first field of `wanted` that `context` lacks, or has with another value. */
export function unmatchedField(wanted: Context, context: Context): string | undefined {
  const textOf = (fields: Context, name: string) =>
    Object.hasOwn(fields, name) ? JSON.stringify(fields[name], withSortedKeys) : undefined;
  return Object.keys(wanted).find((name) => textOf(wanted, name) !== textOf(context, name));
}

/** Throws unless the stored context has every field that the caller gave. The message reveals no stored value. */
export function checkSameContext(id: string, given: Context, stored: Context): void {
  const name = unmatchedField(given, stored);
  if (name === undefined) return;
  const problem = `The conversation ${JSON.stringify(id)} exists, and its context differs in the field ${JSON.stringify(name)}`;
  throw new MeanwhileError('invalid_argument', `${problem}. Use another ID, or change its context with update.`);
}
