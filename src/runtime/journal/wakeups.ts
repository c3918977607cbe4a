import type { Control } from '../../store/control.js';

/** What the model is waiting for while its wave is held. */
export interface Awaited {
  readonly wait: 'all' | 'any';
  /** The calls of its list are those whose Tool Call box has this ID or a later one. */
  readonly firstBoxId: number;
}

/**
 * Tracks what has come for the model since it was last sent anything, and decides whether that is a reason to ask it
 * again. It is not stored: a wait ends with its turn, and any result wakes a model that is not waiting.
 */
export class Wakeups {
  readonly #control: Control;
  #awaited: Awaited | undefined;
  #message = false;
  #urgent = false;
  /** The Tool Call box of the oldest call that has ended. */
  #oldestEnded = Number.POSITIVE_INFINITY;

  constructor(control: Control) {
    this.#control = control;
  }

  /** Whether a User or System Message has come. Nothing may delay that. */
  get hasMessage(): boolean {
    return this.#message;
  }

  /** Whether anything has come that the model should read. */
  get hasNews(): boolean {
    return this.interrupts(Number.POSITIVE_INFINITY);
  }

  /** Whether something has come that ends any wait for the list that starts at `firstBoxId`. */
  interrupts(firstBoxId: number): boolean {
    return this.#message || this.#urgent || this.#oldestEnded < firstBoxId;
  }

  message(): void {
    this.#message = true;
    this.#update();
  }

  /** A tool has called `notify`, or a call was refused before it started. */
  urgent(): void {
    this.#urgent = true;
    this.#update();
  }

  /** This ends a wait, but does not wake a model that has ended its turn. */
  approvalAsked(): void {
    this.#urgent = true;
    if (this.#awaited) this.#update();
  }

  /** Call it once the call has left the control record. */
  callEnded(boxId: number): void {
    this.#oldestEnded = Math.min(this.#oldestEnded, boxId);
    this.#update();
  }

  /** No turn is owed from now until the wait is over, so a crash during it costs no model request. */
  beginWait(awaited: Awaited): void {
    this.#awaited = awaited;
    this.#control.owed = this.#isOver(awaited);
  }

  endWait(): void {
    this.#awaited = undefined;
  }

  /** The model's next request holds all that has come. */
  delivered(): void {
    this.#message = false;
    this.#urgent = false;
    this.#oldestEnded = Number.POSITIVE_INFINITY;
  }

  #update(): void {
    this.#control.owed ||= !this.#awaited || this.#isOver(this.#awaited);
  }

  #isOver({ wait, firstBoxId }: Awaited): boolean {
    if (wait === 'any' ? this.hasNews : this.interrupts(firstBoxId)) return true;
    return (this.#control.calls.at(-1)?.boxId ?? -1) < firstBoxId;
  }
}
