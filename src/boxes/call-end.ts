import type { ToolCallId } from './call-id.js';
import { type FileChange, readChanges } from './file-change.js';
import type { ResultMetadata, ToolOutcome } from './tool-fields.js';

const CALL_END_V1 = 'meanwhile.call-end/v1';
const ENDINGS = ['done', 'failed', 'denied', 'cancelled', 'stopped', 'timed_out', 'unknown'] as const;

/** `unknown` is for a call that may or may not have run, because its host stopped or its conversation was copied. */
export type Ending = (typeof ENDINGS)[number];

/** Why the job of a deferred call is no longer wanted. */
export type CancelReason = 'cancelled' | 'stopped' | 'timed_out' | 'deleted';

/** The answer to a request for approval. */
export interface Decision {
  readonly approved: boolean;
  readonly reason?: string;
  /** Who decided, as the caller of `decide` named them. */
  readonly by?: string;
  /** Present if the call was denied because nobody had decided by its deadline. */
  readonly expired?: true;
}

/** A request for approval that a sub-agent made, or one below it, and the answer to it. */
export interface ChildDecision {
  readonly callId: ToolCallId;
  readonly name: string;
  /** As JSON, but cut off with `…` after 300 characters. */
  readonly arguments: string;
  readonly decision: Decision;
}

/** A script's calls, without its timers. Those that are neither done nor failed are open. */
export interface ScriptCounts {
  readonly calls: number;
  readonly done: number;
  /** Every ending but `done`. */
  readonly failed: number;
}

/** How a call ended. The times are in milliseconds since 1970, and are left out where they are not known. */
export interface CallEnd {
  readonly ending: Ending;
  readonly decision?: Decision;
  /** Present if it was cancelled or stopped while it awaited approval or a slot, so that its tool never ran. */
  readonly neverStarted?: true;
  /** Present if the tool itself reported a timeout or an unknown outcome, so that the result's text is the tool's. */
  readonly fromTool?: true;
  /** When each run of its tool began that a crash or a restart cut off. Nobody knows when those runs ended. */
  readonly earlierRuns?: readonly number[];
  /** When the run of its tool began that was not cut off. */
  readonly startedAt?: number;
  readonly endedAt?: number;
  /** The conversation that worked on it, for a sub-agent's call. */
  readonly child?: string;
  /** The last 20 requests for approval that were decided while the sub-agent worked on this call. */
  readonly childDecisions?: readonly ChildDecision[];
  /** The last 16,000 characters that its tool had shown, if it was cut short before the tool returned. */
  readonly output?: string;
  /** The files that it changed. A call that failed can have some too. */
  readonly changes?: readonly FileChange[];
  /** The input that its tool was given, as JSON, if that was not the one asked for. */
  readonly input?: string;
  /** For a script's own call. */
  readonly script?: ScriptCounts;
  /** For a call that a script made: the result's text is JSON, or is empty for `undefined`. */
  readonly json?: true;
  /** For a call that a script made, and that failed: the `value` of the script's error, as JSON. */
  readonly value?: string;
  /** For a call that a script made: its tool succeeded, but the result was over a limit. */
  readonly dropped?: true;
  /** For a call that a script made: it had been deferred. */
  readonly deferred?: true;
  /** For a call that a script made, and that did not run: the earlier call whose result it was given. */
  readonly reused?: ToolCallId;
}

export function writeCallEnd(end: CallEnd): ResultMetadata {
  return { type: CALL_END_V1, contents: JSON.stringify(end) };
}

/** How a result's call ended. Of a result that does not record this, as in format 1, only its status is known. */
export function readCallEnd({ status, metadata }: ToolOutcome & { readonly metadata?: ResultMetadata }): CallEnd {
  const plain = { ending: status === 'ok' ? 'done' : 'failed' } as const;
  if (metadata?.type !== CALL_END_V1) return plain;
  try {
    const end = JSON.parse(metadata.contents) as CallEnd;
    const { ending, decision, neverStarted, startedAt, endedAt, child, output, changes } = end;
    const { input, script, json, value, dropped, deferred, reused, fromTool, earlierRuns, childDecisions } = end;
    if (!ENDINGS.includes(ending)) return plain;
    return {
      ending,
      ...(typeof decision?.approved === 'boolean' && { decision: readDecision(decision) }),
      ...(Array.isArray(childDecisions) && { childDecisions: childDecisions.flatMap(readChildDecision) }),
      ...(Array.isArray(earlierRuns) && { earlierRuns: earlierRuns.filter(Number.isFinite) }),
      ...(fromTool === true && { fromTool }),
      ...(neverStarted === true && { neverStarted }),
      ...(json === true && { json }),
      ...(dropped === true && { dropped }),
      ...(deferred === true && { deferred }),
      ...(script && {
        script: { calls: Number(script.calls), done: Number(script.done), failed: Number(script.failed) },
      }),
      ...ofType('number', { startedAt, endedAt }),
      ...ofType('string', { child, output, input, value, reused }),
      ...readChanges(changes),
    };
  } catch {
    // An imported box can hold anything.
    return plain;
  }
}

function readDecision({ approved, reason, by, expired }: Decision): Decision {
  return { approved, ...ofType('string', { reason, by }), ...(expired === true && { expired }) };
}

function readChildDecision(stored: Partial<ChildDecision> | null): ChildDecision[] {
  const { callId, name, arguments: input, decision } = stored ?? {};
  if (typeof callId !== 'string' || typeof name !== 'string' || typeof input !== 'string') return [];
  return typeof decision?.approved === 'boolean'
    ? [{ callId, name, arguments: input, decision: readDecision(decision) }]
    : [];
}

function ofType<Fields extends object>(type: 'string' | 'number', fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => typeof value === type)) as Partial<Fields>;
}
