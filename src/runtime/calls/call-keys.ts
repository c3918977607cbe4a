import type { Context } from '../../base/context.js';
import { hasCode, MeanwhileError } from '../../base/errors.js';
import { findCall } from '../../domain/calls.js';
import { MAX_KEYED_CALLS } from '../../store/call-keys.js';
import { digestOfContext } from '../../store/context-digest.js';
import type { CallAddress, Store } from '../../store/store.js';
import { Name, parseArgument } from '../arguments.js';
import { pause } from '../clock.js';
import type { Environment } from '../environment.js';
import { digestOfToken } from './call-tokens.js';

const RETRY_MS = 500;

/** The prefix is outside the hash, so no text that is given as a token can have this digest. */
function digestOfKey(key: string): string {
  return `key ${digestOfToken(key)}`;
}

/** Each context has keys of its own, so no tenant can block or detect those of another. */
export interface CallKey {
  readonly key: string;
  readonly context: Context;
}

/** Throws `key_conflict` if another open call has the key. The model reads that, so it does not say which call. */
export async function takeKey(store: Store, call: CallAddress, { key, context }: CallKey): Promise<void> {
  if (await store.callKeys.take(digestOfKey(key), call, context)) return;
  const problem = `Another open call has the key ${JSON.stringify(key)}, so this call was not deferred`;
  throw new MeanwhileError('key_conflict', `${problem}. A key can be used again once its call has ended.`);
}

/** Like `takeKey`, but it waits while the store refuses writes, as the rest of an owner's deferral does. */
export async function takeKeyWhenWritable(
  { store, clock }: Pick<Environment, 'store' | 'clock'>,
  call: CallAddress,
  key: CallKey,
  signal: AbortSignal,
): Promise<void> {
  for (;;) {
    try {
      return await takeKey(store, call, key);
    } catch (error) {
      if (!hasCode(error, 'store_failed')) throw error;
      await pause(clock, RETRY_MS, signal);
      signal.throwIfAborted();
    }
  }
}

/** The one call that a key or a token names, among the conversations that have the fields of `within` in their context. */
export async function callNamedBy(store: Store, keyOrToken: string, within: Context): Promise<CallAddress> {
  const { callKeys } = store;
  const name = parseArgument('key or token', Name, keyOrToken);
  // The token comes first, so that a key which repeats it cannot get its result.
  const byToken = await callKeys.find(digestOfToken(name), within);
  const calls = byToken.length > 0 ? byToken.slice(0, 1) : await callKeys.find(digestOfKey(name), within);
  if (calls.length === 0) throw noSuchKey();
  const call = calls.length === 1 ? calls[0] : await oneOfSameContext(store, calls);
  if (call) return call;
  // A call that has ended counts too, or a late repeat of its result would reach another tenant's call.
  const problem = 'Calls with different contexts have had this key, so no call was ended';
  throw new MeanwhileError(
    'key_conflict',
    `${problem}. Give the context of the one that you mean, or name its conversation.`,
  );
}

/**
 * A conversation's context can change after its call has taken a key, and become that of another call with the key. No context
 * could then tell the two apart, so the open one counts. Gives nothing if the contexts differ, or if several calls are open.
 */
async function oneOfSameContext(store: Store, calls: readonly CallAddress[]): Promise<CallAddress | undefined> {
  if (calls.length >= MAX_KEYED_CALLS) return undefined;
  const makers = await Promise.all(calls.map(({ id }) => store.describe(id)));
  const contexts = new Set(makers.map((maker) => maker && digestOfContext(maker.control.settings.context)));
  const open = calls.filter(({ callId }, index) => findCall(makers[index]?.calls ?? [], callId));
  return contexts.size === 1 && open.length <= 1 ? (open[0] ?? calls[0]) : undefined;
}

/** It does not repeat what was given, which may be a token. */
export function noSuchKey(): MeanwhileError {
  return new MeanwhileError('not_found', 'No call has this key or token.');
}
