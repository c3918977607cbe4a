/** Lets a fixed number of holders in at a time, in the order they asked. */
export class Slots {
  readonly #size: number;
  readonly #holders = new Set<unknown>();
  readonly #waiting = new Map<unknown, () => void>();

  constructor(size: number) {
    this.#size = size;
  }

  get unused(): boolean {
    return this.#holders.size === 0;
  }

  /** Also resolves, with no slot, if `holder` leaves while it waits. */
  enter(holder: unknown): Promise<void> {
    return new Promise((resolve) => {
      this.#waiting.set(holder, resolve);
      this.#admit();
    });
  }

  isWaiting(holder: unknown): boolean {
    return this.#waiting.has(holder);
  }

  leave(holder: unknown): void {
    this.#waiting.get(holder)?.();
    this.#waiting.delete(holder);
    this.#holders.delete(holder);
    this.#admit();
  }

  #admit(): void {
    for (const [holder, resolve] of this.#waiting) {
      if (this.#holders.size >= this.#size) return;
      this.#waiting.delete(holder);
      this.#holders.add(holder);
      resolve();
    }
  }
}
