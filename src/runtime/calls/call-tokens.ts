// The token that `defer` returns lets its holder end one call, with no other credentials. Only its digest is stored.
import { createHash } from 'node:crypto';
import type { ToolCallId } from '../../boxes/call-id.js';
import { findCall, stageOf } from '../../domain/calls.js';
import { laterTokenKey, tokenKey } from '../../domain/keys.js';
import { readCommand } from '../../store/posted.js';
import type { Description, Store } from '../../store/store.js';
import { Name } from '../arguments.js';

export function digestOfToken(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

/**
 * The ID of the call with this number in the conversation `id`, if `token` may resolve it. `loaded` is that conversation, if it
 * is loaded here. Digests are compared, so the time that this takes says nothing about the token.
 */
export async function callOfToken(
  store: Store,
  { id, sequence, token }: { readonly id: string; readonly sequence: number; readonly token: string },
  loaded: Pick<Description, 'id' | 'incarnation' | 'session'> | undefined,
): Promise<ToolCallId | undefined> {
  const digest = digestOfToken(token);
  // A description reads every open call, so a webhook for each call of a long list would cost the square of its length.
  const ofLoaded = `${loaded?.session}/${sequence}`;
  if (loaded && (await store.readKey(loaded, tokenKey(ofLoaded))) === digest) return ofLoaded;
  const description = Name.safeParse(id).success ? await store.describe(id) : undefined;
  if (!description) return undefined;
  const callId = `${description.session}/${sequence}`;
  return (await hasToken(store, description, callId, digest)) ? callId : undefined;
}

/** Whether a run of the call has given out the token with this digest. It only reads, as anybody may be asking. */
async function hasToken(store: Store, description: Description, callId: ToolCallId, digest: string): Promise<boolean> {
  // A worker gives out the token as soon as it has posted the deferral, which the owner may not have read yet.
  const call = findCall(description.calls, callId);
  const remote = call && stageOf(call) === 'remote';
  for (const text of (remote && (await store.describeWithCommands(description.id))?.commands) || []) {
    const command = readCommand(text);
    if (command.type === 'defer' && command.callId === callId && command.deferral.tokenDigest === digest) return true;
  }
  for (const key of [tokenKey(callId), laterTokenKey(callId, digest)])
    if ((await store.readKey(description, key)) === digest) return true;
  return false;
}
