import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { type ErrorCode, MeanwhileError } from '../index.js';

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  invalid_argument: 400,
  invalid_history: 400,
  cursor_foreign: 400,
  unauthorized: 401,
  forbidden: 403,
  forbidden_host: 403,
  forbidden_origin: 403,
  not_found: 404,
  method_not_allowed: 405,
  already_exists: 409,
  busy: 409,
  invalid_state: 409,
  restored: 409,
  key_conflict: 409,
  cursor_expired: 410,
  limit_exceeded: 413,
  unsupported_media_type: 415,
  unknown_agent: 422,
  closed: 503,
  store_failed: 503,
  tools_failed: 503,
};

/** For the OpenAPI document. */
export const STATUS_LIST = Object.entries(STATUSES)
  .map(([code, status]) => `\`${code}\` ${status}`)
  .join(', ');

/** An error with the status and the body that the client gets. */
export class Problem extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }

  get status(): ContentfulStatusCode {
    return STATUSES[this.code] ?? 500;
  }

  get body() {
    return { error: { code: this.code, message: this.message } };
  }
}

export function problemOf(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof MeanwhileError) return new Problem(error.code, error.message);
  if (error instanceof HTTPException && error.status === 415) {
    return new Problem('unsupported_media_type', 'Send the body with Content-Type: application/json.');
  }
  if (error instanceof HTTPException && error.status === 400) return new Problem('invalid_argument', error.message);
  return new Problem('internal', 'The server failed to handle this request. Its log says where.');
}

/** Where an error was thrown, without its message, which may quote a conversation. */
export function errorLocation(error: unknown): { name: string; stack: string } {
  if (!(error instanceof Error)) return { name: typeof error, stack: '' };
  const frames = (error.stack ?? '').split('\n').slice(error.message.split('\n').length);
  return { name: error.name, stack: frames.join('\n') };
}
