import { FakeThread } from './fake-thread.js';
import type { Host } from './host.js';
import { CodexError, type ErrorCode, type Provider, type ThreadOptions } from './seam.js';
import type { Witness } from './witness.js';
import type { World } from './world.js';

type Codes = readonly [ErrorCode, ...ErrorCode[]];

export const TRANSIENT: Codes = [
  'provider_error',
  'provider_unreachable',
  'rate_limited',
  'codex_timeout',
  'codex_exited',
];
export const PERMANENT: Codes = ['usage_limit', 'not_signed_in', 'unknown_model', 'provider_refused', 'turn_failed'];

/** A `Provider` that does, at random, all that the real Codex has been seen to do. */
export class FakeCodex implements Provider {
  readonly world: World;
  readonly host: Host;
  readonly threads = new Set<FakeThread>();
  /** How many more model requests the provider will turn away. */
  #outage = 0;

  constructor(world: World, host: Host) {
    this.world = world;
    this.host = host;
  }

  async contextLimit(): Promise<number> {
    await this.#request('the context limit');
    return this.world.profile.contextLimit;
  }

  async startThread({ tools }: ThreadOptions): Promise<FakeThread> {
    await this.#request('start a thread');
    const thread = new FakeThread(this, tools.length === 0);
    this.threads.add(thread);
    return thread;
  }

  async close(): Promise<void> {
    this.die('closed');
  }

  /** The process ends, and every thread with it. */
  die(code: ErrorCode): void {
    for (const thread of this.threads) {
      thread.lost = code;
      if (!thread.turn?.over) thread.turn?.fail(code);
    }
    this.threads.clear();
  }

  /** A failure to inject just now, if any. */
  fault(scale = 1): ErrorCode | undefined {
    const { random, profile } = this.world;
    if (!this.world.mishap(profile.providerFaults * scale)) return undefined;
    return random.pick(random.pick<Codes>([TRANSIENT, TRANSIENT, TRANSIENT, PERMANENT, ['context_overflow']]));
  }

  /** A failure of a model request. Now and then a rate limit lasts for about as many requests as are retried. */
  requestFault(): ErrorCode | undefined {
    const { random, profile } = this.world;
    if (this.#outage === 0 && this.world.mishap(profile.providerFaults / 20)) this.#outage = random.pick([5, 12, 13]);
    if (this.#outage === 0) return this.fault();
    this.#outage -= 1;
    return 'rate_limited';
  }

  /** With no witness, there is no telling which conversation has asked. */
  error(code: ErrorCode, witness?: Witness): CodexError {
    const overloaded = code === 'rate_limited' || (code === 'provider_error' && this.world.random.chance(0.3));
    for (const each of witness ? [witness] : this.world.witnesses.values()) each.turns.mayFail(code, overloaded);
    return new CodexError(code, `Simulated ${code}.`, { overloaded });
  }

  async #request(label: string): Promise<void> {
    if (this.world.random.chance(0.5)) await this.host.wait(`codex: ${label}`);
    const code = this.fault(0.1);
    if (code && code !== 'context_overflow') throw this.error(code);
  }
}
