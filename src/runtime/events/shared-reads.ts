import type { NewBox } from '../../boxes/box.js';
import { referredDigest } from '../../domain/files.js';
import { damaged } from '../../store/damage.js';
import { withFile } from '../../store/pages.js';
import type { Identity, Store, TimedBox } from '../../store/store.js';

/** Small, as each reader holds a page for as long as it likes. A larger box is a page of its own. */
const PAGE_BYTES = 32_000;
const PAGE_BOXES = 100;

interface Read {
  readonly value: Promise<unknown>;
  holders: number;
}

/**
 * Reads one conversation for its event readers, each at its own pace. Those that are at the same page or file hold
 * one copy of it, so readers that stop never take more memory than a page each and the large boxes once.
 */
export class SharedReads {
  readonly #store: Store;
  readonly #of: Identity;
  readonly #held = new Map<string, Read>();

  constructor(store: Store, of: Identity) {
    this.#store = store;
    this.#of = of;
  }

  /** The boxes with IDs above `after` and up to `through`, as they are stored. */
  async *boxes(after: number, through: number): AsyncGenerator<TimedBox> {
    for (let at = after; at < through; ) {
      for await (const page of this.#hold(`page ${at}`, () => this.#store.read(this.#of, at, PAGE_BOXES, PAGE_BYTES))) {
        if (page.length === 0) return;
        for (const timed of page.slice(0, through - at)) {
          at += 1;
          if (timed.box.id !== at) throw damaged(`box ${at} is missing`, this.#of.id);
          yield timed;
        }
      }
    }
  }

  /** Gives the box once, with its picture or its long text inside. */
  withFile<Box extends NewBox>(box: Box): AsyncGenerator<Box> {
    const key = `file ${referredDigest(box)} ${'id' in box ? box.id : box.hiddenContents}`;
    return this.#hold(key, () => withFile(this.#store, this.#of, box));
  }

  /** Gives one value, and holds it until the loop that reads it goes on or ends. */
  async *#hold<T>(key: string, load: () => Promise<T>): AsyncGenerator<T> {
    const read = this.#held.get(key) ?? { value: load(), holders: 0 };
    this.#held.set(key, read);
    read.holders += 1;
    try {
      yield (await read.value) as T;
    } finally {
      read.holders -= 1;
      if (read.holders === 0) this.#held.delete(key);
    }
  }
}
