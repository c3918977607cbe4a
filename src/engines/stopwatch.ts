/** A longer gap between two readings means that the process was frozen, as when its machine is suspended or moved. */
const LONGEST_GAP_MS = 250;

/** Measures how long a script has computed, for those who look at it often. */
export class Stopwatch {
  #ms = 0;
  #readAt = performance.now();

  read(): number {
    const now = performance.now();
    this.#ms += Math.min(now - this.#readAt, LONGEST_GAP_MS);
    this.#readAt = now;
    return this.#ms;
  }
}
