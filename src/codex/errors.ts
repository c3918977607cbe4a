import { type ErrorCode, MeanwhileError } from '../boxes/errors.js';

const TRANSIENT = new Set<ErrorCode>([
  'codex_exited',
  'codex_timeout',
  'codex_protocol',
  'provider_unreachable',
  'provider_error',
  'rate_limited',
]);

/** A failure of Codex or of the provider behind it. */
export class CodexError extends MeanwhileError {
  override readonly name = 'CodexError';

  /** Whether the same work may well succeed on a fresh thread, with nothing changed. */
  get transient(): boolean {
    return TRANSIENT.has(this.code);
  }
}
