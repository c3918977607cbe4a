import { Worker } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import installed from '../installed.cjs';
import { failedWith, type Reaction, SHARED, type ThreadReply, type ThreadRequest } from './protocol.js';
import { Stopwatch } from './stopwatch.js';

const WATCH_MS = 50;
/** A request that runs for this long keeps the thread busy. */
const BUSY_MS = 200;
/** A thread's first request also compiles the engine's code. A new thread would be no quicker. */
const FIRST_BUSY_MS = 1000;
/** The engine's own interrupt comes first if it can, since that tells the line. */
const INTERRUPT_MS = 500;

interface Waiting {
  readonly computeMs: number;
  resolve(reaction: Reaction | undefined): void;
}

export interface ThreadHooks {
  /** This engine has kept the thread busy for some time, and another is waiting. It is called again and again while that lasts. */
  busy(engine: number): void;
  /** The thread has no engine left. */
  empty(): void;
  ended(): void;
}

/** How long one count of the shared memory has stayed as it is. */
class Unchanged {
  #value = -1;
  #watch = new Stopwatch();

  ms(value: number): number {
    if (value !== this.#value) [this.#value, this.#watch] = [value, new Stopwatch()];
    return this.#watch.read();
  }
}

/** A worker thread and the engines in it. Nothing in it is the truth, so it can be terminated at any moment. */
export class EngineThread {
  readonly #worker: Worker;
  readonly #hooks: ThreadHooks;
  readonly #shared = new Int32Array(new SharedArrayBuffer(4 * Object.keys(SHARED).length));
  readonly #engines = new Set<number>();
  readonly #waiting = new Map<number, Waiting>();
  readonly #request = new Unchanged();
  readonly #delivery = new Unchanged();
  /** It also keeps the process alive while an engine is at work, which the worker does not. */
  #watch: NodeJS.Timeout | undefined;
  #ended = false;

  constructor(hooks: ThreadHooks) {
    this.#hooks = hooks;
    // With no environment, it loads none of the modules that NODE_OPTIONS names.
    this.#worker = new Worker(installed.engineSource(), {
      eval: true,
      workerData: this.#shared,
      execArgv: [],
      env: {},
    });
    this.#worker.on('message', ({ id, reaction }: ThreadReply) => this.#answer(id, reaction));
    this.#worker.on('error', (error) => this.#died(messageOf(error)));
    this.#worker.on('exit', (code) => this.#died(`Its thread exited with code ${code}.`));
    this.#worker.unref();
  }

  get isEmpty(): boolean {
    return this.#engines.size === 0;
  }

  /** An engine takes one request at a time. Resolves with `undefined` if it is no longer here. */
  run(request: Extract<ThreadRequest, { computeMs: number }>): Promise<Reaction | undefined> {
    const { id, setup, computeMs } = request;
    if (setup) this.#engines.add(id);
    if (this.#ended || !this.#engines.has(id)) return Promise.resolve(undefined);
    this.#watch ??= setInterval(() => this.#check(), WATCH_MS);
    this.#watch.ref();
    this.#worker.postMessage(request);
    return new Promise((resolve) => this.#waiting.set(id, { computeMs, resolve }));
  }

  close(id: number): void {
    if (!this.#engines.delete(id)) return;
    this.#worker.postMessage({ id, close: true } satisfies ThreadRequest);
    this.#answer(id, undefined);
    if (this.isEmpty) this.#hooks.empty();
  }

  /** Every other engine is lost. */
  keepOnly(id: number): void {
    Atomics.store(this.#shared, SHARED.only, id);
    for (const other of this.#engines) if (other !== id) this.close(other);
  }

  terminate(): void {
    if (this.#ended) return;
    this.#ended = true;
    clearInterval(this.#watch);
    this.#engines.clear();
    for (const id of this.#waiting.keys()) this.#answer(id, undefined);
    void this.#worker.terminate();
    this.#hooks.ended();
  }

  #answer(id: number, reaction: Reaction | undefined): void {
    this.#waiting.get(id)?.resolve(reaction);
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#watch?.unref();
  }

  #check(): void {
    const read = (place: keyof typeof SHARED) => Atomics.load(this.#shared, SHARED[place]);
    const running = read('engine');
    const [requestMs, deliveryMs] = [this.#request.ms(read('requests')), this.#delivery.ms(read('deliveries'))];
    const waiting = this.#waiting.get(running);
    if (running === 0 && this.#waiting.size === 0) {
      clearInterval(this.#watch);
      this.#watch = undefined;
    }
    if (running === 0 || requestMs < (read('requests') === 1 ? FIRST_BUSY_MS : BUSY_MS)) return;
    if (!waiting || deliveryMs > waiting.computeMs + INTERRUPT_MS) {
      // Its script has been cancelled, or is past its limit in a built-in that ignores the interrupt.
      this.#answer(running, failedWith({ kind: 'compute' }));
      this.terminate();
    } else if (this.#waiting.size > 1) {
      this.#hooks.busy(running);
    }
  }

  /** The script that was running fails. If none was, they all do, since a replay would only meet the same fault. */
  #died(error: string): void {
    const running = Atomics.load(this.#shared, SHARED.engine);
    for (const id of running === 0 ? this.#waiting.keys() : [running])
      this.#answer(id, failedWith({ kind: 'engine', error }));
    this.terminate();
  }
}
