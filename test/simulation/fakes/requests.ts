import { type Host, never } from '../base/host.js';
import { MeanwhileError } from '../base/seam.js';
import type { Stage } from './stage.js';

type WriteKind = 'create' | 'claim' | 'commit' | 'release' | 'post' | 'delete' | 'schedule' | 'fire' | 'bookmark';

/**
 * The timing of one host's requests to the store. A write takes effect at one moment and is answered at another, and at
 * either it can fail or the host can die.
 */
export class Requests {
  readonly #world: Stage;
  readonly #host: Host;

  constructor(world: Stage, host: Host) {
    this.#world = world;
    this.#host = host;
  }

  /** `effect` may throw, which is then the answer. */
  async write<T>(kind: WriteKind, id: string, effect: () => T): Promise<T> {
    const world = this.#world;
    const host = this.#host;
    const witness = world.witness(id);
    await host.wait(`store: ${kind} ${witness.name}`, this.#speed());
    if (!host.alive) return never();
    const fate = world.fateOfWrite();
    const failure = () => {
      // The ID can have passed to a new incarnation meanwhile.
      for (const each of [witness, world.claimedBy(host, id), world.witness(id)]) each.hasSeenStoreFail = true;
      return new MeanwhileError('store_failed', 'The disk is full.');
    };
    if (fate === 'crash before') return world.crash(host, fate);
    // On one machine, a commit or a post that fails has written nothing.
    const isAtomic = !world.isCluster && (kind === 'commit' || kind === 'post');
    if (fate === 'fail before' || (fate === 'fail after' && isAtomic)) throw failure();
    const answer = outcomeOf(effect);
    if (fate === 'crash after') return world.crash(host, fate);
    if (world.random.chance(0.5)) await host.wait(`store: answer ${kind} ${witness.name}`, this.#speed());
    if (!host.alive) return never();
    if (fate === 'fail after') throw failure();
    return answer();
  }

  async read<T>(look: () => T): Promise<T> {
    const found = look();
    if (this.#world.random.chance(0.3)) await this.#host.wait('store: answer a read', this.#speed());
    return this.#host.alive ? found : never();
  }

  /** Now and then one request is overtaken by many others, as on a pool of connections. */
  #speed(): number {
    const { lateAnswers, storeSpeed } = this.#world.profile;
    return this.#world.mishap(lateAnswers) ? 0.02 : storeSpeed;
  }
}

function outcomeOf<T>(effect: () => T): () => T {
  try {
    const value = effect();
    return () => value;
  } catch (error) {
    if (!(error instanceof MeanwhileError)) throw error;
    return () => {
      throw error;
    };
  }
}
