import { z } from 'zod';
import type { ModelChoice } from '../../interface/models.js';
import { CodexError } from '../errors.js';
import type { Endpoint } from './endpoint.js';
import { PictureRecord } from './picture-record.js';
import { type Ask, type ModelFacts, PROGRAMS, type Program } from './programs.js';

const ANSWER_MS = 5000;
/** A POST can load a model, and Ollama gives up on that after five minutes. */
const LOAD_MS = 300_000;
/** No server tells which efforts a model has. Those that reason have these. */
const EFFORTS = ['low', 'medium', 'high'];
const LOOPBACK = /^(?:localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

const Listing = z.object({ data: z.array(z.object({ id: z.string() })) });

const isRefused = (error: unknown) => Object(Object(error).cause).code === 'ECONNREFUSED';

/** A model at a provider that is not OpenAI, and what has been learned of it. */
export class ServedModel {
  readonly name: string;
  readonly endpoint: Endpoint;
  readonly pictures = new PictureRecord();
  readonly #closed: AbortSignal;
  /** Null once the server has answered, and is none of the programs. */
  #program: Program | null | undefined;
  #facts: ModelFacts | undefined;
  /** `codex` means that the last questions got no answer, though Codex has had a response since. */
  #reachedBy: 'us' | 'nobody' | 'codex' = 'us';
  #asking: Promise<void> | undefined;

  constructor(name: string, endpoint: Endpoint, closed: AbortSignal) {
    this.name = name;
    this.endpoint = endpoint;
    this.#closed = closed;
    this.#program = endpoint.builtIn ? PROGRAMS.find(({ provider }) => provider === endpoint.builtIn) : undefined;
  }

  get program(): Program | undefined {
    return this.#program ?? undefined;
  }

  /** Undefined until the first `refresh` has succeeded. */
  get facts(): ModelFacts | undefined {
    return this.#facts;
  }

  /** Asks the server, which may have been restarted with other settings. Rejects if it is clear that no turn can work. */
  refresh(): Promise<void> {
    this.#asking ??= this.#refresh().finally(() => {
      this.#asking = undefined;
    });
    if (this.#reachedBy !== 'codex') return this.#asking;
    // Waiting would delay each turn. The server is still asked, as it may only have been slow.
    this.#asking.catch(() => undefined);
    return Promise.resolve();
  }

  /** The models that the server has now. */
  async offered(): Promise<ModelChoice[]> {
    if (this.#reachedBy !== 'us') return [];
    const listed = Listing.safeParse((await this.#ask('/v1/models')).json).data?.data ?? [];
    return listed.map(({ id }) => ({ model: id, efforts: EFFORTS }));
  }

  /** Codex has had a response. */
  responded(): void {
    if (this.#reachedBy === 'nobody') this.#reachedBy = 'codex';
  }

  /** The server has named its window in an error. */
  windowNamed(window: number): void {
    this.#facts = { ...this.#facts, window };
  }

  async #refresh(): Promise<void> {
    try {
      if (this.#program === undefined) this.#program = await this.#recognise();
      const facts = (await this.#program?.describe(this.#ask, this.name)) ?? this.#facts ?? {};
      // A model that was unloaded while idle is most likely to get the same window again.
      this.#facts = facts.isUnloaded ? { ...facts, window: this.#facts?.window } : facts;
      this.#reachedBy = 'us';
    } catch (cause) {
      this.#closed.throwIfAborted();
      if (cause instanceof CodexError) throw cause;
      const { baseUrl } = this.endpoint;
      const { hostname, origin } = URL.canParse(baseUrl) ? new URL(baseUrl) : { hostname: '', origin: '' };
      const message = `${this.#program?.name ?? "The model's server"} does not answer at ${origin}. Start it, then retry.`;
      if (LOOPBACK.test(hostname) && (this.#program || isRefused(cause)))
        throw new CodexError('provider_unreachable', message, { cause });
      // Codex may have a proxy or a certificate that this process lacks, and an unknown server need not answer our questions.
      if (this.#reachedBy === 'us') this.#reachedBy = 'nobody';
      this.#facts ??= {};
    }
  }

  async #recognise(): Promise<Program | null | undefined> {
    const answers = await Promise.all(PROGRAMS.map(({ signature: [path] }) => this.#ask(path)));
    const found = PROGRAMS.find(({ signature: [, form] }, at) => form.safeParse(answers[at]?.json).success);
    // While llama-server loads its model, it answers 503 to everything.
    return found ?? (answers.some(({ status }) => status >= 500) ? undefined : null);
  }

  readonly #ask: Ask = async (path, body) => {
    const { baseUrl, headers } = this.endpoint;
    const { origin, pathname } = new URL(baseUrl);
    const response = await fetch(origin + pathname.replace(/(?:\/v1)?\/*$/, '') + path, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers,
      // The headers can hold a key, which is for this server alone.
      redirect: 'manual',
      signal: AbortSignal.any([this.#closed, AbortSignal.timeout(body ? LOAD_MS : ANSWER_MS)]),
    });
    return { status: response.status, json: await response.json().catch(() => undefined) };
  };
}
