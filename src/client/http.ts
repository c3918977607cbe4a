import { createParser } from 'eventsource-parser';
import { MeanwhileError } from '../base/errors.js';
import { exactJson } from './arguments.js';
import {
  badResponse,
  type ErrorBody,
  holding,
  networkFailure,
  PassingError,
  parseJson,
  Retries,
  responseError,
  unreachable,
} from './failures.js';
import { Lifetime } from './lifetime.js';
import type { FetchResponse, Settings } from './settings.js';

/** How much longer than `timeoutMs` a request may take while the server answers others. */
const PATIENCE_MS = 60_000;
/** The slowest upload that is waited for: 4 kB a second. */
const CHARS_PER_MS = 4;
const LONGEST_KEEP_ALIVE_MS = 15_000;

export interface Call {
  readonly method: 'GET' | 'PUT' | 'PATCH' | 'POST' | 'DELETE';
  /** Under `/v1/`. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: object;
  /** A repeat could do harm or give another answer, so it is tried only once, and waited for longer. */
  readonly once?: boolean;
  /** The server may work on it for long, so it is waited for longer. */
  readonly slow?: boolean;
  /** The caller has its own way to go on from a failure, so it is tried only once. */
  readonly brief?: boolean;
}

export interface Reply<T> {
  readonly status: number;
  readonly value: T;
  /** Whether an earlier try may have reached the server too. */
  readonly repeated: boolean;
}

interface Opened {
  readonly response: FetchResponse;
  readonly chunks: AsyncGenerator<Uint8Array, void>;
}

/** The requests of one client: each with a limit on silence, and tried again where that is safe. */
export class Http {
  readonly life = new Lifetime();
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  get images(): Settings['images'] {
    return this.#settings.images;
  }

  /** `field` is one that the answer always has. It tells a Meanwhile server from another that answers with JSON. */
  async json<T>(call: Call, field?: keyof T & string): Promise<T> {
    const { value } = await this.request<T>(call);
    return field === undefined ? value : holding(value, field);
  }

  async request<T>(call: Call, life = this.life): Promise<Reply<T>> {
    const retries = new Retries(life, call.once || call.brief ? 0 : this.#settings.retryMs);
    for (;;) {
      const attempt = life.child();
      try {
        const repeated = retries.failures > 0;
        const { response, chunks } = await this.#open(call, attempt, repeated);
        const text = await textOf(chunks);
        return {
          status: response.status,
          value: response.status === 204 ? (undefined as T) : parseJson<T>(text),
          repeated,
        };
      } catch (error) {
        attempt.end();
        await retries.after(error);
      } finally {
        attempt.end();
      }
    }
  }

  /** The body, as it comes. Once a part has been given out, a failure is final. */
  async *download(call: Call): AsyncGenerator<Uint8Array, void> {
    const retries = new Retries(this.life, this.#settings.retryMs);
    for (let hasBegun = false; ; ) {
      const attempt = this.life.child();
      try {
        const { response, chunks } = await this.#open(call, attempt, retries.failures > 0);
        checkType(response, 'application/x-ndjson');
        for await (const chunk of chunks) {
          hasBegun = true;
          yield chunk;
        }
        return;
      } catch (error) {
        if (hasBegun) throw error;
        attempt.end();
        await retries.after(error);
      } finally {
        attempt.end();
      }
    }
  }

  /** The events of one connection. It never returns: a stream's end is a lost connection. */
  async *events<T extends { readonly type: string }>(
    call: Call,
    life: Lifetime,
    onAlive = () => {},
  ): AsyncGenerator<T, never> {
    const keepAliveMs = Math.min(LONGEST_KEEP_ALIVE_MS, Math.floor(this.#settings.timeoutMs / 3));
    const attempt = life.child();
    try {
      const { response, chunks } = await this.#open({ ...call, query: { ...call.query, keepAliveMs } }, attempt, false);
      checkType(response, 'text/event-stream');
      const decoder = new TextDecoder();
      const frames: string[] = [];
      const parser = createParser({ onEvent: ({ data }) => frames.push(data), onComment: onAlive });
      for await (const chunk of chunks) {
        parser.feed(decoder.decode(chunk, { stream: true }));
        for (const frame of frames.splice(0)) {
          const event = parseJson<T>(frame);
          if (event.type !== 'error') {
            yield event;
            continue;
          }
          const { code, message } = (event as T & ErrorBody).error;
          // The next server can carry on after one that is shutting down, and newer credentials after those that expired.
          throw new (code === 'closed' || code === 'unauthorized' ? PassingError : MeanwhileError)(code, message);
        }
      }
      throw unreachable('the stream ended');
    } finally {
      attempt.end();
    }
  }

  /** The one event of a route that waits. The wait is as long as the server keeps showing that it is alive. */
  async wait<T extends { readonly type: string }>(call: Call, type: T['type'], life: Lifetime): Promise<T> {
    const retries = new Retries(life, this.#settings.retryMs);
    for (;;) {
      try {
        for await (const event of this.events<T>(call, life, () => retries.reset()))
          if (event.type === type) return event;
      } catch (error) {
        await retries.after(error);
      }
    }
  }

  /** Resolves once the server has taken the request. Ending `attempt` gives up the connection. */
  async #open(call: Call, attempt: Lifetime, repeated: boolean): Promise<Opened> {
    const body = call.body && exactJson(call.body);
    const extraMs = (body?.length ?? 0) / CHARS_PER_MS + (call.once || call.slow || repeated ? PATIENCE_MS : 0);
    const waiting = attempt.child();
    this.#untilSilent(waiting, extraMs).then(
      () => attempt.end(this.#silence()),
      () => undefined,
    );
    const response = await this.#fetch(call, body, attempt).finally(() => waiting.end());
    const chunks = this.#chunksOf(response, attempt);
    if (response.ok) return { response, chunks };
    // The status decides, even if the body is cut short.
    throw responseError(response.status, await textOf(chunks).catch(() => ''));
  }

  async #fetch(
    { method, path, query = {} }: Call,
    body: string | undefined,
    attempt: Lifetime,
  ): Promise<FetchResponse> {
    const { signal } = attempt;
    signal.throwIfAborted();
    const headers = await attempt.race(this.#settings.headers());
    if (body !== undefined) headers['content-type'] = 'application/json';
    const url = new URL(this.#settings.base + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const send = async () => this.#settings.fetch(url.href, { method, headers, body, signal });
    return attempt.race(send().catch((error) => Promise.reject(networkFailure(error))));
  }

  /**
   * Resolves when a request has gone unanswered for too long. `fetch` does not tell how an upload is going, so a request
   * that may be slow is given `extraMs` more, for as long as the server answers small requests on the side.
   */
  async #untilSilent(waiting: Lifetime, extraMs: number): Promise<void> {
    const { timeoutMs } = this.#settings;
    if (extraMs < timeoutMs / 2) return waiting.sleep(timeoutMs);
    for (const end = performance.now() + timeoutMs + extraMs; performance.now() < end; ) {
      await waiting.sleep(timeoutMs / 2);
      if (!(await this.#answers(waiting))) break;
    }
    waiting.signal.throwIfAborted();
  }

  async #answers(waiting: Lifetime): Promise<boolean> {
    const probe = waiting.child();
    try {
      await textOf((await this.#open({ method: 'GET', path: 'conversations?limit=1' }, probe, false)).chunks);
      return true;
    } catch (error) {
      return !(error instanceof PassingError);
    } finally {
      probe.end();
    }
  }

  /** Only the time spent waiting for a chunk counts as silence, so a slow reader is not taken for a dead server. */
  async *#chunksOf({ body }: FetchResponse, attempt: Lifetime): AsyncGenerator<Uint8Array, void> {
    const reader = body?.getReader();
    if (!reader) return;
    // A `fetch` that calls a handler directly has no connection for the signal to close.
    attempt.signal.addEventListener('abort', () => reader.cancel().catch(() => undefined));
    for (;;) {
      const timer = setTimeout(() => attempt.end(this.#silence()), this.#settings.timeoutMs);
      const read = reader.read().catch((error) => Promise.reject(networkFailure(error)));
      const { done, value } = await attempt.race(read).finally(() => clearTimeout(timer));
      attempt.signal.throwIfAborted();
      if (done) return;
      yield value;
    }
  }

  #silence(): PassingError {
    return unreachable(`it was silent for ${this.#settings.timeoutMs} ms`);
  }
}

function checkType({ headers }: FetchResponse, type: string): void {
  if (!headers.get('Content-Type')?.startsWith(type)) throw badResponse(`it is not ${type}`);
}

async function textOf(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  for await (const chunk of chunks) text += decoder.decode(chunk, { stream: true });
  return text + decoder.decode();
}
