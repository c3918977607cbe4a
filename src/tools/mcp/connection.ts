import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import {
  type Client,
  InsufficientScopeError,
  type Progress,
  ProtocolError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import pLimit from 'p-limit';
import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { withDetails } from '../outcome.js';
import { MAX_DELAY_MS, type ToolContext } from '../tool.js';
import { type McpServer, serverLabel } from './config.js';
import { CredentialFile } from './credentials.js';
import { isModern, REQUEST_MS, shakeHands } from './handshake.js';
import { httpTransport, STREAM_LOST } from './http-transport.js';
import { answerInputRequests } from './input-requests.js';
import { subscribeToListChanges } from './list-changes.js';
import { type Listing, listTools } from './listing.js';
import type { Questions } from './questions.js';
import { progressText, type RawResult } from './results.js';
import { type Root, rootsFor } from './roots.js';
import { stdioTransport } from './stdio-transport.js';

const PING_MS = 5_000;
const LOG_CHARS = 1_000;
const MAX_ROUNDS = 50;
/** The pause before a request is sent again to a server that has asked nothing. */
const ROUND_MS = 250;

type Params = Record<string, unknown>;

const AnyResult = z.looseObject({});

/** What a server has for the model. */
export interface Offer {
  readonly listings: readonly Listing[];
  readonly hasResources: boolean;
  readonly instructions: string;
  /** Whether a tool's schema can ask for arguments to be repeated in headers. */
  readonly takesHeaders: boolean;
}

/** Runs around all that a pooled connection does, so that its pool knows when it is idle. */
export type ConnectionUse = <T>(connection: Connection, work: () => Promise<T>) => Promise<T>;

interface ConnectionOptions {
  /** Present if the connection is one tenant's. It then gets no stored sign-in, which would be another's. */
  readonly use: ConnectionUse | undefined;
  readonly questions: Questions;
  readonly credentials: string | undefined;
  readonly beforeStart: (() => void) | undefined;
  readonly workspace: string | undefined;
  onOffer(offer: Offer): void;
}

/** One server. It is connected again by the first call after it is lost, so a broken one costs nothing meanwhile. */
export class Connection {
  readonly #name: string;
  readonly #server: McpServer;
  readonly #options: ConnectionOptions;
  readonly #roots: readonly Root[];
  readonly #closing = new AbortController();
  readonly #inOrder = pLimit(1);
  #client: Promise<Client> | undefined;
  #log = '';

  constructor(name: string, server: McpServer, options: ConnectionOptions) {
    this.#name = name;
    this.#server = server;
    this.#options = options;
    this.#roots = rootsFor(server, options.workspace);
  }

  connect(): Promise<Client> {
    if (this.#closing.signal.aborted) throw new MeanwhileError('closed', `${serverLabel(this.#name)} is closed.`);
    if (this.#client) return this.#client;
    const forget = () => {
      if (this.#client === opening) this.#client = undefined;
    };
    const opening = this.#open(forget);
    opening.catch(forget);
    this.#client = opening;
    return opening;
  }

  get isHttp(): boolean {
    return 'url' in this.#server;
  }

  get isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** Sends a request for a call, and sends it again with the answers for as long as the server has questions. */
  async request(
    method: string,
    params: Params,
    call: ToolContext,
    headers?: Record<string, string>,
  ): Promise<RawResult> {
    const { signal } = call;
    const onprogress = (update: Progress) => call.progress(progressText(update));
    const options = { signal, onprogress, headers, timeout: MAX_DELAY_MS, resetTimeoutOnProgress: true };
    let answers = {};
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const result = await this.send(method, { ...params, ...answers }, options, call);
      const { resultType, inputRequests, requestState } = result;
      if (resultType !== 'input_required') {
        // A call that changes the list wakes the model, which should then find the new tools.
        await this.#inOrder(() => {});
        return result;
      }
      const inputResponses = await this.answer(inputRequests, call);
      const hasAsked = Object.keys(inputResponses).length > 0;
      if (!hasAsked) await sleep(ROUND_MS, undefined, { signal });
      answers = { requestState, ...(hasAsked && { inputResponses }) };
    }
    throw new Error(`${serverLabel(this.#name)} asked for more input ${MAX_ROUNDS} times, and gave no result.`);
  }

  answer(inputRequests: unknown, call: ToolContext): Promise<Params> {
    return answerInputRequests(inputRequests, call, { questions: this.#options.questions, roots: this.#roots });
  }

  /** Sends one request. An older server's questions meanwhile belong to `call`. */
  send(method: string, params: Params, options: RequestOptions = {}, call?: ToolContext): Promise<RawResult> {
    return this.hold(() => this.#send(method, params, options, call));
  }

  /** A pool does not close the connection while `work` runs. */
  hold<T>(work: () => Promise<T>): Promise<T> {
    return this.#options.use?.(this, work) ?? work();
  }

  /** The client's `callTool` is not used, because it turns a result of the wrong shape into an error. */
  async #send(
    method: string,
    params: Params,
    options: RequestOptions,
    call?: ToolContext,
    retry = true,
  ): Promise<RawResult> {
    const client = await this.connect();
    const request = () =>
      client.request({ method, params }, AnyResult, { timeout: REQUEST_MS, ...options, allowInputRequired: true });
    try {
      return await (call ? this.#options.questions.during(call, request) : request());
    } catch (error) {
      if (options.signal?.aborted) throw error;
      if (error instanceof ProtocolError && error.code !== STREAM_LOST) {
        throw error.data == null
          ? error
          : new ProtocolError(error.code, `${error.message}\n${JSON.stringify(error.data)}`);
      }
      if (needsSignIn(error)) throw this.#failure('refused the call, so nothing ran', error);
      const unknown = (problem: string) => withDetails(this.#failure(problem, error), { ending: 'unknown' });
      if (await isAlive(client)) throw unknown('gave no answer, so the outcome is unknown');
      await client.close();
      // A restarted server turns away the old session before it runs anything.
      if (hasStatus(error, 400, 404) && retry) return this.#send(method, params, options, call, false);
      throw unknown('was lost, so the outcome is unknown. The next call connects again');
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.disconnect();
  }

  /** Unlike after `close`, the next call connects again. */
  async disconnect(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await (await client?.catch(() => undefined))?.close();
  }

  async #open(onClose: () => void): Promise<Client> {
    this.#log = '';
    const client = await this.#handshake().catch((error) => {
      throw this.#failure('could not be connected', error);
    });
    const list = async () => {
      const { tools, resources } = client.getServerCapabilities() ?? {};
      const options = { timeout: REQUEST_MS, signal: this.#closing.signal };
      const listings = tools ? await listTools(client, options) : [];
      this.#options.onOffer({
        listings,
        hasResources: Boolean(resources),
        instructions: client.getInstructions() ?? '',
        takesHeaders: isModern(client) && this.isHttp,
      });
    };
    // One at a time, so that an older list never replaces a newer one, and with at most one waiting.
    let waiting = false;
    const listInOrder = () => {
      waiting = true;
      return this.#inOrder(() => {
        waiting = false;
        return list();
      });
    };
    client.setNotificationHandler('notifications/tools/list_changed', () => (waiting ? undefined : listInOrder()));
    client.onclose = onClose;
    try {
      if (isModern(client) && client.getServerCapabilities()?.tools?.listChanged)
        await subscribeToListChanges(client, listInOrder);
      await listInOrder();
      return client;
    } catch (error) {
      await client.close();
      throw this.#failure('could not be connected', error);
    }
  }

  async #handshake(): Promise<Client> {
    const server = this.#server;
    const shared = { questions: this.#options.questions, roots: this.#roots, signal: this.#closing.signal };
    const keepLog = (text: string) => {
      this.#log = (this.#log + text).slice(-LOG_CHARS);
    };
    if (!('url' in server)) {
      const transport = () => {
        this.#options.beforeStart?.();
        this.#log = '';
        return stdioTransport(server, keepLog);
      };
      return shakeHands({ ...shared, kind: 'stdio', transport });
    }
    const { use, credentials } = this.#options;
    const signIn = use ? undefined : new CredentialFile(server.url, credentials);
    const over = (type?: string) =>
      shakeHands({
        ...shared,
        kind: type === 'sse' ? 'sse' : 'http',
        transport: () => httpTransport({ ...server, type }, signIn),
      });
    try {
      return await over(server.type);
    } catch (error) {
      // This is how a server with only the older transport answers. If it has neither, the first error says more.
      if (server.type || !hasStatus(error, 400, 404, 405)) throw error;
      return over('sse').catch((second) => Promise.reject(needsSignIn(second) ? second : error));
    }
  }

  #failure(what: string, cause: unknown): MeanwhileError {
    const reason = reasonOf(cause).slice(0, LOG_CHARS);
    const log = stripVTControlCharacters(this.#log).trim();
    const signIn = this.#options.use
      ? '.'
      : `, or sign in with: meanwhile mcp-login ${JSON.stringify(this.#name)} --mcp FILE`;
    const remedy = needsSignIn(cause) ? ` Check its headers${signIn}` : '';
    const message = `${serverLabel(this.#name)} ${what}. (${reason})${remedy}${log && ` Its last output: ${log}`}`;
    return new MeanwhileError('mcp_unavailable', message, { cause });
  }
}

function reasonOf(error: unknown): string {
  // The client's check of a message lists how it differs from every kind of message, which helps no user.
  if (error instanceof Error && error.name === 'ZodError') return 'Its answer is not an MCP message.';
  // All that fetch itself says is "fetch failed".
  return messageOf(error instanceof TypeError && error.cause ? error.cause : error);
}

function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof SdkHttpError && statuses.includes(error.status);
}

function needsSignIn(error: unknown): boolean {
  return hasStatus(error, 401) || error instanceof InsufficientScopeError;
}

/** One failed request is no reason to end the others. A server may be too busy for a ping, or its gateway may refuse new requests for a moment. */
function isAlive(client: Client): Promise<boolean> {
  const showsLife = (error: unknown) =>
    (error instanceof ProtocolError && error.code !== STREAM_LOST) ||
    hasStatus(error, 429, 502, 503, 504) ||
    (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout);
  const options = { timeout: PING_MS };
  return (isModern(client) ? client.discover(options) : client.ping(options)).then(() => true, showsLife);
}
