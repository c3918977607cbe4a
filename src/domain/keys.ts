// A conversation's key table maps each key that a user gave to its message. It also holds entries of our own, whose
// names open with a line break, which a user's key cannot hold.
import { MeanwhileError } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { decodeFields, encodeFields } from '../boxes/fields.js';

/** The value of a user's key, or of a `taskKey`. */
export interface KeyedMessage {
  readonly digest: string;
  readonly messageId: string;
}

export function writeKeyedMessage({ digest, messageId }: KeyedMessage): string {
  return encodeFields([digest, messageId]);
}

export function readKeyedMessage(value: string): KeyedMessage {
  const [digest = '', messageId = ''] = decodeFields(value) ?? [];
  return { digest, messageId };
}

export function isUsersKey(key: string): boolean {
  return !key.startsWith('\n');
}

/** Its value is the number of boxes that history had when the message with this key arrived. */
export function positionKey(messageKey: string): string {
  return `\nposition ${messageKey}`;
}

/** In a child: the key of the task that this call of its parent gives it. */
export function taskKey(callId: ToolCallId): string {
  return `\ntask ${callId}`;
}

/** Its value is the digest of the token that may resolve this call. */
export function tokenKey(callId: ToolCallId): string {
  return `\ntoken ${callId}`;
}

/** The call that a `tokenKey` or a `laterTokenKey` is for. */
export function callOfTokenKey(key: string): ToolCallId {
  return key.split(' ')[1] ?? '';
}

/** It is there if a later run of the call has given out the token with this digest. */
export function laterTokenKey(callId: ToolCallId, digest: string): string {
  return `${tokenKey(callId)} ${digest}`;
}

/** It is there if this call was called off while a worker had it. Its value is the `CancelReason`. */
export function recalledKey(callId: ToolCallId): string {
  return `\nrecalled ${callId}`;
}

/** It is there if this call of a sub-agent ended while its task was still on the way to the child. */
export function stoppedTaskKey(callId: ToolCallId): string {
  return `\nwithdrawn ${callId}`;
}

/** It is there if the message with this ID was withdrawn. */
export function withdrawnMessageKey(messageId: string): string {
  return `\nwithdrawn-message ${messageId}`;
}

export function keyConflict(key: string): MeanwhileError {
  return new MeanwhileError('key_conflict', `The key ${JSON.stringify(key)} was already used for another message.`);
}
