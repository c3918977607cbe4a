import { cancelledWait } from '../base/errors.js';

/**
 * How long a client, a wait or a request may go on. One that ends, ends those inside it. Signals alone would not do: Node
 * warns of a leak once eleven requests listen to the same one.
 */
export class Lifetime {
  readonly #controller = new AbortController();
  readonly #onEnd = new Set<(reason: unknown) => void>();

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** A lifetime inside this one, which `signal` also ends. End it when its work is done. */
  child(signal?: AbortSignal): Lifetime {
    const child = new Lifetime();
    const cancel = () => child.end(cancelledWait(signal));
    signal?.addEventListener('abort', cancel);
    child.#listen(() => signal?.removeEventListener('abort', cancel));
    child.#listen(this.#listen((reason) => child.end(reason)));
    if (signal?.aborted) cancel();
    return child;
  }

  end(reason?: unknown): void {
    this.#controller.abort(reason);
    for (const listener of this.#onEnd) listener(this.signal.reason);
    this.#onEnd.clear();
  }

  /** Like `work`, but it rejects with the reason as soon as this ends, even if `work` ignores the signal. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      work.then(resolve, reject).finally(this.#listen(reject));
    });
  }

  async sleep(ms: number): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      await this.race(
        new Promise((resolve) => {
          timer = setTimeout(resolve, ms);
        }),
      );
    } finally {
      clearTimeout(timer);
    }
  }

  /** Returns a function that takes the listener off again. */
  #listen(listener: (reason: unknown) => void): () => void {
    if (this.signal.aborted) listener(this.signal.reason);
    else this.#onEnd.add(listener);
    return () => this.#onEnd.delete(listener);
  }
}
