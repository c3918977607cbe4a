import type { BoxValue } from '../../state/values.js';
import type { ControlRecord } from '../journal/control-record.js';
import { StallError } from './failures.js';

const MAX_MALFORMED_RESPONSES = 10;

/** Counts the model's requests and its malformed responses, and refuses the request that would be one too many. */
export class RunawayGuard {
  readonly #record: ControlRecord;
  readonly #maxRequests: number;
  #response: 'noCalls' | 'allMalformed' | 'someValid' = 'noCalls';

  constructor(record: ControlRecord, maxRequests: number) {
    this.#record = record;
    this.#maxRequests = maxRequests;
  }

  sawWave(values: readonly BoxValue[]): void {
    const valid = this.#response === 'someValid' || values.some((value) => this.#doesSomething(value));
    this.#response = valid ? 'someValid' : 'allMalformed';
  }

  /** Codex follows a response that made calls with another request. */
  sawResponseEnd(): void {
    this.#record.responseEnded(this.#malformed());
    if (this.#response !== 'noCalls') this.#record.requestMade();
    this.#response = 'noCalls';
  }

  /** Codex has asked again by itself, after a response that made no call and did not end the turn. */
  sawUnaskedRequest(): void {
    this.check();
    this.#record.requestMade();
  }

  /** Throws if the model must not be asked again. */
  check(): void {
    if (this.#malformed() >= MAX_MALFORMED_RESPONSES) {
      const problem = `The model made only malformed calls in ${MAX_MALFORMED_RESPONSES} responses running.`;
      throw new StallError('runaway', `${problem} Send a message to set it right, or use another model.`);
    }
    if (this.#record.value.requests >= this.#maxRequests) {
      const problem = `The model reached the limit unattendedRequests of ${this.#maxRequests} with no user message.`;
      throw new StallError('runaway', `${problem} If its work is sound, retry or raise the limit.`);
    }
  }

  /** An empty list that waits for nothing brings the next request at once, as a malformed call does. */
  #doesSomething(value: BoxValue): boolean {
    if (value.kind !== 'calls') return value.kind !== 'malformed';
    if (value.calls.length === 0) return value.wait !== 'none' && this.#record.value.calls.length > 0;
    return value.calls.some(({ kind }) => kind === 'call');
  }

  /** A response with no calls leaves the count alone, or a word between two bad calls would hide the loop. */
  #malformed(): number {
    if (this.#response === 'someValid') return 0;
    return this.#record.value.malformed + (this.#response === 'allMalformed' ? 1 : 0);
  }
}
