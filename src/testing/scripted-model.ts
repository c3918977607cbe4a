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

export type Responder = (request: ModelRequest) => Reply | Promise<Reply>;

/** A function that answers every request, or a list with one entry for each request in turn. */
export type Script = Responder | readonly (Reply | Responder)[];

export interface ScriptedModelOptions {
  /** A real model's name, since Codex treats unknown ones differently. */
  readonly model?: string;
  /** How often Codex itself tries a failed request again. Defaults to never, so each fault shows at once. */
  readonly retries?: number;
  /** TOML to put at the top of the throwaway `config.toml`. */
  readonly config?: string;
  /** Set to false for long runs, where `requests` would only fill memory. */
  readonly record?: boolean;
}

export interface ScriptedModel {
  /** Pass as `codex` to `open`, or to `new Adapter`. For the command, set `CODEX_HOME` to its `home`. */
  readonly codex: { readonly home: string };
  /** A throwaway folder to pass as `data`. */
  readonly data: string;
  /** Every request so far, oldest first. */
  readonly requests: readonly ModelRequest[];
  /** The first request that matches, whether it has come already or is still to come. */
  request(matches: (request: ModelRequest) => boolean): Promise<ModelRequest>;
  /** Stops the server and removes the folders. Rejects if the script threw or ran out. Close the runtime first. */
  close(): Promise<void>;
}

/** Starts a scripted Responses API on loopback, and a throwaway Codex home that points the real Codex at it. */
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
