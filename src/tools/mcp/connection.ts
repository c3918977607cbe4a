import { stripVTControlCharacters } from 'node:util';
import {
  Client,
  InsufficientScopeError,
  type Progress,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Transport,
} from '@modelcontextprotocol/client';
import pLimit from 'p-limit';
import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { withDetails } from '../outcome.js';
import { MAX_DELAY_MS, type ToolContext } from '../tool.js';
import { type McpServer, serverLabel } from './config.js';
import { CredentialFile } from './credentials.js';
import { httpTransport, STREAM_LOST } from './http-transport.js';
import { type Listing, listTools } from './listing.js';
import type { Questions } from './questions.js';
import { progressText, type RawResult } from './results.js';
import { rootsFor } from './roots.js';
import { stdioTransport } from './stdio-transport.js';

/** For everything but a call. It is this long because `npx` may first have to install the server. */
const REQUEST_MS = 60_000;
const PING_MS = 5_000;
const LOG_CHARS = 1_000;

const AnyResult = z.looseObject({});

/** What a server has for the model. */
export interface Offer {
  readonly listings: readonly Listing[];
  readonly hasResources: boolean;
  readonly instructions: string;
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
  readonly #closing = new AbortController();
  readonly #inOrder = pLimit(1);
  #client: Promise<Client> | undefined;
  #log = '';

  constructor(name: string, server: McpServer, options: ConnectionOptions) {
    this.#name = name;
    this.#server = server;
    this.#options = options;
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

  request(
    method: 'tools/call' | 'resources/read',
    params: Record<string, unknown>,
    call: ToolContext,
  ): Promise<RawResult> {
    const work = () => this.#request(method, params, call);
    return this.#options.use?.(this, work) ?? work();
  }

  /** The client's `callTool` is not used, because it turns a result of the wrong shape into an error. */
  async #request(
    method: 'tools/call' | 'resources/read',
    params: Record<string, unknown>,
    call: ToolContext,
    retry = true,
  ): Promise<RawResult> {
    const client = await this.connect();
    const { signal } = call;
    const onprogress = (update: Progress) => call.progress(progressText(update));
    const options = { signal, onprogress, timeout: MAX_DELAY_MS, resetTimeoutOnProgress: true };
    try {
      const result = await this.#options.questions.during(call, () =>
        client.request({ method, params }, AnyResult, options),
      );
      // A call that changes the list wakes the model, which should then find the new tools.
      await this.#inOrder(() => {});
      return result;
    } catch (error) {
      if (signal.aborted) throw error;
      if (error instanceof ProtocolError && error.code !== STREAM_LOST) {
        throw error.data == null ? error : new Error(`${error.message}\n${JSON.stringify(error.data)}`);
      }
      if (needsSignIn(error)) throw this.#failure('refused the call, so nothing ran', error);
      const unknown = (problem: string) => withDetails(this.#failure(problem, error), { ending: 'unknown' });
      if (await isAlive(client)) throw unknown('gave no answer, so the outcome is unknown');
      await client.close();
      // A restarted server turns away the old session before it runs anything.
      if (hasStatus(error, 400, 404) && retry) return this.#request(method, params, call, false);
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
      await listInOrder();
      return client;
    } catch (error) {
      await client.close();
      throw this.#failure('could not be connected', error);
    }
  }

  async #handshake(): Promise<Client> {
    const server = this.#server;
    const keepLog = (text: string) => {
      this.#log = (this.#log + text).slice(-LOG_CHARS);
    };
    if (!('url' in server)) {
      this.#options.beforeStart?.();
      return this.#connectOver(stdioTransport(server, keepLog));
    }
    const { use, credentials } = this.#options;
    const signIn = use ? undefined : new CredentialFile(server.url, credentials);
    const over = async (type?: string) => this.#connectOver(await httpTransport({ ...server, type }, signIn));
    try {
      return await over(server.type);
    } catch (error) {
      // This is how a server with only the older transport answers. If it has neither, the first error says more.
      if (server.type || !hasStatus(error, 400, 404, 405)) throw error;
      return over('sse').catch((second) => Promise.reject(needsSignIn(second) ? second : error));
    }
  }

  async #connectOver(transport: Transport): Promise<Client> {
    const roots = rootsFor(this.#server, this.#options.workspace);
    const capabilities = { elicitation: { form: {}, url: {} }, ...(roots.length > 0 && { roots: {} }) };
    const client = new Client({ name: 'meanwhile', version: '1' }, { capabilities });
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) =>
      this.#options.questions.ask(params, mcpReq.signal),
    );
    if (roots.length > 0) client.setRequestHandler('roots/list', () => ({ roots }));
    const { signal } = this.#closing;
    const settled = new AbortController();
    try {
      // The client's own timeout and signal do not cover the wait for an SSE stream's first event.
      const givenUp = new Promise((_, reject) => {
        const timer = setTimeout(reject, REQUEST_MS, new Error('It did not answer in time.'));
        settled.signal.addEventListener('abort', () => clearTimeout(timer));
        signal.addEventListener('abort', () => reject(signal.reason), { signal: settled.signal });
        signal.throwIfAborted();
      });
      await Promise.race([client.connect(transport, { timeout: REQUEST_MS, signal }), givenUp]);
      return client;
    } catch (error) {
      await transport.close();
      throw error;
    } finally {
      settled.abort();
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

/** One failed request is no reason to end the others. A server that is too busy to answer a ping is still there. */
function isAlive(client: Client): Promise<boolean> {
  const showsLife = (error: unknown) =>
    (error instanceof ProtocolError && error.code !== STREAM_LOST) ||
    hasStatus(error, 429) ||
    (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout);
  return client.ping({ timeout: PING_MS }).then(() => true, showsLife);
}
