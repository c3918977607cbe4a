/**
 * Why a conversation cannot go on by itself. Mend the cause, and then call `retry` or send a message. A star marks a
 * fault that is tried again before it stalls the conversation. A finished response starts the count of tries again.
 *
 * | Code | Cause | Remedy |
 * | --- | --- | --- |
 * | `not_signed_in` | There is no login, or the provider answered 401. | Run `meanwhile login`, or set `OPENAI_API_KEY` and restart. |
 * | `usage_limit` | The plan's limit or the quota is used up. | Wait until the stall's `resetsAt`. |
 * | `rate_limited`* | The provider answered any other 429. | Wait. |
 * | `unknown_model` | The model is not offered, or the provider answered 404. | Correct `model` or the provider's address. |
 * | `context_overflow`* | The newest message does not fit even after a checkpoint, or the instructions fill over three quarters of the window. | Shorten the text, or use a larger model. |
 * | `provider_unreachable`* | No connection could be made. | Check the network and the provider's address. |
 * | `provider_error`* | The provider answered 5xx, or a response broke off. | Wait. |
 * | `provider_refused` | A content filter, a refusal or any other 4xx ended the turn. | Change what the message names, or `fork` from before it. |
 * | `output_limit` | The model ran out of output tokens. | Ask for less, or lower `effort`. |
 * | `turn_failed` | The failure is of no known kind. | Read Codex's words in the message. |
 * | `turn_timeout` | A response outlasted `limits.responseMs`. | Retry, or raise the limit. |
 * | `runaway` | Ten responses in a row had only malformed calls, or `limits.unattendedRequests` was reached. | Send a correction, or retry. |
 * | `instructions_failed`*, `tools_failed`* | A function of the agent threw or hung, or a tenant's MCP server is out of reach. | Mend the cause, which is in the log. |
 * | `budget_exceeded` | The budget is used up. | Raise it with `update`. |
 * | `checkpoint_failed` | The model gave no summary. | Retry. |
 * | `crash_loop`* | The process died four times in one turn. | Find what kills it. |
 * | `restored` | This work was unfinished in the backup from which the store was restored. | Check what has happened since, and then `retry` or `stop`. A message only waits. |
 * | `codex_missing`, `codex_exited`*, `codex_timeout`*, `codex_protocol`*, `codex_refused` | Codex cannot be run, ended, hung, wrote something unreadable or rejected a request. | Run `meanwhile doctor`. |
 * | `limit_exceeded` | The history would take over half of Node's heap. | Raise `--max-old-space-size`, or fork an earlier part. |
 * | `store_failed` | The store refuses to read or write. | Free some disk space, or bring the database back. |
 * | `store_damaged` | A stored record cannot be read, or does not fit its checksum. | Run `meanwhile doctor`. |
 * | `unknown_agent` | A deploy has removed or renamed the agent of a sub-agent's conversation. | Give the task to another sub-agent. |
 *
 * Codex does not pass `Retry-After` on. So after a rate limit, each wait is at least as long as Codex's own last wait,
 * up to two minutes. `status().retry` says when the next try is. `retry` tries at once, and a message does not.
 */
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
