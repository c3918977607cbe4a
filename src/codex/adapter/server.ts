import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Models } from '../../interface/models.js';
import { CodexError } from '../errors.js';
import { endpointOf, ProviderSettings, providerEnv } from '../local/endpoint.js';
import type { ModelFacts, Program } from '../local/programs.js';
import { ServedModel } from '../local/served-model.js';
import { type EnvironmentKey, LOGIN_IN_MEMORY, type Login, readLogin, signInWithKey } from '../process/account.js';
import { startAppServer } from '../process/app-server.js';
import type { CodexOptions } from '../process/binary.js';
import type { Catalogue } from '../process/catalogue.js';
import { allowedEffort, lockedThread } from '../process/lockdown.js';
import { hasRules, KEYRING_HINT, privateHome } from '../process/private-home.js';
import { RateLimits } from '../process/rate-limits.js';
import type { Params, Rpc, RpcHandlers } from '../process/rpc.js';
import type { ModelOptions, Thread, ThreadOptions } from '../provider.js';
import { RetiringThread, replaced } from './retiring-thread.js';
import { ServedThread } from './served-thread.js';

/** What Codex assumes for a model that it does not know. */
const DEFAULT_WINDOW = 272_000;
const COMPACTS_AT = 0.9;
/** Each model that is not OpenAI's has a record, and tenants can name any model. */
const MOST_SERVED = 100;
const FACTS_WAIT_MS = 2000;

const ThreadReply = z.object({ thread: z.object({ id: z.string() }), model: z.string().optional() });
const ConfigReply = z.object({
  config: ProviderSettings.extend({
    model: z.string().nullish(),
    model_reasoning_effort: z.string().nullish(),
    model_context_window: z.number().nullish(),
    model_auto_compact_token_limit: z.number().nullish(),
    mcp_servers: z.record(z.string(), z.unknown()).nullish(),
  }),
});

type Settings = z.infer<typeof ConfigReply>['config'];

/** What is known of a model that is not OpenAI's. */
export interface Served {
  readonly model: string;
  readonly program: Program | undefined;
  readonly facts: ModelFacts;
  /** The user's `model_context_window`. */
  readonly setting: number | undefined;
  readonly contextLimit: number;
}

/** The state that the process's notifications update. It is made first, since they can come while the process starts. */
interface Live {
  readonly threads: Map<unknown, RetiringThread>;
  readonly rateLimits: RateLimits;
  /** Whether the process's home has got an AGENTS.md, which Codex would send with the next turn. */
  gotRules(): boolean;
}

/** Gives nothing if the question fails or is slow. */
function ifSoon<T>(question: Promise<T>): Promise<T | undefined> {
  return Promise.race([question.catch(() => undefined), sleep(FACTS_WAIT_MS, undefined, { ref: false })]);
}

/** One Codex process and its threads. It keeps the login and the list of models that it started with. */
export class Server {
  readonly rpc: Rpc;
  readonly catalogue: Catalogue;
  readonly login: Login;
  readonly #live: Live;
  readonly #env: NodeJS.ProcessEnv;
  readonly #ended = new AbortController();
  readonly #served = new Map<string, ServedModel>();
  #settings: Settings | undefined;
  #readingSettings: Promise<Settings> | undefined;
  #retired = false;

  /** With a `key`, the process is signed in with that and not with the stored login. */
  static async start(options: CodexOptions, catalogue: Catalogue, key?: EnvironmentKey): Promise<Server> {
    const home = hasRules(options) ? await privateHome(options) : undefined;
    const live: Live = { threads: new Map(), rateLimits: new RateLimits(), gotRules: () => !home && hasRules(options) };
    const threadOf = (params: Params) => live.threads.get(params.threadId);
    const settings = { model_catalog_json: catalogue.path, ...(key && LOGIN_IN_MEMORY) };
    const handlers: RpcHandlers = {
      notification(method, params) {
        // Codex sends this with each response, and just before it fails a turn at the usage limit.
        if (method === 'account/rateLimits/updated') live.rateLimits.update(params);
        else threadOf(params)?.receive(method, params);
      },
      request: (method, params, reply) =>
        method === 'item/tool/call' && (threadOf(params)?.receive(method, params, reply) ?? false),
    };
    const rpc = await startAppServer(options, settings, handlers, home);
    void rpc.ended.then((error) => {
      for (const thread of live.threads.values()) thread.processEnded(error);
    });
    try {
      const login = await (key ? signInWithKey(rpc, key) : readLogin(rpc));
      const hint = home && !login.account.ready ? `${login.hint ?? ''} ${KEYRING_HINT}`.trim() : login.hint;
      return new Server(rpc, catalogue, { ...login, hint }, live, await providerEnv(options));
    } catch (error) {
      await rpc.close();
      throw error;
    }
  }

  private constructor(rpc: Rpc, catalogue: Catalogue, login: Login, live: Live, env: NodeJS.ProcessEnv) {
    this.rpc = rpc;
    this.catalogue = catalogue;
    this.login = login;
    this.#live = live;
    this.#env = env;
    void rpc.ended.then((error) => this.#ended.abort(error));
  }

  get retired(): boolean {
    return this.#retired;
  }

  get hasThreads(): boolean {
    return this.#live.threads.size > 0;
  }

  /** Takes no more work. Running turns go on, and the process ends with the last of them. */
  retire(): void {
    this.#retired = true;
    for (const thread of this.#live.threads.values()) thread.retire();
    this.#closeIfDue();
  }

  async startThread(options: ThreadOptions): Promise<Thread> {
    this.#retireIfOutdated();
    if (this.#retired) throw replaced();
    // Codex reads the user's settings anew for each thread, so we read them anew too, to know what to switch off.
    const settings = await this.#readSettings();
    const locked = lockedThread(
      Object.keys(settings.mcp_servers ?? {}),
      settings.model_reasoning_effort,
      options.webSearch,
    );
    const explain = (error: CodexError) => this.explain(error);
    const served = this.#servedModel(options.model, settings);
    if (served && !served.facts) await served.refresh();
    const fitted = served && new ServedThread(served, options, () => this.#windowOf(options.model, settings), explain);
    // A hosted provider can ask for a wait, which shows only if Codex tries again.
    const provider = served?.endpoint.withRetries(served.program ? 0 : 1);
    const { instructions, tools } = fitted ?? options;
    const params = {
      ...locked,
      ...provider,
      config: { ...locked.config, ...provider?.config },
      model: options.model,
      baseInstructions: instructions,
      dynamicTools: tools.map((tool) => ({ type: 'function', ...tool })),
    };
    const reply = await this.rpc.request('thread/start', params, ThreadReply);
    const { id } = reply.thread;
    if (this.#retired) throw replaced();
    const onClosed = () => {
      this.#live.threads.delete(id);
      this.#closeIfDue();
    };
    const started = { ...options, model: reply.model ?? options.model };
    const thread = new RetiringThread(this.rpc, id, started, onClosed, fitted ?? { explain });
    thread.beforeTurn = () => this.#retireIfOutdated();
    this.#live.threads.set(id, thread);
    return thread;
  }

  async contextLimit(model?: string): Promise<number> {
    const settings = this.#settings ?? (await this.#readSettings());
    try {
      await this.#servedModel(model, settings)?.refresh();
    } catch (error) {
      // The remedy may be another model or provider in the settings.
      this.#settings = undefined;
      throw error;
    }
    return this.#limitOf(model, settings);
  }

  async served(model?: string): Promise<Served | undefined> {
    const settings = await this.#readSettings();
    const served = this.#servedModel(model, settings);
    if (!served) return undefined;
    await served.refresh();
    const { name, program, facts = {} } = served;
    const setting = settings.model_context_window ?? undefined;
    return { model: name, program, facts, setting, contextLimit: this.#limitOf(model, settings) };
  }

  async models(options: ModelOptions): Promise<Models> {
    const settings = await this.#readSettings();
    const model = this.#modelFor(options.model, settings);
    const usual = this.catalogue.models.find(({ slug }) => slug === model)?.default_reasoning_level;
    const ofUser = settings.model_reasoning_effort;
    const effort = options.effort ?? (ofUser ? allowedEffort(ofUser) : usual);
    const served = this.#servedModel(model, settings);
    // A server that is down is the next turn's to report, and only a turn waits for a large model to load.
    const [, offered = []] = await Promise.all([
      served && !served.facts && ifSoon(served.refresh()),
      served && ifSoon(served.offered()),
    ]);
    const current = { model, ...(effort && { effort }), contextLimit: this.#limitOf(model, settings) };
    // A server that is unknown and lists nothing may be a proxy of OpenAI.
    const available = served?.program || offered.length > 0 ? offered : this.catalogue.choices;
    return structuredClone({ current, available, rateLimits: this.#live.rateLimits.all() });
  }

  /** Adds what is known of the account to a failure. `not_signed_in` also retires the process, whose login is fixed. */
  explain(error: CodexError): CodexError {
    const { code, message } = error;
    if (code === 'not_signed_in') {
      this.retire();
      return this.login.hint ? new CodexError(code, `${message} ${this.login.hint}`) : error;
    }
    const resetsAt = this.#live.rateLimits.resetTime();
    if (code !== 'usage_limit' || resetsAt <= Date.now()) return error;
    return new CodexError(code, `${message} The limit resets at ${new Date(resetsAt).toISOString()}.`, { resetsAt });
  }

  #modelFor(named: string | undefined, settings: Settings): string {
    return named ?? settings.model ?? this.catalogue.defaultModel ?? '';
  }

  #servedModel(named: string | undefined, settings: Settings): ServedModel | undefined {
    const model = this.#modelFor(named, settings);
    const endpoint = endpointOf(settings, this.#env, this.catalogue.windows.has(model));
    if (!endpoint) return undefined;
    const key = JSON.stringify([model, settings.model_provider, settings.model_providers]);
    const served = this.#served.get(key) ?? new ServedModel(model, endpoint, this.#ended.signal);
    this.#served.set(key, served);
    const [oldest = ''] = this.#served.keys();
    if (this.#served.size > MOST_SERVED) this.#served.delete(oldest);
    return served;
  }

  #windowOf(model: string | undefined, settings: Settings): number {
    const known = this.catalogue.windows.get(this.#modelFor(model, settings));
    const wanted = settings.model_context_window ?? known?.usual ?? DEFAULT_WINDOW;
    return Math.min(wanted, this.#servedModel(model, settings)?.facts?.window ?? known?.most ?? wanted);
  }

  #limitOf(model: string | undefined, settings: Settings): number {
    const window = this.#windowOf(model, settings);
    return Math.min(Math.floor(window * COMPACTS_AT), settings.model_auto_compact_token_limit ?? window);
  }

  #retireIfOutdated(): void {
    if (this.#live.gotRules()) this.retire();
  }

  #closeIfDue(): void {
    if (this.#retired && this.#live.threads.size === 0) void this.rpc.close();
  }

  /** Threads that start together share one read, which costs Codex half as much as starting a thread does. */
  async #readSettings(): Promise<Settings> {
    this.#readingSettings ??= this.rpc
      .request('config/read', {}, ConfigReply)
      .then(({ config }) => config)
      .finally(() => {
        this.#readingSettings = undefined;
      });
    this.#settings = await this.#readingSettings;
    return this.#settings;
  }
}
