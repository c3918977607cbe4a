import { stripVTControlCharacters } from 'node:util';
import {
  type CallToolResult,
  Client,
  type Tool as Listing,
  type Progress,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { MAX_DELAY_MS } from '../tool.js';
import { type HttpServer, type StdioServer, serverLabel } from './config.js';
import { httpTransport, STREAM_LOST } from './http-transport.js';
import { stdioTransport } from './stdio-transport.js';

/** For everything but a call. It is this long because `npx` may first have to install the server. */
const REQUEST_MS = 60_000;
const PING_MS = 5_000;
const LOG_CHARS = 1_000;

export interface CallOptions {
  readonly signal: AbortSignal;
  onprogress(progress: Progress): void;
}

/** One server. It is connected again by the first call after it is lost, so a broken one costs nothing meanwhile. */
export class Connection {
  readonly #name: string;
  readonly #server: StdioServer | HttpServer;
  readonly #onTools: (listings: readonly Listing[]) => void;
  readonly #closing = new AbortController();
  #client: Promise<Client> | undefined;
  #listing: Promise<void> = Promise.resolve();
  #log = '';

  constructor(name: string, server: StdioServer | HttpServer, onTools: (listings: readonly Listing[]) => void) {
    this.#name = name;
    this.#server = server;
    this.#onTools = onTools;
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

  async call(
    name: string,
    input: Record<string, unknown>,
    options: CallOptions,
    retry = true,
  ): Promise<CallToolResult> {
    const client = await this.connect();
    try {
      const patience = { timeout: MAX_DELAY_MS, resetTimeoutOnProgress: true };
      const result = await client.callTool({ name, arguments: input }, { ...options, ...patience });
      // A call that changes the list wakes the model, which should then find the new tools.
      await this.#listing;
      return result;
    } catch (error) {
      if (options.signal.aborted || (error instanceof ProtocolError && error.code !== STREAM_LOST)) throw error;
      if (await isAlive(client)) throw this.#failure('gave no answer, so the outcome is unknown', error);
      await client.close();
      // A restarted server turns away the old session before it runs anything.
      const turnedAway = error instanceof SdkHttpError && [400, 404].includes(error.status);
      if (turnedAway && retry) return this.call(name, input, options, false);
      throw this.#failure('was lost, so the outcome is unknown. The next call connects again', error);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await (await this.#client?.catch(() => undefined))?.close();
  }

  async #open(onClose: () => void): Promise<Client> {
    const client = new Client({ name: 'meanwhile', version: '1' });
    const options = { timeout: REQUEST_MS, signal: this.#closing.signal };
    const list = async () => {
      if (!client.getServerCapabilities()?.tools) return this.#onTools([]);
      this.#onTools((await client.listTools(undefined, { ...options, cacheMode: 'refresh' })).tools);
    };
    // One at a time, so that an older list never replaces a newer one, and with at most one waiting.
    let waiting = false;
    const listInTurn = () => {
      waiting = true;
      const listed = this.#listing.then(() => {
        waiting = false;
        return list();
      });
      this.#listing = listed.catch(() => undefined);
      return listed;
    };
    client.setNotificationHandler('notifications/tools/list_changed', () => (waiting ? undefined : listInTurn()));
    client.onclose = onClose;
    this.#log = '';
    const server = this.#server;
    const keepLog = (text: string) => {
      this.#log = (this.#log + text).slice(-LOG_CHARS);
    };
    const transport = 'url' in server ? await httpTransport(server) : stdioTransport(server, keepLog);
    try {
      await client.connect(transport, options);
      await listInTurn();
      return client;
    } catch (error) {
      await transport.close();
      throw this.#failure('could not be connected', error);
    }
  }

  #failure(what: string, cause: unknown): MeanwhileError {
    // All that fetch itself says is "fetch failed".
    const reason = messageOf(cause instanceof TypeError && cause.cause ? cause.cause : cause).slice(0, LOG_CHARS);
    const log = stripVTControlCharacters(this.#log).trim();
    const message = `${serverLabel(this.#name)} ${what}. (${reason})${log && ` Its last output: ${log}`}`;
    return new MeanwhileError('mcp_unavailable', message, { cause });
  }
}

/** One failed request is no reason to end the others. A server that is too busy to answer a ping is still there. */
function isAlive(client: Client): Promise<boolean> {
  const showsLife = (error: unknown) =>
    (error instanceof ProtocolError && error.code !== STREAM_LOST) ||
    (error instanceof SdkHttpError && error.status === 429) ||
    (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout);
  return client.ping({ timeout: PING_MS }).then(() => true, showsLife);
}
