import type { BoxValue } from '../../state/values.js';
import type { Journal } from '../journal/journal.js';
import { StallError } from './failures.js';

const MAX_MALFORMED_RESPONSES = 10;

/** Counts the model's requests and its malformed responses, and refuses the request that would be one too many. */
export class RunawayGuard {
  readonly #journal: Journal;
  readonly #maxRequests: number;
  #response: 'noCalls' | 'allMalformed' | 'someValid' = 'noCalls';

  constructor(journal: Journal, maxRequests: number) {
    this.#journal = journal;
    this.#maxRequests = maxRequests;
  }

  sawWave(values: readonly BoxValue[]): void {
    const valid = this.#response === 'someValid' || values.some((value) => this.#doesSomething(value));
    this.#response = valid ? 'someValid' : 'allMalformed';
  }

  /** Codex follows a response that made calls with another request. */
  sawResponseEnd(): void {
    this.#journal.record.responseEnded(this.#malformed());
    if (this.#response !== 'noCalls') this.#journal.record.requestMade();
    this.#response = 'noCalls';
  }

  /** Codex has asked again by itself, after a response that made no call and did not end the turn. */
  sawUnaskedRequest(): void {
    this.check();
    this.#journal.record.requestMade();
  }

  /** Throws if the model must not be asked again. */
  check(): void {
    if (this.#malformed() >= MAX_MALFORMED_RESPONSES) {
      const problem = `The model made only malformed calls in ${MAX_MALFORMED_RESPONSES} responses running.`;
      throw new StallError('runaway', `${problem} Send a message to set it right, or use another model.`);
    }
    if (this.#journal.control.requests >= this.#maxRequests) {
      const problem = `The model reached the limit unattendedRequests of ${this.#maxRequests} with no user message.`;
      throw new StallError('runaway', `${problem} If its work is sound, retry or raise the limit.`);
    }
  }

  /** An empty list that waits for nothing brings the next request at once, as a malformed call does. */
  #doesSomething(value: BoxValue): boolean {
    if (value.kind !== 'calls') return value.kind !== 'malformed';
    if (value.calls.length === 0) return value.wait !== 'none' && this.#journal.calls.length > 0;
    return value.calls.some(({ kind }) => kind === 'call');
  }

  /** A response with no calls leaves the count alone, or a word between two bad calls would hide the loop. */
  #malformed(): number {
    if (this.#response === 'someValid') return 0;
    return this.#journal.control.malformed + (this.#response === 'allMalformed' ? 1 : 0);
  }
}
