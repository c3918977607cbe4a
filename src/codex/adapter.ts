import { z } from 'zod';
import { type AppServer, startAppServer } from './app-server.js';
import type { CodexOptions } from './binary.js';
import { CodexError } from './errors.js';
import { failure } from './failures.js';
import { lockedThread } from './lockdown.js';
import { NativeThread } from './native-thread.js';
import type { Provider, Thread, ThreadOptions } from './provider.js';
import type { Params } from './rpc.js';

/** What Codex assumes for a model that it does not know. */
const DEFAULT_WINDOW = 272_000;
const COMPACTS_AT = 0.9;

const AccountReply = z.object({ account: z.object({ type: z.string() }).nullish(), requiresOpenaiAuth: z.boolean() });
const ThreadReply = z.object({ thread: z.object({ id: z.string() }) });
const LoadedReply = z.object({ data: z.array(z.unknown()) });
const ConfigReply = z.object({
  config: z.object({
    model: z.string().nullish(),
    model_context_window: z.number().nullish(),
    model_auto_compact_token_limit: z.number().nullish(),
    mcp_servers: z.record(z.string(), z.unknown()).nullish(),
  }),
});

type Settings = z.infer<typeof ConfigReply>['config'];

export interface Account {
  /** Whether a turn could start: somebody is signed in, or the provider needs no OpenAI login. */
  readonly ready: boolean;
  /** How they are signed in, such as `chatgpt` or `apiKey`. */
  readonly method: string | undefined;
}

interface Server extends AppServer {
  readonly threads: Map<unknown, NativeThread>;
  signedIn?: Promise<Account>;
  settings?: Settings;
  readingSettings?: Promise<Settings>;
}

/**
 * One long-lived, locked-down `codex app-server` for any number of threads. The process starts on first use, and again
 * after it has ended; its threads end with it.
 */
export class Adapter implements Provider {
  readonly #options: CodexOptions;
  #server: Promise<Server> | undefined;
  #closed = false;

  constructor(options: CodexOptions = {}) {
    this.#options = options;
  }

  /** Reads the login without using the network. */
  async account(): Promise<Account> {
    const server = await this.#connect();
    server.signedIn ??= this.#readAccount(server);
    return server.signedIn;
  }

  /** Throws `not_signed_in` before anything is sent to a provider that needs a login. */
  async startThread(options: ThreadOptions): Promise<Thread> {
    const server = await this.#signedIn();
    // Codex reads the user's settings anew for each thread, so the list of servers to switch off must be fresh too.
    const { mcp_servers: mcpServers } = await this.#readSettings(server);
    const params = {
      ...lockedThread(Object.keys(mcpServers ?? {})),
      model: options.model,
      baseInstructions: options.instructions,
      dynamicTools: options.tools.map((tool) => ({ type: 'function', ...tool })),
    };
    const { id } = (await server.rpc.request('thread/start', params, ThreadReply)).thread;
    const thread = new NativeThread(server.rpc, id, options, () => server.threads.delete(id));
    server.threads.set(id, thread);
    return thread;
  }

  async contextLimit(model?: string): Promise<number> {
    const server = await this.#signedIn();
    const settings = server.settings ?? (await this.#readSettings(server));
    const known = server.catalogue.windows.get(model ?? settings.model ?? '');
    const wanted = settings.model_context_window ?? known?.usual ?? DEFAULT_WINDOW;
    const window = Math.min(wanted, known?.most ?? wanted);
    return Math.min(Math.floor(window * COMPACTS_AT), settings.model_auto_compact_token_limit ?? window);
  }

  /** The running process's ID, and how many threads it holds in memory. */
  async inspect(): Promise<{ pid: number | undefined; loadedThreads: number }> {
    const { rpc } = await this.#connect();
    return { pid: rpc.pid, loadedThreads: (await rpc.request('thread/loaded/list', {}, LoadedReply)).data.length };
  }

  /** Ends the process. Running turns fail with the code `closed`. */
  async close(): Promise<void> {
    this.#closed = true;
    const server = await this.#server?.catch(() => undefined);
    await server?.rpc.close();
  }

  async #signedIn(): Promise<Server> {
    if (!(await this.account()).ready) throw failure('not_signed_in');
    return this.#connect();
  }

  async #connect(): Promise<Server> {
    for (;;) {
      if (this.#closed) throw new CodexError('closed', 'The adapter is closed.');
      this.#server ??= this.#start();
      const attempt = this.#server;
      const forget = () => {
        if (this.#server === attempt) this.#server = undefined;
      };
      const server = await attempt.catch((error) => {
        forget();
        throw error;
      });
      if (server.rpc.alive) return server;
      forget();
    }
  }

  async #start(): Promise<Server> {
    const threads = new Map<unknown, NativeThread>();
    const threadOf = (params: Params) => threads.get(params.threadId);
    const server = await startAppServer(this.#options, {
      notification: (method, params) => void threadOf(params)?.receive(method, params),
      request: (method, params, reply) =>
        method === 'item/tool/call' && (threadOf(params)?.receive(method, params, reply) ?? false),
    });
    void server.rpc.ended.then((error) => {
      for (const thread of threads.values()) thread.processEnded(error);
    });
    return { ...server, threads };
  }

  async #readAccount(server: Server): Promise<Account> {
    try {
      const { account, requiresOpenaiAuth } = await server.rpc.request('account/read', {}, AccountReply);
      const ready = Boolean(account) || !requiresOpenaiAuth;
      // Codex reads the login as it starts, so only a new process would notice that the user has signed in.
      if (!ready) await server.rpc.close();
      return { ready, method: account?.type };
    } catch (error) {
      server.signedIn = undefined;
      throw error;
    }
  }

  /** Threads that start together share one read, which costs Codex half as much as starting a thread does. */
  async #readSettings(server: Server): Promise<Settings> {
    server.readingSettings ??= server.rpc
      .request('config/read', {}, ConfigReply)
      .then(({ config }) => config)
      .finally(() => {
        server.readingSettings = undefined;
      });
    server.settings = await server.readingSettings;
    return server.settings;
  }
}
