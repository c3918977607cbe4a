import { type FileChange, readChanges } from './file-change.js';
import type { ResultMetadata, ToolOutcome } from './tool-boxes.js';

const CALL_END_V1 = 'meanwhile.call-end/v1';
const ENDINGS = ['done', 'failed', 'denied', 'cancelled', 'stopped', 'timed_out', 'unknown'] as const;

/** `unknown` is for a call that may or may not have run, because its host stopped or its conversation was copied. */
export type Ending = (typeof ENDINGS)[number];

/** The answer to a request for approval. */
export interface Decision {
  readonly approved: boolean;
  readonly reason?: string;
  /** Who decided, as the caller of `decide` named them. */
  readonly by?: string;
}

/** How a call ended. The times are in milliseconds since 1970, and are left out where they are not known. */
export interface CallEnd {
  readonly ending: Ending;
  readonly decision?: Decision;
  /** Present if it was cancelled or stopped while it awaited approval or a slot, so that its tool never ran. */
  readonly neverStarted?: true;
  readonly startedAt?: number;
  readonly endedAt?: number;
  /** The conversation that worked on it, for a sub-agent's call. */
  readonly child?: string;
  /** The last 16,000 characters that its tool had shown, if it was cut short before the tool returned. */
  readonly output?: string;
  /** The files that it changed. A call that failed can have some too. */
  readonly changes?: readonly FileChange[];
}

export function writeCallEnd(end: CallEnd): ResultMetadata {
  return { type: CALL_END_V1, contents: JSON.stringify(end) };
}

/** How a result's call ended. Of a result that does not record this, as in format 1, only its status is known. */
export function readCallEnd({ status, metadata }: ToolOutcome & { readonly metadata?: ResultMetadata }): CallEnd {
  const plain = { ending: status === 'ok' ? 'done' : 'failed' } as const;
  if (metadata?.type !== CALL_END_V1) return plain;
  try {
    const { ending, decision, neverStarted, startedAt, endedAt, child, output, changes } = JSON.parse(
      metadata.contents,
    ) as CallEnd;
    if (!ENDINGS.includes(ending)) return plain;
    const { approved, reason, by } = decision ?? {};
    return {
      ending,
      ...(typeof approved === 'boolean' && { decision: { approved, ...ofType('string', { reason, by }) } }),
      ...(neverStarted === true && { neverStarted }),
      ...ofType('number', { startedAt, endedAt }),
      ...ofType('string', { child, output }),
      ...readChanges(changes),
    };
  } catch {
    // An imported box can hold anything.
    return plain;
  }
}

function ofType<Fields extends object>(type: 'string' | 'number', fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => typeof value === type)) as Partial<Fields>;
}
