import type { Environment } from '../environment.js';
import type { Journal } from '../journal/journal.js';
import { StallError } from './failures.js';

/** A signal that follows `parent`, and also aborts when one model response outlasts its limit. */
export class ResponseDeadline {
  readonly #env: Environment;
  readonly #journal: Journal;
  readonly #parent: AbortSignal;
  readonly #controller = new AbortController();
  readonly #follow = () => this.#controller.abort(this.#parent.reason);
  #cancel = () => {};

  constructor(env: Environment, journal: Journal, parent: AbortSignal) {
    parent.throwIfAborted();
    this.#env = env;
    this.#journal = journal;
    this.#parent = parent;
    parent.addEventListener('abort', this.#follow);
    this.restart();
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  restart(): void {
    const { responseMs } = this.#env.limits;
    const since = this.#env.clock.now();
    this.#cancel();
    this.#cancel = this.#env.clock.after(responseMs, () => {
      // The time may have gone on waiting for the store, which is no fault of the model.
      if (this.#journal.steps.heldUpSince(since)) return this.restart();
      const problem = `The model did not finish a response within the limit responseMs of ${responseMs}.`;
      this.#controller.abort(new StallError('turn_timeout', `${problem} Retry, or raise the limit.`));
    });
  }

  /** The time until the next `restart` does not count. */
  pause(): void {
    this.#cancel();
  }

  clear(): void {
    this.#cancel();
    this.#parent.removeEventListener('abort', this.#follow);
  }
}
