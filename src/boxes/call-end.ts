import type { ToolCallId } from './call-id.js';
import { type FileChange, readChanges } from './file-change.js';
import type { ResultMetadata, ToolOutcome } from './tool-fields.js';

const CALL_END_V1 = 'meanwhile.call-end/v1';
const ENDINGS = ['done', 'failed', 'denied', 'cancelled', 'stopped', 'timed_out', 'unknown'] as const;

/**
 * How a call ended. `unknown` means that the call may or may not have run, because its process stopped or its
 * conversation was copied.
 */
export type Ending = (typeof ENDINGS)[number];

/** Why the job of a deferred call is no longer wanted. */
export type CancelReason = 'cancelled' | 'stopped' | 'timed_out' | 'deleted';

/** The answer to a request for approval. */
export interface Decision {
  /** Whether the call was allowed to run. */
  readonly approved: boolean;
  /** The reason that was given with the decision, which the model is told. */
  readonly reason?: string;
  /** Who decided, as the caller of `decide` named them. */
  readonly by?: string;
  /** Present if the call was denied because nobody had decided by its deadline. */
  readonly expired?: true;
}

/** A request for approval from a sub-agent or from one of its own sub-agents, with the answer. */
export interface ChildDecision {
  readonly callId: ToolCallId;
  readonly name: string;
  /** The call's input as JSON, cut off with `…` after 300 characters. */
  readonly arguments: string;
  readonly decision: Decision;
}

/** The counts of a script's calls, without its timers. A call that is neither done nor failed is open. */
export interface ScriptCounts {
  /** How many calls the script has made. */
  readonly calls: number;
  /** How many of the calls have succeeded. */
  readonly done: number;
  /** How many of the calls have ended in any other way than `done`. */
  readonly failed: number;
}

/**
 * How a call ended, as `readCallEnd` gives it. The runtime stores this value as JSON in a result's metadata, with the
 * type `meanwhile.call-end/v1`.
 */
export interface CallEnd {
  /** Whether the call succeeded, or why it did not. */
  readonly ending: Ending;
  /** The answer to the call's request for approval, if it made one. */
  readonly decision?: Decision;
  /**
   * Present if the tool never ran, because the call was cancelled or stopped while it waited for approval or a slot.
   */
  readonly neverStarted?: true;
  /** Present if the tool itself reported a timeout or an unknown outcome, so that the result's text is the tool's. */
  readonly fromTool?: true;
  /** The start of each run that a crash or a restart cut off. Nobody knows when those runs ended. */
  readonly earlierRuns?: readonly number[];
  /** When the tool's last run began, in milliseconds since 1970, if that is known and no crash cut that run off. */
  readonly startedAt?: number;
  /** When the call ended, in milliseconds since 1970, if that is known. */
  readonly endedAt?: number;
  /** For a sub-agent's call, the ID of the conversation that worked on the task. */
  readonly child?: string;
  /** The last 20 requests for approval that were decided while the sub-agent worked on this call. */
  readonly childDecisions?: readonly ChildDecision[];
  /** The last 16,000 characters that the tool had shown, if the call was cut short before the tool returned. */
  readonly output?: string;
  /** The files that the call changed. A call that failed can have changes too. */
  readonly changes?: readonly FileChange[];
  /** The input that the tool was given, as JSON, if an approver or `wrapCall` changed it. */
  readonly input?: string;
  /** If the call was a script, the counts of the calls that it made. */
  readonly script?: ScriptCounts;
  /** Present if a script made the call and the result's text is JSON. An empty text stands for `undefined`. */
  readonly json?: true;
  /** If a script made the call and it failed, the `value` of the error that the script got, as JSON. */
  readonly value?: string;
  /** Present if a script made the call and the tool succeeded, but the result was over a limit. */
  readonly dropped?: true;
  /** Present if a script made the call and the call had been deferred. */
  readonly deferred?: true;
  /** If a script made the call and it did not run, the earlier call whose result it was given. */
  readonly reused?: ToolCallId;
}

export function writeCallEnd(end: CallEnd): ResultMetadata {
  return { type: CALL_END_V1, contents: JSON.stringify(end) };
}

/**
 * Returns how a call ended, given its result from `readToolBox`. A result with no such record, as in storage format 1,
 * gives only `done` or `failed`.
 */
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
