import type { CallAction, TimerAction } from '../../engines/protocol.js';
import type { Answer } from './earlier-calls.js';

export interface Held<Action = CallAction | TimerAction> extends Answer {
  readonly action: Action;
}

/** The calls and timers that an earlier script answers, and whose turn has not come. A replay makes them again. */
export class HeldAnswers {
  /** The next to be given is last. */
  #held: Held[] = [];
  readonly #timers = new Map<number, TimerAction>();

  get next(): Held | undefined {
    return this.#held.at(-1);
  }

  add(held: Held): void {
    let [low, high] = [0, this.#held.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#held[middle] as Held).rank > held.rank) low = middle + 1;
      else high = middle;
    }
    this.#held.splice(low, 0, held);
    if (held.action.type === 'timer') this.#timers.set(held.action.index, held.action);
  }

  takeNext(): void {
    this.#timers.delete(this.#held.pop()?.action.index ?? -1);
  }

  /** Takes out the timers that match. */
  takeTimers(matches: (timer: TimerAction) => boolean): TimerAction[] {
    const taken = new Set([...this.#timers.values()].filter(matches));
    for (const { index } of taken) this.#timers.delete(index);
    if (taken.size > 0) this.#held = this.#held.filter(({ action }) => action.type === 'call' || !taken.has(action));
    return [...taken];
  }
}
