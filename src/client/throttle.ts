/** Passes on the items that have changed at most once in an interval, however often each of them changes. */
export class Throttle<Item> {
  readonly #intervalMs: number;
  readonly #pass: (item: Item) => void;
  readonly #changed = new Set<Item>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(intervalMs: number, pass: (item: Item) => void) {
    this.#intervalMs = intervalMs;
    this.#pass = pass;
  }

  add(item: Item): void {
    this.#changed.add(item);
    this.#timer ??= setTimeout(() => this.flush(), this.#intervalMs);
  }

  delete(item: Item): void {
    this.#changed.delete(item);
  }

  /** Passes on at once whatever waits, and leaves no timer. */
  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const items = [...this.#changed];
    this.#changed.clear();
    for (const item of items) this.#pass(item);
  }
}
