import { MeanwhileError } from '../base/errors.js';

/**
 * A call's ID, written `<session>/<sequence>`. The session is twelve bytes in lowercase hex, and the sequence counts
 * the conversation's calls from 1.
 */
export type ToolCallId = string;

export const SESSION_BYTES = 12;

export function sessionToHex(session: Uint8Array): string {
  if (!(session instanceof Uint8Array) || session.length !== SESSION_BYTES) {
    throw new MeanwhileError('invalid_argument', `A session is a Uint8Array of ${SESSION_BYTES} bytes.`);
  }
  return Array.from(session, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** Returns the session and the sequence of a call ID, or `undefined` if the text is not a call ID. */
export function parseCallId(callId: string): { session: string; sequence: number } | undefined {
  const [, session, digits] = /^([0-9a-f]{24})\/([1-9]\d{0,14})$/.exec(callId) ?? [];
  return session === undefined ? undefined : { session, sequence: Number(digits) };
}
