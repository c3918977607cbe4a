import type { ToolCallId } from '../../boxes/call-id.js';
import { findCall } from '../../domain/control.js';
import { tokenKey } from '../../domain/keys.js';
import type { Description, Store } from '../../store/store.js';
import type { Command } from '../actor/commands.js';

/** The digest of a deferred call's token. It only reads, as anybody may be asking. */
export async function tokenDigestOf(
  store: Store,
  { id, control }: Description,
  callId: ToolCallId,
): Promise<string | undefined> {
  // A worker gives out the token as soon as it has posted the deferral, which the owner may not have read yet.
  const remote = findCall(control, callId)?.phase.kind === 'remote';
  for (const text of (remote && (await store.cluster?.describeWithMail(id))?.commands) || []) {
    const command = JSON.parse(text) as Command;
    if (command.type === 'defer' && command.callId === callId) return command.deferral.tokenDigest;
  }
  return store.readKey(id, tokenKey(callId));
}
