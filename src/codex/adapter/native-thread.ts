import { z } from 'zod';
import { CodexError } from '../errors.js';
import type { Params, Rpc } from '../process/rpc.js';
import type { Input, PastMessage, Thread, ThreadOptions, Turn, TurnOptions } from '../provider.js';
import type { Reply } from './held-calls.js';
import { NativeTurn, type ThreadHooks } from './native-turn.js';
import { injectedMessage, inputChars, MAX_INPUT_CHARS, partsOf, userInput } from './wire.js';

const Started = z.object({ turn: z.object({ id: z.string() }) });

type Phase =
  | { readonly kind: 'idle' }
  /** Messages about a turn can come before the answer that gives its ID, so they wait here. */
  | { readonly kind: 'starting'; readonly early: [string, Params, Reply | undefined][] }
  | { readonly kind: 'turn'; readonly turn: NativeTurn };

export class NativeThread implements Thread {
  readonly #rpc: Rpc;
  readonly #id: string;
  readonly #options: ThreadOptions;
  readonly #onClosed: () => void;
  readonly #hooks: ThreadHooks;
  #phase: Phase = { kind: 'idle' };
  #starting: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(rpc: Rpc, id: string, options: ThreadOptions, onClosed: () => void, hooks: ThreadHooks) {
    this.#rpc = rpc;
    this.#id = id;
    this.#options = options;
    this.#onClosed = onClosed;
    this.#hooks = hooks;
  }

  get alive(): boolean {
    return this.#rpc.alive && !this.#closing;
  }

  get model(): string | undefined {
    return this.#options.model;
  }

  async startTurn(input: Input, options: TurnOptions = {}): Promise<Turn> {
    const before = this.#phase;
    if (this.#closing) throw new CodexError('closed', 'The thread is closed.');
    if (before.kind === 'starting' || (before.kind === 'turn' && !before.turn.over)) {
      throw new CodexError('busy', 'The thread is already running a turn.');
    }
    const starting = this.#start(input, options, before);
    this.#starting = starting.catch(() => undefined);
    return starting;
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  receive(method: string, params: Params, reply?: Reply): boolean {
    if (this.#phase.kind === 'turn') return this.#phase.turn.receive(method, params, reply);
    if (this.#phase.kind === 'starting') this.#phase.early.push([method, params, reply]);
    return this.#phase.kind === 'starting';
  }

  processEnded(error: CodexError): void {
    if (this.#phase.kind === 'turn') this.#phase.turn.push({ type: 'failed', error });
  }

  async #start(input: Input, { history = [], outputSchema }: TurnOptions, before: Phase): Promise<Turn> {
    const early: [string, Params, Reply | undefined][] = [];
    this.#phase = { kind: 'starting', early };
    try {
      if (before.kind === 'turn') await before.turn.released;
      const adapted = (given: Input) => this.#hooks.input?.(given) ?? given;
      await this.#inject(history.map((message) => ({ ...message, input: adapted(message.input) })));
      const params = {
        threadId: this.#id,
        input: userInput(await this.#fit(adapted(input))),
        effort: this.#options.effort,
        outputSchema,
      };
      const { turn: started } = await this.#rpc.request('turn/start', params, Started);
      const turn = new NativeTurn(this.#rpc, this.#id, started.id, this.#options, this.#hooks);
      this.#phase = { kind: 'turn', turn };
      return turn;
    } catch (error) {
      this.#phase = { kind: 'idle' };
      throw error;
    } finally {
      for (const [method, params, reply] of early) {
        if (!this.receive(method, params, reply)) reply?.({ success: false, contentItems: [] });
      }
    }
  }

  /** Input too long for `turn/start` is injected, which has no such limit. Its last line then starts the turn. */
  async #fit(input: Input): Promise<Input> {
    if (inputChars(input) <= MAX_INPUT_CHARS) return input;
    const parts = [...partsOf(input)];
    const last = parts.pop() ?? '';
    let opening = last;
    if (typeof last === 'string') {
      const split = Math.max(last.lastIndexOf('\n', last.length - 2) + 1, last.length - MAX_INPUT_CHARS);
      parts.push(last.slice(0, split));
      opening = last.slice(split);
    }
    await this.#inject([{ role: 'user', input: parts }]);
    return [opening];
  }

  async #inject(messages: readonly PastMessage[]): Promise<void> {
    if (messages.length === 0) return;
    await this.#rpc.request(
      'thread/inject_items',
      { threadId: this.#id, items: messages.map(injectedMessage) },
      z.unknown(),
    );
  }

  async #close(): Promise<void> {
    await this.#starting;
    if (this.#phase.kind === 'turn') {
      this.#phase.turn.interrupt();
      await this.#phase.turn.released;
    }
    // If Codex cannot be reached, there is nothing more to free.
    await this.#rpc.request('thread/unsubscribe', { threadId: this.#id }, z.unknown()).catch(() => undefined);
    this.#onClosed();
  }
}
