import type { ResultMetadata } from './tool-boxes.js';

const CALL_END_V1 = 'meanwhile.call-end/v1';

/** `unknown` is for a call that may or may not have run, because its host stopped or its conversation was copied. */
export type Ending = 'done' | 'failed' | 'denied' | 'cancelled' | 'stopped' | 'timed_out' | 'unknown';

/** The answer to a request for approval. */
export interface Decision {
  readonly approved: boolean;
  readonly reason?: string;
}

/** How a call ended. The times are in milliseconds since 1970, and are left out where they are not known. */
export interface CallEnd {
  readonly ending: Ending;
  readonly decision?: Decision;
  readonly startedAt?: number;
  readonly endedAt?: number;
}

export function writeCallEnd(end: CallEnd): ResultMetadata {
  return { type: CALL_END_V1, contents: JSON.stringify(end) };
}
