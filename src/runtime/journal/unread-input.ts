import type { CallControl } from '../../domain/control.js';

/** What the model is waiting for while its wave is held. */
export interface HeldWait {
  readonly wait: 'all' | 'any';
  /** The calls of its list are those whose Tool Call box has this ID or a later one. */
  readonly firstBoxId: number;
}

/** Whether every call from `firstBoxId` on has ended. */
export function listHasEnded(open: readonly CallControl[], firstBoxId: number): boolean {
  return (open.at(-1)?.boxId ?? -1) < firstBoxId;
}

/** What has come for the model since it was last sent anything, as far as that decides when to ask it again. */
export class UnreadInput {
  #message = false;
  #notified = false;
  #urgent = false;
  /** The Tool Call box of the oldest call that has ended. */
  #oldestEnded = Number.POSITIVE_INFINITY;

  get any(): boolean {
    return this.interrupts(Number.POSITIVE_INFINITY);
  }

  /** Whether a User or System Message has come. Nothing may delay that. */
  get hasMessage(): boolean {
    return this.#message;
  }

  /** Whether something has come that ends any wait for the list that starts at `firstBoxId`. */
  interrupts(firstBoxId: number): boolean {
    return this.#urgent || this.comesFromOutside(firstBoxId);
  }

  /** Whether a message, a `notify` or a result from an earlier list has come. Only these cut `graceMs` short. */
  comesFromOutside(firstBoxId: number): boolean {
    return this.#message || this.#notified || this.#oldestEnded < firstBoxId;
  }

  ends({ wait, firstBoxId }: HeldWait, open: readonly CallControl[]): boolean {
    return (wait === 'any' ? this.any : this.interrupts(firstBoxId)) || listHasEnded(open, firstBoxId);
  }

  addMessage(): void {
    this.#message = true;
  }

  addNotification(): void {
    this.#notified = true;
  }

  /** A call was refused or cancelled, or needs approval. */
  addUrgent(): void {
    this.#urgent = true;
  }

  addResult(callBoxId: number): void {
    this.#oldestEnded = Math.min(this.#oldestEnded, callBoxId);
  }

  clear(): void {
    this.#message = false;
    this.#notified = false;
    this.#urgent = false;
    this.#oldestEnded = Number.POSITIVE_INFINITY;
  }
}
