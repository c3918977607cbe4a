import { type ErrorCode, MeanwhileError } from '../base/errors.js';

const TRANSIENT = new Set<ErrorCode>([
  'codex_exited',
  'codex_timeout',
  'codex_protocol',
  'provider_unreachable',
  'provider_error',
  'rate_limited',
]);

export interface FailureDetails {
  readonly cause?: unknown;
  readonly resetsAt?: number;
  readonly retryAfterMs?: number;
  readonly overloaded?: boolean;
  readonly transient?: boolean;
  readonly withoutReason?: boolean;
}

/** A failure of Codex or of the provider behind it. */
export class CodexError extends MeanwhileError {
  override readonly name = 'CodexError';
  /** When the usage limit resets, in milliseconds since 1970, if that is known. */
  readonly resetsAt?: number;
  /** How many milliseconds the provider asked the caller to wait, if that is known. */
  readonly retryAfterMs?: number;
  readonly #overloaded: boolean;
  readonly #transient: boolean;
  readonly #withoutReason: boolean;

  constructor(code: ErrorCode, message: string, details: FailureDetails = {}) {
    super(code, message, details);
    this.resetsAt = details.resetsAt;
    this.retryAfterMs = details.retryAfterMs;
    this.#overloaded = details.overloaded ?? code === 'rate_limited';
    this.#transient = details.transient ?? TRANSIENT.has(code);
    this.#withoutReason = details.withoutReason ?? false;
  }

  /** Whether the provider answered with HTTP 500, whose body Codex drops. */
  get withoutReason(): boolean {
    return this.#withoutReason;
  }

  /** Whether the provider is limiting the rate of requests or is out of capacity, which can take minutes to pass. */
  get overloaded(): boolean {
    return this.#overloaded;
  }

  /** Whether the same work may well succeed on a fresh thread, with nothing changed. */
  get transient(): boolean {
    return this.#transient;
  }
}
