import type { ToolCallId } from '../boxes/call-id.js';
// A conversation's key table maps each message key that a user gave to a digest of that message. It also holds entries
// of our own, whose names open with a line break, which a user's key cannot hold.

/** Its value is the number of boxes that history had when the message with this key arrived. */
export function positionKey(messageKey: string): string {
  return `\nposition ${messageKey}`;
}

/** Its value is the digest of the token that may resolve this call. */
export function tokenKey(callId: ToolCallId): string {
  return `\ntoken ${callId}`;
}

/** It is there if this call of a sub-agent ended while its task was still on the way to the child. */
export function withdrawnKey(callId: ToolCallId): string {
  return `\nwithdrawn ${callId}`;
}

/** Whether an entry is about a message, and so belongs in a full export. */
export function isMessageKey(key: string): boolean {
  return !key.startsWith(tokenKey('')) && !key.startsWith(withdrawnKey(''));
}
