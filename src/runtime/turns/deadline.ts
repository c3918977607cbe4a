import type { Environment } from '../shared/environment.js';
import { StallError } from './failures.js';

/** A signal that follows `parent`, and also aborts when one model response outlasts its limit. */
export class ResponseDeadline {
  readonly #env: Environment;
  readonly #parent: AbortSignal;
  readonly #controller = new AbortController();
  readonly #follow = () => this.#controller.abort(this.#parent.reason);
  #cancel = () => {};

  constructor(env: Environment, parent: AbortSignal) {
    parent.throwIfAborted();
    this.#env = env;
    this.#parent = parent;
    parent.addEventListener('abort', this.#follow);
    this.restart();
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  restart(): void {
    const { responseMs } = this.#env.limits;
    this.#cancel();
    this.#cancel = this.#env.clock.after(responseMs, () => {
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
