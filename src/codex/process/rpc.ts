import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import { isJsonObject } from '../../base/json-text.js';
import { CodexError } from '../errors.js';
import { Child, type Command } from './child.js';

/** Codex's queues hold 128 messages, and past that it may drop a request without reporting an error. */
const MAX_IN_FLIGHT = 32;
const OVERLOADED = -32001;
const OVERLOAD_RETRIES = 6;

export type Params = Record<string, unknown>;

export interface RpcHandlers {
  notification(method: string, params: Params): void;
  /** Returns false for a request that it will not answer, which is then refused. */
  request(method: string, params: Params, reply: (result: unknown) => void): boolean;
}

/** Codex never answers a line that holds a lone surrogate, in a key or a value. `JSON.stringify` escapes just those. */
function wellFormed(json: string): string {
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === '\\\\' ? found : '\ufffd'));
}

/** JSON-RPC with one Codex process. Every request ends: with its answer, at its deadline, or with the process. */
export class Rpc {
  readonly ended: Promise<CodexError>;
  readonly #child: Child;
  readonly #handlers: RpcHandlers;
  readonly #timeoutMs: number;
  readonly #pending = new Map<unknown, (reply: Params | CodexError) => void>();
  readonly #waiting: (() => void)[] = [];
  #inFlight = 0;
  #lastId = 0;
  #linesRead = 0;
  #end: CodexError | undefined;

  constructor(command: Command, handlers: RpcHandlers, timeoutMs: number) {
    this.#handlers = handlers;
    this.#timeoutMs = timeoutMs;
    this.#child = new Child(command, (line) => this.#receive(line));
    this.ended = this.#child.ended.then((error) => {
      this.#end = error;
      for (const settle of this.#pending.values()) settle(error);
      return error;
    });
  }

  get alive(): boolean {
    return !this.#end;
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  async request<T>(method: string, params: Params, schema: z.ZodType<T>): Promise<T> {
    if (this.#inFlight < MAX_IN_FLIGHT) this.#inFlight += 1;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      for (let attempt = 0; ; attempt += 1) {
        const { result, error } = await this.#exchange(method, params);
        if (!isJsonObject(error)) {
          const parsed = schema.safeParse(result);
          if (parsed.success) return parsed.data;
          throw new CodexError('codex_protocol', `Codex answered ${method} in a form that this release does not know.`);
        }
        if (error.code !== OVERLOADED)
          throw new CodexError('codex_refused', `Codex refused ${method}: ${error.message}`);
        if (attempt === OVERLOAD_RETRIES) throw new CodexError('codex_timeout', `Codex stayed too busy for ${method}.`);
        await sleep(25 * 2 ** attempt);
      }
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#inFlight -= 1;
    }
  }

  notify(method: string): void {
    this.#send({ method });
  }

  async close(): Promise<void> {
    await this.#child.close();
    await this.ended;
  }

  #exchange(method: string, params: Params): Promise<Params> {
    if (this.#end) return Promise.reject(this.#end);
    this.#lastId += 1;
    const id = this.#lastId;
    const linesBefore = this.#linesRead;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        const error = new CodexError('codex_timeout', `Codex did not answer ${method} within ${this.#timeoutMs} ms.`);
        // If the process has sent anything since the request, it is only slow. Otherwise it is stuck, and is replaced.
        if (this.#linesRead === linesBefore) this.#child.kill(error);
        else settle(error);
      }, this.#timeoutMs);
      const settle = (reply: Params | CodexError) => {
        clearTimeout(timer);
        this.#pending.delete(id);
        if (reply instanceof CodexError) reject(reply);
        else resolve(reply);
      };
      this.#pending.set(id, settle);
      this.#send({ id, method, params });
    });
  }

  #send(message: Params): void {
    this.#child.write(wellFormed(JSON.stringify(message)));
  }

  #receive(line: string): void {
    if (!line.trim()) return;
    this.#linesRead += 1;
    const message: unknown = JSON.parse(line);
    if (!isJsonObject(message)) return;
    const { id, method } = message;
    const params = isJsonObject(message.params) ? message.params : {};
    // Codex numbers its requests apart from ours, so it is `method` that tells a request from an answer.
    if (typeof method !== 'string') this.#pending.get(id)?.(message);
    else if (id === undefined) this.#handlers.notification(method, params);
    else if (!this.#handlers.request(method, params, (result) => this.#send({ id, result }))) {
      this.#send({ id, error: { code: -32601, message: `This client does not take ${method}.` } });
    }
  }
}
