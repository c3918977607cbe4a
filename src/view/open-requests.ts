import type { Call } from './call.js';

/** The calls whose request for approval, or whose question, has been put to a person and may have to be taken back. */
export class OpenRequests {
  readonly #kind: 'approval' | 'question';
  readonly #open = new Map<Call, AbortController>();

  constructor(kind: 'approval' | 'question') {
    this.#kind = kind;
  }

  /** Oldest first. */
  get calls(): Call[] {
    return [...this.#open.keys()];
  }

  has(call: Call): boolean {
    return this.#open.has(call);
  }

  /** Returns a signal that aborts once the call no longer waits for this request, or makes another. */
  add(call: Call): AbortSignal {
    const withdrawal = new AbortController();
    this.#open.get(call)?.abort();
    this.#open.set(call, withdrawal);
    return withdrawal.signal;
  }

  /** Takes back the requests of the calls that no longer wait, and returns those calls. Call it after each status. */
  review(): Call[] {
    const done = this.calls.filter((call) => !call[this.#kind]);
    for (const call of done) {
      this.#open.get(call)?.abort();
      this.#open.delete(call);
    }
    return done;
  }

  /** Aborts every signal, although the calls still wait. */
  withdrawAll(): void {
    for (const withdrawal of this.#open.values()) withdrawal.abort();
  }
}
