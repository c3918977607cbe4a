import { Administrator } from './administrator.js';
import { Host } from './base/host.js';
import { createRuntime, MemoryBudget, type Runtime } from './base/seam.js';
import { subscribe } from './fakes/activity.js';
import { FakeCodex } from './fakes/codex.js';
import { SimulatedEngines } from './fakes/engines.js';
import { ShortMemory } from './fakes/memory.js';
import type { ClusterNode } from './fakes/node.js';
import type { Stage } from './fakes/stage.js';
import { memoryStore } from './fakes/store.js';
import { type SimulatedTools, simulatedAgent, simulatedTools } from './fakes/tools.js';
import { plantedBug } from './planted-bugs.js';
import { User } from './user.js';
import type { Witness } from './witness/witness.js';

/** What lasts only as long as one host process: the runtime, all that it is given, and its users. */
export class Process {
  readonly host: Host;
  readonly codex: FakeCodex;
  readonly engines: SimulatedEngines;
  readonly tools: SimulatedTools;
  readonly node: ClusterNode;
  readonly runtime: Runtime;
  readonly administrator: Administrator;
  #sweeps = false;
  readonly #world: Stage;
  readonly #users = new Map<Witness, User>();

  constructor(world: Stage, name: string, bug: string | undefined) {
    const host = new Host(world, name);
    const store = memoryStore(world, host);
    this.#world = world;
    this.host = host;
    this.codex = new FakeCodex(world, host);
    this.engines = new SimulatedEngines(world, host);
    this.tools = simulatedTools(world, host);
    this.node = store.node;
    const parts = {
      store,
      provider: this.codex,
      engines: this.engines,
      memory: world.profile.isShortOfMemory ? new ShortMemory() : new MemoryBudget(),
      clock: host.clock,
      agents: [simulatedAgent(this.tools)],
      limits: world.profile.limits,
    };
    this.runtime = createRuntime(bug ? plantedBug(bug).plant(parts) : parts);
    if (world.profile.subscribes) subscribe(world, host, this.runtime);
    this.administrator = new Administrator(world, host, this.runtime);
  }

  resumeAll(): void {
    this.#sweeps = true;
    for (const user of this.#users.values()) user.hasPaused = false;
    void this.runtime.resumeAll();
  }

  /** From `resumeAll` on it takes over all work that has no owner, unless one of its users has paused that work since. */
  sweeps({ root }: Witness): boolean {
    return this.#sweeps && ![...this.#users].some(([witness, user]) => user.hasPaused && witness.root === root);
  }

  /** A child gets its user once it exists. The user of a deleted conversation keeps its handle. */
  get users(): User[] {
    const world = this.#world;
    for (const witness of world.witnesses) {
      if (!this.#users.has(witness) && !witness.deleted && (!witness.parent || world.rows.has(witness.id)))
        this.#users.set(witness, new User(world, this.host, this.runtime, witness));
    }
    return [...this.#users.values()];
  }
}
