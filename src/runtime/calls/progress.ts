import { KEPT_OUTPUT_CHARS, latestOutput, outputChange } from '../../view/output-change.js';
import type { Clock } from '../clock.js';
import type { Limits } from '../limits.js';

const BURST = 100;
const SHOW_EVERY_MS = 100;
/** A larger change of the output delays the next one, so that a flood costs a viewer no more than this. */
const SHOWN_CHARS_PER_MS = 20;
/** New output is stored after one to two of these, at a multiple of it, so that the calls share their writes and a quick one needs none. */
const STORE_STEP_MS = 1000;

export interface ProgressSink {
  message(text: string, wake: boolean): void;
  output(text: string): void;
  /** Given the end of the output now and then, to keep in case of a crash. */
  storeOutput?(text: string): void;
}

/** Limits the size and rate of one call's progress. Of the messages that come too fast, the latest is kept. */
export class ProgressLimiter {
  readonly #clock: Clock;
  readonly #limits: Limits;
  readonly #sink: ProgressSink;
  readonly #redact: (text: string) => string;
  #allowance = BURST;
  #countedAt: number;
  #held: { text: string; wake: boolean; skipped: number; cancel(): void } | undefined;
  #showing: { latest?: string; cancel(): void } | undefined;
  #shown = '';
  #cancelStore: (() => void) | undefined;
  #closed = false;

  /** `redact` sees each text before it is cut, as a cut could leave half of a secret. */
  constructor(clock: Clock, limits: Limits, sink: ProgressSink, redact: (text: string) => string) {
    this.#redact = redact;
    this.#clock = clock;
    this.#limits = limits;
    this.#sink = sink;
    this.#countedAt = clock.now();
  }

  message(given: string, wake: boolean): void {
    if (this.#closed) return;
    const whole = this.#redact(given);
    const { progressChars, progressPerSecond } = this.#limits;
    const cut = `\n(Cut at the limit progressChars of ${progressChars}.)`;
    const text = whole.length > progressChars ? whole.slice(0, progressChars) + cut : whole;
    if (this.#held) {
      // A message that wakes the model is never pushed out by one that does not.
      if (wake || !this.#held.wake) Object.assign(this.#held, { text, wake });
      this.#held.skipped += 1;
      return;
    }
    const now = this.#clock.now();
    const earned = (Math.max(0, now - this.#countedAt) * progressPerSecond) / 1000;
    this.#allowance = Math.min(BURST, this.#allowance + earned) - 1;
    this.#countedAt = now;
    if (this.#allowance >= 0) {
      this.#sink.message(text, wake);
      return;
    }
    const cancel = this.#clock.after((-this.#allowance * 1000) / progressPerSecond, () => this.#releaseHeld());
    this.#held = { text, wake, skipped: 0, cancel };
  }

  show(text: string): void {
    if (this.#closed) return;
    if (this.#showing) {
      this.#showing.latest = text;
      return;
    }
    const kept = this.#redact(text).slice(-KEPT_OUTPUT_CHARS);
    const cost = outputChange(this.#shown, kept).text.length;
    if (kept !== this.#shown) this.#storeSoon();
    this.#shown = kept;
    this.#sink.output(kept);
    const cancel = this.#clock.after(Math.max(SHOW_EVERY_MS, cost / SHOWN_CHARS_PER_MS), () => {
      const latest = this.#showing?.latest;
      this.#showing = undefined;
      if (latest !== undefined) this.show(latest);
    });
    this.#showing = { cancel };
  }

  /** Passes on what is held back, and drops whatever comes later. */
  close(): void {
    this.#closed = true;
    this.#showing?.cancel();
    this.#cancelStore?.();
    this.#releaseHeld();
  }

  #storeSoon(): void {
    if (!this.#sink.storeOutput) return;
    this.#cancelStore ??= this.#clock.after(2 * STORE_STEP_MS - (this.#clock.now() % STORE_STEP_MS), () => {
      this.#cancelStore = undefined;
      this.#sink.storeOutput?.(latestOutput(this.#shown));
    });
  }

  #releaseHeld(): void {
    if (!this.#held) return;
    const { text, wake, skipped, cancel } = this.#held;
    this.#held = undefined;
    cancel();
    const note = `\n(${skipped} more skipped, over the limit progressPerSecond of ${this.#limits.progressPerSecond}.)`;
    this.#sink.message(skipped > 0 ? text + note : text, wake);
  }
}
