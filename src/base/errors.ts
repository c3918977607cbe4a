/** Why a conversation cannot go on by itself. `docs/guarantees.md` gives the remedy for each. */
export type StallCode =
  | 'not_signed_in'
  | 'usage_limit'
  | 'rate_limited'
  | 'unknown_model'
  | 'context_overflow'
  | 'provider_unreachable'
  | 'provider_error'
  | 'provider_refused'
  | 'output_limit'
  | 'turn_failed'
  | 'turn_timeout'
  | 'runaway'
  | 'instructions_failed'
  | 'tools_failed'
  | 'budget_exceeded'
  | 'checkpoint_failed'
  | 'crash_loop'
  | 'restored'
  | 'codex_missing'
  | 'codex_exited'
  | 'codex_timeout'
  | 'codex_protocol'
  | 'codex_refused'
  | 'limit_exceeded'
  | 'store_failed'
  | 'store_damaged'
  | 'unknown_agent';

/** Why a conversation makes no model requests until somebody acts. Its input is kept, and its tools go on. */
export interface Stall {
  /** The cause, as a stable code to branch on. */
  readonly code: StallCode;
  /** What happened, and what to do about it. */
  readonly message: string;
  /** For `usage_limit`, when the limit resets, in milliseconds since 1970, if the provider says so. */
  readonly resetsAt?: number;
}

/**
 * The `code` of a `MeanwhileError`. A code never changes its meaning, and later releases may add more codes. Besides
 * the codes of a stall, a program most often meets these:
 *
 * - `invalid_argument`, `invalid_tool` and `invalid_history`: an option, a tool's definition or a history is wrong.
 * - `invalid_state`: the conversation or the call cannot do that at present.
 * - `invalid_answer`: the model's answer did not fit the schema that `ask` was given.
 * - `not_found` and `already_exists`: the ID or name is unknown, or is taken.
 * - `key_conflict`: the key belongs to another message or another open call.
 * - `busy`: other work is in the way. The message says whether the command will still take effect.
 * - `stopped`, `cancelled`, `timed_out` and `closed`: a wait or a call was ended early, for that reason.
 * - `store_too_new` and `unknown_command`: a newer release shares the store, so upgrade every process.
 * - `missing_dependency`: an optional package is not installed. The message gives the command that installs it.
 * - `unreachable` and `bad_response`: a server gave no answer, or not the expected one.
 */
export type ErrorCode =
  | StallCode
  | 'invalid_argument'
  | 'invalid_tool'
  | 'invalid_history'
  | 'invalid_state'
  | 'invalid_answer'
  | 'not_stalled'
  | 'not_restartable'
  | 'not_found'
  | 'already_exists'
  | 'busy'
  | 'key_conflict'
  | 'cursor_foreign'
  | 'cursor_expired'
  | 'stopped'
  | 'cancelled'
  | 'timed_out'
  | 'unknown_command'
  | 'closed'
  | 'interrupted'
  | 'shim_unusable'
  | 'store_too_new'
  | 'listen_failed'
  | 'mcp_unavailable'
  | 'missing_dependency'
  // The server refuses a request.
  | 'unauthorized'
  | 'forbidden'
  | 'forbidden_host'
  | 'forbidden_origin'
  | 'method_not_allowed'
  | 'unsupported_media_type'
  | 'internal'
  // The client gets no answer, or one that is not the server's.
  | 'unreachable'
  | 'bad_response';

/**
 * The class of every error that Meanwhile throws. Branch on `code`, because the message is for people and may change.
 */
export class MeanwhileError extends Error {
  override readonly name: string = 'MeanwhileError';
  /** The cause, as a stable code to branch on. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function cancelledWait(signal: AbortSignal | undefined): MeanwhileError {
  return new MeanwhileError('cancelled', 'The wait was cancelled. The work goes on.', { cause: signal?.reason });
}

/** The text of anything that can be thrown. */
export function messageOf(error: unknown): string {
  try {
    if (error instanceof Error) return String(error.message || error.name);
    return typeof error === 'object' ? JSON.stringify(error) : String(error);
  } catch {
    return 'An error that cannot be shown as text.';
  }
}

export function hasCode<C extends ErrorCode>(error: unknown, code: C): error is MeanwhileError & { code: C } {
  return error instanceof MeanwhileError && error.code === code;
}
