import type { Preview } from './file-change.js';

/** What a person is shown in order to decide a call. */
export interface ApprovalRequest {
  /** The input as JSON text: the model's, or the last edit of it. */
  readonly arguments: string;
  readonly preview?: Preview;
  /** When it is denied if nobody has decided. It is given only if the tool has `approvalTimeoutMs`. */
  readonly dueAt?: number;
  /** How often the call has asked before. It asks again if a deploy has changed what its tool makes of `arguments`. */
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
