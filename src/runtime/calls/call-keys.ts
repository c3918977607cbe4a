import { createHash } from 'node:crypto';
import { hasCode, MeanwhileError } from '../../base/errors.js';
import type { CallAddress, Store } from '../../store/store.js';
import { Name, parseArgument } from '../arguments.js';
import { pause } from '../clock.js';
import type { Environment } from '../environment.js';

const RETRY_MS = 500;

export function digestOfToken(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

/** No token has a space, so a key can never pass for one. */
function digestOfKey(key: string): string {
  return digestOfToken(`key ${key}`);
}

/** Throws `key_conflict` if another open call has the key. The model reads that, so it does not say which call. */
export async function takeKey(store: Store, call: CallAddress, key: string): Promise<void> {
  if (await store.callKeys.take(digestOfKey(key), call)) return;
  const problem = `Another open call has the key ${JSON.stringify(key)}, so this call was not deferred`;
  throw new MeanwhileError('key_conflict', `${problem}. A key can be used again once its call has ended.`);
}

/** Like `takeKey`, but it waits while the store refuses writes, as the rest of an owner's deferral does. */
export async function takeKeyWhenWritable(
  { store, clock }: Pick<Environment, 'store' | 'clock'>,
  call: CallAddress,
  key: string,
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

/** The call that a key or a token names. Throws `not_found` if there is none. */
export async function callNamedBy({ callKeys }: Store, keyOrToken: string): Promise<CallAddress> {
  const name = parseArgument('key or token', Name, keyOrToken);
  // The token comes first, so that a key which repeats it cannot get its result.
  const call = (await callKeys.find(digestOfToken(name))) ?? (await callKeys.find(digestOfKey(name)));
  if (!call) throw noSuchKey();
  return call;
}

/** It does not repeat what was given, which may be a token. */
export function noSuchKey(): MeanwhileError {
  return new MeanwhileError('not_found', 'No call has this key or token.');
}
