import { JSException, type JSValueHandle, QuickJS } from 'quickjs-wasi';
import type { Delivery, Failure, Reaction, ScriptSetup } from '../src/engines/protocol.js';
import { Stopwatch } from '../src/engines/stopwatch.js';
import { type Guest, type Host, installGlobals } from './globals.js';
import { Recorder } from './recorder.js';
import { functionSource } from './source.js';
import { offsetsOf } from './time-zone.js';

const SCRIPT_FILE = 'script.js';
const SCRIPT_LINE = /script\.js:(\d+)/;
/** A promise's executor turns this too into a rejection. */
const OUT_OF_MEMORY = /^InternalError: out of memory$/;
const OWN_FAILURES = ['threw', 'unhandled', 'badReturn'] as const;

function lineIn(stack: string | undefined): number | undefined {
  return Number(SCRIPT_LINE.exec(stack ?? '')?.[1]) || undefined;
}

/** One script in a QuickJS of its own. What it does depends only on its setup and on its deliveries, in their order. */
export class Machine {
  readonly #setup: ScriptSetup;
  readonly #recorder: Recorder;
  /** The rejected promises that have no handler yet, by their identity. A handler may still come. */
  readonly #unhandled = new Map<number, { promise: JSValueHandle; reason: JSValueHandle }>();
  #vm!: QuickJS;
  #guest: Record<keyof Guest, JSValueHandle> | undefined;
  #now: number;
  #memory: { readonly buffer: ArrayBufferLike } | undefined;
  #isOverdue = () => false;
  /** A promise's executor can swallow the interrupt. Nothing that the code does after that may count. */
  #interrupted = false;

  private constructor(setup: ScriptSetup) {
    this.#setup = setup;
    this.#recorder = new Recorder(setup);
    this.#now = setup.startedAt;
  }

  static async create(wasm: WebAssembly.Module, setup: ScriptSetup): Promise<Machine> {
    const machine = new Machine(setup);
    machine.#vm = await QuickJS.create({
      wasm,
      memoryLimit: setup.memoryBytes,
      timezoneOffset: offsetsOf(setup.timeZone),
      interruptHandler: () => machine.#mustStop(),
      onUnhandledRejection: (promise, reason, isHandled) => machine.#trackRejection(promise, reason, isHandled),
      wasi(memory) {
        machine.#memory = memory;
        return {
          clock_time_get(_clock: number, _precision: bigint, address: number) {
            new DataView(memory.buffer).setBigUint64(address, BigInt(Math.floor(machine.#now)) * 1_000_000n, true);
            return 0;
          },
        };
      },
    });
    return machine;
  }

  get memoryBytes(): number {
    return this.#memory?.buffer.byteLength ?? 0;
  }

  /** `onStep` is called before the start of the code, and before each delivery. */
  run(deliveries: readonly Delivery[], computeMs: number, onStep = () => {}): Reaction {
    const step = (work: () => void) => {
      if (this.#recorder.hasEnded) return;
      onStep();
      const watch = new Stopwatch();
      this.#isOverdue = () => watch.read() > computeMs;
      this.#step(work);
    };
    if (!this.#guest) step(() => this.#start());
    for (const delivery of deliveries) step(() => this.#deliver(delivery));
    return this.#recorder.takeReaction();
  }

  /** Each step runs until no promise is left to continue, so it makes no difference how deliveries are batched. */
  #step(work: () => void): void {
    const recorder = this.#recorder;
    try {
      work();
      while (!recorder.hasEnded && !this.#interrupted && this.#vm.executePendingJob());
      if (this.#interrupted) recorder.failed({ kind: 'compute' });
      if (recorder.hasFailed || !(recorder.hasEnded || recorder.waitsForNothing)) return;
      const [rejection] = this.#unhandled.values();
      if (rejection) this.#callGuest('unhandled', rejection.reason);
      else recorder.failed({ kind: 'neverSettles' });
    } catch (error) {
      recorder.failed(this.#failureOf(error));
    }
  }

  #start(): void {
    const vm = this.#vm;
    const main = this.#compile();
    if (!main) return;
    const install = vm.evalCode(`(${installGlobals})`, 'globals.js');
    const guest = vm.callFunction(install, vm.undefined, this.#host(), vm.newString(this.#setup.seed));
    this.#guest = {
      start: guest.getProp('start'),
      deliver: guest.getProp('deliver'),
      unhandled: guest.getProp('unhandled'),
    };
    this.#callGuest('start', main);
  }

  #compile(): JSValueHandle | undefined {
    try {
      return this.#vm.evalCode(functionSource(this.#setup.code), SCRIPT_FILE);
    } catch (error) {
      const { name, message, stack, line = lineIn(stack) } = error as Error & { line?: number };
      if (name !== 'SyntaxError') throw error;
      this.#recorder.failed({ kind: 'syntax', error: message, line });
      return undefined;
    }
  }

  #deliver({ index, at, json }: Delivery): void {
    if (!this.#recorder.delivered(index)) return void this.#recorder.failed({ kind: 'diverged' });
    this.#now = Math.max(this.#now, at);
    const values = [this.#vm.newNumber(index), this.#vm.newString(json)];
    this.#callGuest('deliver', ...values);
    for (const value of values) value.dispose();
  }

  #callGuest(name: keyof Guest, ...values: JSValueHandle[]): void {
    if (this.#guest) this.#vm.callFunction(this.#guest[name], this.#vm.undefined, ...values).dispose();
  }

  #host(): JSValueHandle {
    const vm = this.#vm;
    const recorder = this.#recorder;
    const text = (value?: JSValueHandle) => (value?.isString ? value.toString() : undefined);
    const number = (value?: JSValueHandle) => (value?.isNumber ? value.toNumber() : 0);
    const functions: Record<keyof Host, (...values: (JSValueHandle | undefined)[]) => unknown> = {
      call: (name, input, fresh) => recorder.call(text(name) ?? '', text(input) ?? '{}', fresh?.toBoolean() === true),
      timer: (ms) => recorder.timer(number(ms)),
      clearTimer: (index) => recorder.clearTimer(number(index)),
      print: (line) => recorder.print(text(line) ?? ''),
      notify: (line) => recorder.notify(text(line) ?? ''),
      picture: (handle) => recorder.picture(text(handle) ?? ''),
      returned: (value) => recorder.returned(text(value)),
      failed: (kind, error, stack) =>
        recorder.failed({
          kind: OUT_OF_MEMORY.test(text(error) ?? '')
            ? 'memory'
            : (OWN_FAILURES.find((own) => own === text(kind)) ?? 'threw'),
          error: text(error),
          line: lineIn(text(stack)),
        }),
    };
    const host = vm.newObject();
    for (const [name, run] of Object.entries(functions)) {
      const wrapped = vm.newFunction(name, (...values) => {
        const index = this.#interrupted ? undefined : run(...values);
        return typeof index === 'number' ? vm.newNumber(index) : vm.undefined;
      });
      vm.setProp(host, name, wrapped);
    }
    return host;
  }

  #mustStop(): boolean {
    if (this.#recorder.hasEnded) return true;
    this.#interrupted ||= this.#isOverdue();
    return this.#interrupted;
  }

  #trackRejection(promise: JSValueHandle, reason: JSValueHandle, isHandled: boolean): void {
    const { identity } = promise;
    for (const handle of Object.values(this.#unhandled.get(identity) ?? {})) handle.dispose();
    if (isHandled) this.#unhandled.delete(identity);
    else this.#unhandled.set(identity, { promise: promise.dup(), reason: reason.dup() });
  }

  /** For what the script's own code cannot catch. */
  #failureOf(error: unknown): Failure {
    const { message, stack } = error as Error;
    const line = error instanceof JSException ? lineIn(stack) : undefined;
    if (this.#interrupted) return { kind: 'compute', line };
    if (/out of memory|malloc failed/.test(message)) return { kind: 'memory', line };
    return { kind: error instanceof JSException ? 'threw' : 'engine', error: message, line };
  }
}
