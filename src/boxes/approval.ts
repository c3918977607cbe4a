import type { Preview } from './file-change.js';

/** What a person is shown in order to decide a call. */
export interface ApprovalRequest {
  /** The call's input as JSON text: the model's input, or the last edit of it. */
  readonly arguments: string;
  /** What the call would do, if its tool has a `preview`. */
  readonly preview?: Preview;
  /**
   * When the call is denied if nobody has decided, in milliseconds since 1970. Present only if the tool has
   * `approvalTimeoutMs`.
   */
  readonly dueAt?: number;
  /**
   * How often the call has asked before. A call asks again if a deploy has changed what its tool makes of `arguments`.
   * Absent for the first request.
   */
  readonly repeat?: number;
  /** Present with `repeat`: the input that the tool would now be given, as JSON. */
  readonly parsed?: string;
}

/** The request's own fields, out of a value that has others too. */
export function requestOf(source: ApprovalRequest & { readonly defaultDeadline?: true }): ApprovalRequest {
  const { preview, dueAt, defaultDeadline, repeat, parsed } = source;
  return {
    arguments: source.arguments,
    ...(preview && { preview }),
    ...(dueAt !== undefined && !defaultDeadline && { dueAt }),
    ...(repeat && { repeat, parsed }),
  };
}
