import type { Provider, Turn } from '../../../codex/provider.js';

/** Counts the model's responses on the threads of a provider that others share, and ends the last one it allows. */
export class Meter {
  /** Each request counts from the first event of its response. */
  requests = 0;
  readonly provider: Provider;
  readonly #most: number;
  readonly #spent = new AbortController();

  constructor(shared: Provider, most: number) {
    this.#most = most;
    this.provider = overriding(shared, {
      startThread: async (...options) => {
        const thread = await shared.startThread(...options);
        return overriding(thread, {
          startTurn: async (...input) => {
            this.signal.throwIfAborted();
            return this.#counted(await thread.startTurn(...input));
          },
        });
      },
      // The provider is shared, so only the code that made it closes it.
      close: async () => {},
    });
  }

  /** Aborted when the limit is reached. */
  get signal(): AbortSignal {
    return this.#spent.signal;
  }

  #counted(turn: Turn): Turn {
    let responding = false;
    const next = async () => {
      const event = await turn.next();
      if (event.type === 'completed' || event.type === 'failed' || event.type === 'compacted') return event;
      if (!responding) this.requests += 1;
      responding = event.type !== 'responseEnd';
      if (this.requests < this.#most) return event;
      // A call that is never answered cannot lead to another request.
      turn.interrupt();
      this.#spent.abort(new Error(`it was stopped at the limit of ${this.#most} requests`));
      return turn.next();
    };
    return overriding(turn, { next });
  }
}

/** `target` with some methods replaced. The others stay bound to it, since they use its private fields. */
function overriding<T extends object>(target: T, methods: Partial<T>): T {
  return new Proxy(target, {
    get(_target, key) {
      const value: unknown = Reflect.get(Object.hasOwn(methods, key) ? methods : target, key);
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}
