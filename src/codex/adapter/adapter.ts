import { z } from 'zod';
import type { Models } from '../../interface/models.js';
import { CodexError } from '../errors.js';
import { type Account, type EnvironmentKey, environmentKey } from '../process/account.js';
import type { CodexOptions } from '../process/binary.js';
import { type Catalogue, planCatalogue, writeCatalogue } from '../process/catalogue.js';
import type { ModelOptions, Provider, Thread, ThreadOptions } from '../provider.js';
import { failure } from './failures.js';
import { type Served, Server } from './server.js';

export type { Account };

const LoadedReply = z.object({ data: z.array(z.unknown()) });

/**
 * Runs one long-lived `codex app-server` process for any number of threads. The process starts on first use, and again
 * after it has ended or its login was refused. Its threads end with it.
 *
 * The login, the model and the provider come from the Codex home, except that the effort `persistent` is taken as
 * `high`. Codex's own tools, prompt, MCP servers, hooks, plugins, skills, `notify` program, `developer_instructions`,
 * `AGENTS.md` files, analytics, metrics and update checks are switched off.
 */
export class Adapter implements Provider {
  readonly #options: CodexOptions;
  readonly #closing = new AbortController();
  /** Every process that has not ended: the current one, and retired ones that are finishing their turns. */
  readonly #running = new Set<Server>();
  readonly #planChecks = new WeakMap<Server, Promise<void>>();
  #server: Promise<Server> | undefined;
  #requestsUnderWay = 0;

  constructor(options: CodexOptions = {}) {
    this.#options = options;
  }

  /** Reads the login without using the network. If no login is stored, an API key in the environment counts as one. */
  async account(): Promise<Account> {
    const server = await this.#connect();
    // Codex reads the login as it starts, so only a new process would notice that the user has signed in.
    if (!server.login.account.ready) server.retire();
    return server.login.account;
  }

  /** Starts a thread. Rejects with `not_signed_in`, before anything is sent, if the provider needs a missing login. */
  startThread(options: ThreadOptions): Promise<Thread> {
    return this.#request((server) => server.startThread(options));
  }

  /** Returns the size of a thread, in tokens, at which Codex would compact it with this model. */
  contextLimit(model?: string): Promise<number> {
    return this.#request((server) => server.contextLimit(model));
  }

  /** Returns the model that a thread with these options would use, the other models, and the plan's rate limits. */
  models(options: ModelOptions): Promise<Models> {
    return this.#request((server) => server.models(options));
  }

  /**
   * Asks a local model's server for the model's window and abilities, which can load the model. Resolves with undefined for
   * one of OpenAI's models. Rejects if a server on this machine does not answer.
   */
  async served(model?: string): Promise<Served | undefined> {
    return (await this.#connect()).served(model);
  }

  /** Returns the ID of the Codex process, and how many threads it holds in memory. Codex is started if need be. */
  async inspect(): Promise<{ pid: number | undefined; loadedThreads: number }> {
    const { rpc } = await this.#connect();
    return { pid: rpc.pid, loadedThreads: (await rpc.request('thread/loaded/list', {}, LoadedReply)).data.length };
  }

  /**
   * Ends the Codex process to free its memory, if it has no thread and is doing nothing. The next use starts another.
   */
  endIfUnused(): void {
    if (this.#requestsUnderWay > 0) return;
    for (const server of this.#running) if (!server.retired && !server.hasThreads) server.retire();
  }

  /** Ends the Codex process for good. Running turns fail with the code `closed`. */
  async close(): Promise<void> {
    this.#closing.abort(new CodexError('closed', 'The adapter is closed.'));
    await this.#server?.catch(() => undefined);
    await Promise.all([...this.#running].map(({ rpc }) => rpc.close()));
  }

  #request<T>(work: (server: Server) => Promise<T>): Promise<T> {
    this.#requestsUnderWay += 1;
    return this.#signedIn(work).finally(() => {
      this.#requestsUnderWay -= 1;
    });
  }

  /** Does `work` on a process that is ready for turns, and again on the next one if that is retired meanwhile. */
  async #signedIn<T>(work: (server: Server) => Promise<T>): Promise<T> {
    for (;;) {
      const server = await this.#connect();
      if (!server.login.account.ready) throw server.explain(failure('not_signed_in'));
      if (server.login.stored) {
        if (!this.#planChecks.has(server)) this.#planChecks.set(server, this.#checkPlan(server));
        await this.#planChecks.get(server);
      }
      try {
        if (!server.retired) return await work(server);
      } catch (error) {
        if (!server.retired) throw error;
      }
    }
  }

  async #connect(): Promise<Server> {
    for (;;) {
      this.#closing.signal.throwIfAborted();
      this.#server ??= this.#start();
      const attempt = this.#server;
      const forget = () => {
        if (this.#server === attempt) this.#server = undefined;
      };
      const server = await attempt.catch((error) => {
        forget();
        throw error;
      });
      if (server.rpc.alive && !server.retired) return server;
      forget();
    }
  }

  /**
   * Only a running Codex can tell whether it lacks a login. If it does and the environment has a key, it is replaced by
   * a second process that signs in with that key.
   */
  async #start(plan?: Catalogue): Promise<Server> {
    const catalogue = plan ?? (await writeCatalogue(this.#options));
    const server = await this.#startServer(catalogue);
    if (plan) this.#planChecks.set(server, Promise.resolve());
    const key = environmentKey(this.#options);
    if (server.login.account.ready || !key) return server;
    await server.rpc.close();
    return this.#startServer(catalogue, key);
  }

  async #startServer(catalogue: Catalogue, key?: EnvironmentKey): Promise<Server> {
    const server = await Server.start(this.#options, catalogue, key);
    this.#running.add(server);
    void server.rpc.ended.then(() => this.#running.delete(server));
    return server;
  }

  /** Replaces a process that has no thread yet, if the user's plan has other models than those it started with. */
  async #checkPlan(server: Server): Promise<void> {
    const { signal } = this.#closing;
    const plan = await planCatalogue(this.#options, server.catalogue, signal);
    signal.throwIfAborted();
    if (plan.path === server.catalogue.path || !server.rpc.alive) return;
    server.retire();
    this.#server = this.#start(plan);
    await this.#connect();
  }
}
