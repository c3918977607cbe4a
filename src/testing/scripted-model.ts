import { EventEmitter, once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import envPaths from 'env-paths';
import { messageOf } from '../base/errors.js';
import { type ModelRequest, readRequest } from './request.js';
import { respond } from './respond.js';
import { SEARCH_PATH, SearchEndpoint } from './search-endpoint.js';
import type { Reply } from './steps.js';

/** A function that plays the model: it takes one request, and returns the reply. */
export type Responder = (request: ModelRequest) => Reply | Promise<Reply>;

/**
 * What a scripted model says: a function that answers every request, or a list with one entry for each request in turn.
 * A request past the end of a list is an error.
 */
export type Script = Responder | readonly (Reply | Responder)[];

/** The options of `scriptedModel`. */
export interface ScriptedModelOptions {
  /**
   * The model's name. Use a real name, because Codex treats unknown models differently. Defaults to `gpt-6.3-astra`.
   */
  readonly model?: string;
  /** How often Codex itself tries a failed request again. Defaults to 0, so that each fault shows at once. */
  readonly retries?: number;
  /** TOML to put at the top of the throwaway `config.toml`. */
  readonly config?: string;
  /** Set this to false to keep `requests` empty in a long run, where the list would only fill memory. */
  readonly record?: boolean;
}

/** A running scripted model, from `scriptedModel`. */
export interface ScriptedModel {
  /** Pass this value as `codex` to `open`, or to `new Adapter`. For the command, set `CODEX_HOME` to its `home`. */
  readonly codex: { readonly home: string };
  /** A throwaway folder to pass as `data` to `open`. For the command, set `MEANWHILE_DATA` to this folder. */
  readonly data: string;
  /** Every request so far, oldest first. */
  readonly requests: readonly ModelRequest[];
  /** Resolves with the first request that matches, past or future. Use this method in place of a sleep. */
  request(matches: (request: ModelRequest) => boolean): Promise<ModelRequest>;
  /**
   * Stops the server and removes both folders. Close the runtime first. Rejects if the script threw or ran out of
   * replies.
   */
  close(): Promise<void>;
}

/**
 * Starts a scripted Responses API on loopback, and makes a throwaway Codex home that points the real Codex at it. The
 * model needs no login and no network.
 */
export async function scriptedModel(script: Script, options: ScriptedModelOptions = {}): Promise<ScriptedModel> {
  const requests: ModelRequest[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  const responder = typeof script === 'function' ? script : inOrder(script);
  const searches = new SearchEndpoint();
  const errors: unknown[] = [];

  const server = createServer({ noDelay: true, keepAliveTimeout: 600_000 }, async (incoming, response) => {
    const body = await text(incoming).catch(() => '');
    try {
      if (body && incoming.url === SEARCH_PATH) return searches.answer(body, response);
      if (!body || incoming.url !== '/v1/responses') return void response.writeHead(404).end();
      const request = readRequest(body);
      if (options.record !== false) requests.push(request);
      arrivals.emit('request', request);
      await respond(response, await responder(request), request, searches);
    } catch (error) {
      errors.push(error);
      if (!response.headersSent) response.writeHead(400, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ error: { message: `The script failed: ${messageOf(error)}` } }));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  // Codex cannot set up its helper programs under the system's temporary folder.
  const { cache } = envPaths('meanwhile', { suffix: '' });
  await mkdir(cache, { recursive: true });
  const root = await mkdtemp(join(cache, 'scripted-'));
  const home = join(root, 'codex');
  await mkdir(home);
  await writeFile(join(home, 'config.toml'), configFor((server.address() as AddressInfo).port, options));

  return {
    codex: { home },
    data: join(root, 'data'),
    requests,
    request: async (matches) =>
      requests.find(matches) ??
      new Promise((resolve) => {
        arrivals.on('request', function check(request: ModelRequest) {
          if (!matches(request)) return;
          arrivals.off('request', check);
          resolve(request);
        });
      }),
    async close() {
      server.close();
      server.closeAllConnections();
      await rm(root, { recursive: true, force: true, maxRetries: 5 });
      if (errors.length > 0) throw errors.splice(0)[0];
    },
  };
}

function inOrder(replies: readonly (Reply | Responder)[]): Responder {
  let asked = 0;
  return (request) => {
    asked += 1;
    if (asked > replies.length) throw new Error(`The script has ${replies.length} replies, but got request ${asked}.`);
    const reply = replies[asked - 1];
    return typeof reply === 'function' ? reply(request) : reply;
  };
}

function configFor(port: number, { model = 'gpt-6.3-astra', retries = 0, config = '' }: ScriptedModelOptions): string {
  return `model = ${JSON.stringify(model)}
model_provider = "scripted"
${config}
[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:${port}/v1"
wire_api = "responses"
supports_standalone_web_search = true
request_max_retries = ${retries}
stream_max_retries = ${retries}
`;
}
