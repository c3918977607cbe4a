import pLimit, { type LimitFunction } from 'p-limit';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Journal } from '../journal/journal.js';

/** Holds one conversation to the limit `concurrentTools`. Calls get their slots in the order in which they ask. */
export class CallSlots {
  readonly #journal: Journal;
  readonly #limit: LimitFunction;
  /** Frees the slot that a call holds, or gives up its place in the line for one. */
  readonly #leave = new Map<ToolCallId, () => void>();

  constructor(journal: Journal, count: number) {
    this.#journal = journal;
    this.#limit = pLimit(count);
  }

  /** Whether the next call would have to wait. */
  get areTaken(): boolean {
    return this.#leave.size >= this.#limit.concurrency;
  }

  /** Records that the call is queued, if it has to wait. It also resolves, with no slot, if the call ends meanwhile. */
  async take(callId: ToolCallId, signal: AbortSignal): Promise<void> {
    const journal = this.#journal;
    const mustWait = this.areTaken;
    const left = new Promise<void>((resolve) => this.#leave.set(callId, resolve));
    const entered = new Promise<void>((resolve) => {
      void this.#limit(() => {
        resolve();
        return left;
      });
    });
    await Promise.all([
      Promise.race([entered, left]),
      mustWait && journal.step(() => journal.record.callQueued(callId), signal),
    ]);
  }

  free(callId: ToolCallId): void {
    this.#leave.get(callId)?.();
    this.#leave.delete(callId);
  }
}
