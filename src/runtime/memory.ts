import pLimit from 'p-limit';
import { MeanwhileError } from '../base/errors.js';
import { HEAP_BYTES } from '../store/pages.js';

/** A conversation up to this part of the heap counts as small. */
const SMALL = 1 / 500;
/** Past this part of the heap, conversations that only wait are unloaded, and a large one is not loaded beside another. */
const BUDGET = 1 / 3;
/** Past this part, nothing is loaded. The rest of the heap is for the app, and for results on their way to the store. */
const CEILING = 2 / 3;

/** A conversation is not loaded now, because the others take too much memory. */
export class NoRoom extends MeanwhileError {
  constructor() {
    super('busy', 'The conversation waits until others have left enough memory.');
  }
}

/** One conversation's part of the budget. */
export interface Share {
  /** Set once it is loaded. */
  holder?: {
    /** Unloads the conversation if it only waits, and returns whether it did. */
    unloadIfIdle(): boolean;
    /** Unloads the conversation once none of its tools is running. */
    unloadSoon(): void;
    /** Takes back `unloadSoon`. */
    stay(): void;
  };
}

/** Decides how much history, and how many script engines, the conversations of a process may hold. */
export class MemoryBudget {
  /** A conversation that is loaded for one command may pass the budget, so those take turns. */
  readonly oneVisit = pLimit(1);
  readonly #heapBytes: number;
  /** In the order in which they were loaded. */
  readonly #shares = new Map<Share, number>();
  /** Those that have been asked to unload. A tool can keep one loaded long after the room is back. */
  readonly #leaving = new Set<Share>();
  #used = 0;
  #usedAtLastSearch = 0;

  constructor(heapBytes = HEAP_BYTES) {
    this.#heapBytes = heapBytes;
  }

  /** Gives room to a conversation that is being loaded, and to the engines that its scripts will need. Throws `NoRoom`. */
  reserve(share: Share, historyBytes: number, isVisit: boolean, engineBytes = 0): void {
    // Engines that need more than the budget get all of it, or their conversation would never be loaded.
    const bytes = Math.max(historyBytes, Math.min(historyBytes + engineBytes, BUDGET * this.#heapBytes));
    this.#set(share, bytes);
    this.#unloadIdle(share);
    if (this.#isWithin(BUDGET)) return;
    const isAlone = () => [...this.#shares].every(([other, size]) => other === share || this.#isSmall(size));
    if (this.#isWithin(CEILING) && (isVisit || this.#isSmall(bytes) || isAlone())) return;
    this.release(share);
    throw new NoRoom();
  }

  /** Notes the size of a loaded conversation. */
  resize(share: Share, bytes: number): void {
    if (!this.#shares.has(share)) return;
    this.#set(share, bytes);
    // A search takes time for each conversation, so it is not made at every write.
    if (this.#isWithin(BUDGET) || this.#isSmall(Math.abs(this.#used - this.#usedAtLastSearch))) return;
    this.#unloadIdle(share);
    for (const each of this.#isWithin(CEILING) ? [] : this.#inExcess()) {
      this.#leaving.add(each);
      each.holder?.unloadSoon();
    }
    this.#usedAtLastSearch = this.#used;
  }

  release(share: Share): void {
    this.#set(share, 0);
    this.#shares.delete(share);
    this.#leaving.delete(share);
    if (this.#leaving.size === 0) return;
    const inExcess = this.#inExcess();
    for (const each of this.#leaving) if (!inExcess.has(each) && this.#leaving.delete(each)) each.holder?.stay();
  }

  #unloadIdle(except: Share): void {
    for (const share of this.#shares.keys()) {
      if (this.#isWithin(BUDGET)) return;
      if (share !== except && share.holder?.unloadIfIdle()) this.release(share);
    }
  }

  /** The oldest large conversation goes on, and those after it give way until the rest would fit the budget. */
  #inExcess(): Set<Share> {
    const large = [...this.#shares].filter(([, bytes]) => !this.#isSmall(bytes));
    let excess = this.#used - BUDGET * this.#heapBytes;
    const shares = new Set<Share>();
    for (const [share, bytes] of large.slice(1).reverse()) {
      if (excess <= 0) break;
      shares.add(share);
      excess -= bytes;
    }
    return shares;
  }

  #set(share: Share, bytes: number): void {
    this.#used += bytes - (this.#shares.get(share) ?? 0);
    this.#shares.set(share, bytes);
  }

  #isWithin(part: number): boolean {
    return this.#used <= part * this.#heapBytes;
  }

  #isSmall(bytes: number): boolean {
    return bytes <= SMALL * this.#heapBytes;
  }
}

/** The runtimes of a process share it. */
export const processMemory = new MemoryBudget();
