// How both stores find a call from outside its conversation. `call_keys` has a row for each key and each context that has used
// it, by their digests, so that tenants share no keys. A row stays when its call ends, so that a repeated webhook is told so,
// until another call with that context or in that conversation takes the key, or the conversation is deleted.
//
// An owner stores a token's digest in the conversation's key table, in the write that defers the call. An index on those
// entries finds it, so a call without a key costs no further write.
import type { ToolCallId } from '../boxes/call-id.js';
import { callOfTokenKey } from '../domain/keys.js';
import { checksumOfText } from './checksum.js';
import { changed, damaged } from './damage.js';
import { keyValueOf } from './rows.js';
import type { CallAddress, Identity } from './store.js';

/** How many calls a search for one key gives. Every tenant may have used the same key. */
export const MAX_KEYED_CALLS = 10;

export interface CallKeyRow extends CallAddress {
  readonly checksum: number;
}

export interface TokenRow extends Identity {
  readonly key: string;
  readonly value: string;
}

export function checksumOfCallKey(digest: string, callId: ToolCallId): number {
  return checksumOfText(digest + callId) | 0;
}

export function callOfKeyRow(digest: string, { checksum, ...call }: CallKeyRow): CallAddress {
  if (checksum !== checksumOfCallKey(digest, call.callId)) throw damaged(changed('the key of a call'), call.id);
  return call;
}

export function callOfTokenRow({ id, incarnation, key, value }: TokenRow): CallAddress {
  keyValueOf(id, [key, value]);
  return { id, incarnation, callId: callOfTokenKey(key) };
}
