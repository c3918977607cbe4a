import { hasCode, type MeanwhileError } from '../../base/errors.js';
import type { Clock } from '../clock.js';

/** The pause before a refused write is tried again doubles from the first of these to the second. */
const MIN_PAUSE_MS = 100;
const MAX_PAUSE_MS = 5000;

export interface StepsHost {
  /** Called after the steps of each write, and can make changes as they do. The write waits for what it returns. */
  afterSteps(): Promise<void> | undefined;
  /** Returns what stores the changes so far, if there are any. It writes the same each time that it is called. */
  prepareWrite(): (() => Promise<void>) | undefined;
  /** Forgets every change that is not stored. */
  rewind(): void;
  /** `writeFailure` has been set or cleared. */
  writeFailureChanged(): void;
  /** A write has failed for good. Memory is ahead of the store, so no more steps are taken. */
  broken(error: unknown): void;
}

export interface StepOptions {
  /** If it is aborted by the time the step's turn comes, the step rejects without running. */
  readonly signal?: AbortSignal;
  /** If the store refuses a write, it rejects and leaves no trace. Any other step waits until writes work again. */
  readonly failFast?: boolean;
}

interface Step extends StepOptions {
  /** Does the work, and returns what settles the step's promise. */
  run(): Promise<() => void>;
  reject(error: unknown): void;
}

/** Resolves once no promise is left to continue without a new event. */
export async function promisesSettled(): Promise<void> {
  await undefined;
  await new Promise((resolve) => process.nextTick(resolve));
}

/**
 * Runs steps one at a time, and resolves each once what it did is stored. Those that queue up behind a write share the
 * next one. A write that the store refuses, as on a full disk, is tried again until it is stored, and no step runs meanwhile.
 */
export class Steps {
  readonly #clock: Clock;
  readonly #host: StepsHost;
  readonly #onWriteFailure = new Set<(error: unknown) => void>();
  #queue: Step[] = [];
  #draining = false;
  #retrying = true;
  #ended: { readonly error: unknown } | undefined;
  #writeFailure: MeanwhileError | undefined;
  #recoveredAt = Number.NEGATIVE_INFINITY;
  #checkPause = () => {};

  constructor(clock: Clock, host: StepsHost) {
    this.#clock = clock;
    this.#host = host;
  }

  /** Why the store refuses the write that is waiting, for as long as it does. */
  get writeFailure(): MeanwhileError | undefined {
    return this.#writeFailure;
  }

  /** Whether a refused write has held steps up at any time after `time`. */
  heldUpSince(time: number): boolean {
    return this.#writeFailure !== undefined || this.#recoveredAt > time;
  }

  /** `work` runs a second time if the journal is rewound before it is stored, so it must only change the journal. */
  add<T>(work: () => T | Promise<T>, options: StepOptions): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = async () => {
        try {
          options.signal?.throwIfAborted();
          const value = await work();
          return () => resolve(value);
        } catch (error) {
          return () => reject(error);
        }
      };
      this.#queue.push({ ...options, run, reject });
      if (options.failFast) this.#checkPause();
      if (!this.#draining) void this.#drain();
    });
  }

  /** Follows `promise`, but rejects as soon as a write is refused. */
  unlessWriteFails<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#writeFailure) reject(this.#writeFailure);
      else this.#onWriteFailure.add(reject);
      promise.then(resolve, reject).finally(() => this.#onWriteFailure.delete(reject));
    });
  }

  /** A write that is waiting gets one last try, and later ones get only one. */
  stopRetrying(): void {
    this.#retrying = false;
    this.#checkPause();
  }

  /** Inside a step: the steps after this write reject with `reason`. */
  end(reason: Error): void {
    this.#ended = { error: reason };
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#queue.length > 0) {
      // Steps that follow from the same event share a write.
      await promisesSettled();
      const steps = this.#queue.splice(0);
      try {
        if (this.#ended) throw this.#ended.error;
        await this.#store(steps);
      } catch (error) {
        if (!this.#ended) {
          this.#ended = { error };
          this.#host.broken(error);
        }
        for (const { reject } of steps) reject(error);
      }
    }
    this.#draining = false;
  }

  async #store(steps: readonly Step[], repeats = steps.length): Promise<void> {
    const settlers: (() => void)[] = [];
    for (const { run } of steps) settlers.push(await run());
    const more = this.#ended ? undefined : this.#host.afterSteps();
    if (more) await more;
    const write = this.#host.prepareWrite();
    for (let pauseMs = MIN_PAUSE_MS; write; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
      try {
        await write();
        break;
      } catch (error) {
        // Another process has taken a message's key since its step looked. Run again, the step finds that key,
        // so this happens at most once for each step.
        if (hasCode(error, 'key_conflict') && repeats > 0) {
          this.#host.rewind();
          return this.#store(steps, repeats - 1);
        }
        if (!hasCode(error, 'store_failed') || !this.#retrying) throw error;
        if (steps.some(({ failFast }) => failFast)) {
          this.#host.rewind();
          return this.#store(withoutFailFast(steps, error));
        }
        this.#queue = withoutFailFast(this.#queue, error);
        this.#setWriteFailure(this.#writeFailure ?? error);
        await this.#pause(pauseMs);
      }
    }
    this.#setWriteFailure(undefined);
    for (const settle of settlers) settle();
  }

  #setWriteFailure(failure: MeanwhileError | undefined): void {
    if (failure === this.#writeFailure) return;
    this.#writeFailure = failure;
    if (!failure) this.#recoveredAt = this.#clock.now();
    for (const reject of this.#onWriteFailure) reject(failure);
    this.#onWriteFailure.clear();
    this.#host.writeFailureChanged();
  }

  /** A step that fails fast cuts the pause to its minimum, so that it is refused only by a write that came after it. */
  async #pause(ms: number): Promise<void> {
    await this.#sleep(MIN_PAUSE_MS, () => false);
    if (ms > MIN_PAUSE_MS) await this.#sleep(ms - MIN_PAUSE_MS, () => this.#queue.some(({ failFast }) => failFast));
  }

  #sleep(ms: number, endsEarly: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        cancel();
        this.#checkPause = () => {};
        resolve();
      };
      const cancel = this.#clock.after(ms, finish);
      this.#checkPause = () => {
        if (!this.#retrying || endsEarly()) finish();
      };
      this.#checkPause();
    });
  }
}

/** Rejects the steps that fail fast, and returns the others. */
function withoutFailFast(steps: readonly Step[], error: unknown): Step[] {
  for (const step of steps) if (step.failFast) step.reject(error);
  return steps.filter(({ failFast }) => !failFast);
}
