import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { type Host, never } from '../base/host.js';
import { type Delivery, type Engine, type Engines, Machine, type ScriptSetup } from '../base/seam.js';
import type { Stage } from './stage.js';

let quickJs: WebAssembly.Module | undefined;

// The real one resolves in a task of its own, at a moment that no seed decides.
const { instantiate } = WebAssembly;
Object.assign(WebAssembly, {
  instantiate: async (source: WebAssembly.Module | BufferSource, imports?: WebAssembly.Imports) =>
    quickJs && source === quickJs ? new WebAssembly.Instance(quickJs, imports) : instantiate(source, imports),
});

function createMachine(setup: ScriptSetup): Promise<Machine> {
  quickJs ??= new WebAssembly.Module(readFileSync(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm')));
  return Machine.create(quickJs, setup);
}

/** The real engine, in this thread. The seed decides when it answers, and when it is lost. */
export class SimulatedEngines implements Engines {
  /** Those that have not been closed. */
  readonly live = new Set<Engine>();
  readonly #world: Stage;
  readonly #host: Host;

  constructor(world: Stage, host: Host) {
    this.#world = world;
    this.#host = host;
  }

  prepare(): void {}

  open(setup: ScriptSetup): Engine {
    const world = this.#world;
    const host = this.#host;
    const { slowEngines, lostEngines } = world.profile;
    const name = world.unique('engine');
    let machine: Machine | undefined;
    let isLost = false;
    const run = async (deliveries: readonly Delivery[]) => {
      if (world.random.chance(0.5))
        await host.wait(
          `engine: ${name} takes [${deliveries.map(({ index }) => index)}]`,
          world.mishap(slowEngines) ? 0.02 : 3,
        );
      if (!host.alive) return never();
      isLost ||= world.mishap(lostEngines);
      if (isLost) world.log(`  ${name} is lost`);
      if (isLost || !this.live.has(engine)) return undefined;
      machine ??= await createMachine(setup);
      // The limit is in real time, which must not decide a run.
      return machine.run(deliveries, Number.POSITIVE_INFINITY);
    };
    const engine: Engine = { run, close: () => void this.live.delete(engine) };
    this.live.add(engine);
    return engine;
  }
}
