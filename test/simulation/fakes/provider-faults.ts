import { type Codes, PERMANENT, TRANSIENT } from '../base/catalog.js';
import { CodexError, type ErrorCode } from '../base/seam.js';
import type { Witness } from '../witness/witness.js';
import type { Stage } from './stage.js';

/** Decides when the provider of one host fails, and tells the witnesses. */
export class ProviderFaults {
  readonly #world: Stage;
  /** How many more model requests the provider will turn away. */
  #outage = 0;

  constructor(world: Stage) {
    this.#world = world;
  }

  /** A failure to inject just now, if any. */
  fault(scale = 1): ErrorCode | undefined {
    const { random, profile } = this.#world;
    if (!this.#world.mishap(profile.providerFaults * scale)) return undefined;
    return random.pick(random.pick<Codes>([TRANSIENT, TRANSIENT, TRANSIENT, PERMANENT, ['context_overflow']]));
  }

  /** A failure of a model request. Now and then a rate limit lasts for about as many requests as are retried. */
  requestFault(): ErrorCode | undefined {
    const { random, profile } = this.#world;
    if (this.#outage === 0 && this.#world.mishap(profile.providerFaults / 20)) this.#outage = random.pick([5, 12, 13]);
    if (this.#outage === 0) return this.fault();
    this.#outage -= 1;
    return 'rate_limited';
  }

  /** With no witness, there is no telling which conversation has asked. */
  error(code: ErrorCode, witness?: Witness): CodexError {
    const overloaded = code === 'rate_limited' || (code === 'provider_error' && this.#world.random.chance(0.3));
    for (const each of witness ? [witness] : this.#world.witnesses) each.turns.mayFail(code, overloaded);
    return new CodexError(code, `Simulated ${code}.`, { overloaded });
  }
}
