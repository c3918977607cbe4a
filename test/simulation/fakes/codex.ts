import type { Host } from '../base/host.js';
import type { ErrorCode, Provider, ThreadOptions } from '../base/seam.js';
import { ProviderFaults } from './provider-faults.js';
import type { Stage } from './stage.js';
import { FakeThread } from './thread.js';

/** A `Provider` that does, at random, all that the real Codex has been seen to do. */
export class FakeCodex implements Provider {
  readonly world: Stage;
  readonly host: Host;
  readonly faults: ProviderFaults;
  readonly threads = new Set<FakeThread>();

  constructor(world: Stage, host: Host) {
    this.world = world;
    this.host = host;
    this.faults = new ProviderFaults(world);
  }

  async contextLimit(): Promise<number> {
    await this.#request('the context limit');
    return this.world.profile.contextLimit;
  }

  models(): Promise<never> {
    return Promise.reject(new Error('The simulation never asks for the models.'));
  }

  async startThread({ tools, model = '' }: ThreadOptions): Promise<FakeThread> {
    await this.#request('start a thread');
    const thread = new FakeThread(this, model, tools.length === 0);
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

  async #request(label: string): Promise<void> {
    if (this.world.random.chance(0.5)) await this.host.wait(`codex: ${label}`);
    const code = this.faults.fault(0.1);
    if (code && code !== 'context_overflow') throw this.faults.error(code);
  }
}
