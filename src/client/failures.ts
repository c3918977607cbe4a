import { type ErrorCode, MeanwhileError, messageOf } from '../base/errors.js';
import type { Lifetime } from './lifetime.js';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3000;

/** A server or a proxy that answers with one of these may well take the same request a moment later. */
const PASSING_STATUSES = [408, 429, 502, 503, 504];

/** What a proxy means by a status, when its body is not one of ours. */
const CODES: Readonly<Record<number, ErrorCode>> = { 401: 'unauthorized', 403: 'unauthorized', 413: 'limit_exceeded' };

export interface ErrorBody {
  readonly error: { readonly code: ErrorCode; readonly message: string };
}

/** A failure that another try may not meet. */
export class PassingError extends MeanwhileError {}

export function unreachable(problem: string, cause?: unknown): PassingError {
  return new PassingError('unreachable', `The connection to the server failed: ${problem}.`, { cause });
}

/** `fetch` says only that it failed, and keeps the reason in its error's cause. */
export function networkFailure(error: unknown): PassingError {
  return unreachable(messageOf((error instanceof Error && error.cause) || error), error);
}

export function badResponse(what: string): MeanwhileError {
  return new MeanwhileError('bad_response', `The answer is not that of a Meanwhile server: ${what}. Check the URL.`);
}

export function parseJson<T>(text: string): T {
  try {
    return JSON.parse(text) as T;
  } catch {
    throw badResponse('it is not JSON');
  }
}

export function holding<T>(answer: T, field: keyof T & string): T {
  if (answer?.[field] === undefined) throw badResponse(`it has no "${field}"`);
  return answer;
}

export function responseError(status: number, body: string): MeanwhileError {
  const passing = PASSING_STATUSES.includes(status);
  const { code, message } = errorIn(body) ?? {};
  if (typeof code === 'string' && typeof message === 'string') {
    return new (passing ? PassingError : MeanwhileError)(code, message);
  }
  const problem = `its status is ${status}`;
  // A proxy's own error page says nothing of the request.
  if (passing || status >= 500) return unreachable(problem);
  const known = CODES[status];
  return known ? new MeanwhileError(known, `The request was refused with status ${status}.`) : badResponse(problem);
}

function errorIn(body: string): Partial<ErrorBody['error']> | undefined {
  try {
    return (JSON.parse(body) as ErrorBody).error;
  } catch {
    return undefined;
  }
}

/** The pauses between the tries of one piece of work. */
export class Retries {
  readonly #life: Lifetime;
  readonly #limitMs: number;
  #since = performance.now();
  #failures = 0;

  constructor(life: Lifetime, limitMs: number) {
    this.#life = life;
    this.#limitMs = limitMs;
  }

  get failures(): number {
    return this.#failures;
  }

  /** The server has been heard from, so the time and the pauses start again. */
  reset(): void {
    this.#since = performance.now();
    this.#failures = 0;
  }

  /** Resolves when it is time for the next try. Throws `error` if there is to be none. */
  async after(error: unknown): Promise<void> {
    this.#life.signal.throwIfAborted();
    if (!(error instanceof PassingError) || performance.now() - this.#since >= this.#limitMs) throw error;
    const pause = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** this.#failures);
    this.#failures += 1;
    // Add jitter, so that the clients of a restarted server do not all come back at once.
    await this.#life.sleep(pause * (0.5 + Math.random() / 2));
  }
}
