import { CodexError } from '../errors.js';
import type { Endpoint } from './endpoint.js';
import { PictureRecord } from './picture-record.js';
import { type Ask, type ModelFacts, PROGRAMS, type Program } from './programs.js';

const ANSWER_MS = 5000;
/** A POST can load a model, and Ollama gives up on that after five minutes. */
const LOAD_MS = 300_000;
const LOOPBACK = /^(?:localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

/** A model at a provider that is not OpenAI, and what has been learned of it. */
export class ServedModel {
  readonly name: string;
  readonly endpoint: Endpoint;
  readonly pictures = new PictureRecord();
  readonly #closed: AbortSignal;
  /** Null once the server has answered, and is none of the programs. */
  #program: Program | null | undefined;
  #facts: ModelFacts | undefined;
  #unreachable = false;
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
    return this.#asking;
  }

  /** Codex has had a response. If only Codex can reach the server, asking it again would only delay each turn. */
  responded(): void {
    if (this.#unreachable) this.#program ??= null;
  }

  /** The server has named its window in an error. */
  windowNamed(window: number): void {
    this.#facts = { ...this.#facts, window };
  }

  async #refresh(): Promise<void> {
    try {
      this.#unreachable = false;
      if (this.#program === undefined) this.#program = await this.#recognise();
      this.#facts = (await this.#program?.describe(this.#ask, this.name)) ?? this.#facts ?? {};
    } catch (cause) {
      this.#closed.throwIfAborted();
      if (cause instanceof CodexError) throw cause;
      const { baseUrl } = this.endpoint;
      const { hostname, origin } = URL.canParse(baseUrl) ? new URL(baseUrl) : { hostname: '', origin: '' };
      const message = `${this.#program?.name ?? "The model's server"} does not answer at ${origin}. Start it, then retry.`;
      if (LOOPBACK.test(hostname)) throw new CodexError('provider_unreachable', message, { cause });
      // Codex may reach another machine through a proxy that this process does not use.
      this.#unreachable = true;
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
    const response = await fetch(baseUrl.replace(/(?:\/v1)?\/*$/, '') + path, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers,
      // The headers can hold a key, which is for this server alone.
      redirect: 'manual',
      signal: AbortSignal.any([this.#closed, AbortSignal.timeout(body ? LOAD_MS : ANSWER_MS)]),
    });
    return { status: response.status, json: await response.json().catch(() => undefined) };
  };
}
