import { messageOf } from '../base/errors.js';
import { localTimeZone } from '../base/time-zone.js';
import { EngineThread } from './engine-thread.js';
import { type Engine, type Engines, failedWith, type ScriptSetup } from './protocol.js';

/** A model takes longer than this to write a script, and the request that is being sent is not held up. */
const PREPARE_MS = 150;
const IDLE_MS = 60_000;
/** Each takes about 10 MB. Past this, scripts wait behind the one that keeps their thread busy. */
const MAX_THREADS = 16;

/**
 * All scripts share one thread. A script that keeps it busy is left alone there, and the others are lost, so they replay
 * in a new one. No thread keeps the process alive, or outlives its use by more than a minute.
 */
class EnginePool implements Engines {
  readonly #threads = new Set<EngineThread>();
  #shared: EngineThread | undefined;
  #preparing: NodeJS.Timeout | undefined;
  #idle: NodeJS.Timeout | undefined;
  #lastId = 0;

  prepare(): void {
    if (this.#shared) return void this.#keepFor(IDLE_MS);
    this.#preparing ??= setTimeout(() => {
      this.#preparing = undefined;
      // The first script would otherwise wait for the engine's code to be compiled, and for the table of time zones.
      const setup = { code: 'await sleep(0)', seed: '1'.repeat(32), startedAt: 0, timeZone: localTimeZone() };
      const engine = this.open({ ...setup, maxCalls: 1, memoryBytes: 2 ** 24 });
      void engine.run([{ index: 0, at: 0, json: '{}' }], IDLE_MS).then(engine.close);
    }, PREPARE_MS).unref();
  }

  open(setup: ScriptSetup): Engine {
    this.#lastId = (this.#lastId % 2 ** 30) + 1;
    const id = this.#lastId;
    let thread: EngineThread | undefined;
    return {
      run: async (deliveries, computeMs) => {
        try {
          const isNew = thread === undefined;
          thread ??= this.#sharedThread();
          return await thread.run({ id, deliveries, computeMs, ...(isNew && { setup }) });
        } catch (error) {
          return failedWith({ kind: 'engine', error: messageOf(error) });
        }
      },
      close: () => thread?.close(id),
    };
  }

  #sharedThread(): EngineThread {
    if (this.#shared) return this.#shared;
    const thread: EngineThread = new EngineThread({
      busy: (engine) => {
        if (thread !== this.#shared || this.#threads.size >= MAX_THREADS) return;
        this.#shared = undefined;
        thread.keepOnly(engine);
      },
      empty: () => (thread === this.#shared ? this.#keepFor(IDLE_MS) : thread.terminate()),
      ended: () => {
        this.#threads.delete(thread);
        if (thread === this.#shared) this.#shared = undefined;
      },
    });
    this.#threads.add(thread);
    this.#shared = thread;
    return thread;
  }

  #keepFor(ms: number): void {
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.#shared?.isEmpty && this.#shared.terminate(), ms).unref();
  }
}

/** The runtimes of a process share it. */
export const enginePool: Engines = new EnginePool();
