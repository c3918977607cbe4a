import type { Host } from '../base/host.js';
import { hasWork, type StoredControl } from '../base/stored-control.js';
import type { CallWitness } from './calls.js';
import type { Ledger } from './ledger.js';

/** Waiting is free: a conversation that only waits holds no owner and counts no crash, yet its deadlines are met. */
export class ParkingWitness {
  /** The hosts that have asked for its lease, and have not been told that the lease is gone. */
  readonly loadedOn = new Set<Host>();
  /** Since it was last claimed, it has not been closed, and has met no crash and no failed claim or release. */
  attended = false;
  readonly #ledger: Ledger;
  readonly #calls: CallWitness;

  constructor(ledger: Ledger, calls: CallWitness) {
    this.#ledger = ledger;
    this.#calls = calls;
  }

  get loaded(): boolean {
    return this.loadedOn.size > 0;
  }

  written(before: StoredControl): void {
    const ledger = this.#ledger;
    const { control } = ledger;
    const wasAtWork = (id: string) =>
      before.calls.some(
        ({ callId, parent, phase, run = phase }) =>
          (callId === id || parent === id) && ['running', 'checking', 'script'].includes(run),
      );
    const counted = control.calls.some(({ callId, crashes }) =>
      before.calls.some((earlier) => earlier.callId === callId && earlier.crashes < crashes && !wasAtWork(callId)),
    );
    const blamed = !hasWork(before) && control.crashes > before.crashes;
    ledger.require(!counted && !blamed, 'parking', 'a crash was counted against work that only waited.');
  }

  /** Nothing is about to happen. Only a turn that is held for a child or a timer may still keep the owner. */
  stuck(): void {
    const { control } = this.#ledger;
    if (!this.loaded || hasWork(control) || control.calls.length === 0) return;
    const expected = control.calls.some(({ callId, child }) => {
      const call = this.#calls.find(callId);
      return child || call?.isTimer || call?.deferrals.some(({ otherwise }) => otherwise);
    });
    this.#ledger.require(expected, 'parking', 'it only waits, and is not about to give up its owner.');
  }

  /** Hours have passed with nothing written. `resumed` says that something was bound to load it. */
  idle(resumed: boolean): void {
    const ledger = this.#ledger;
    ledger.require(!this.loaded, 'parking', 'it still has an owner after hours of waiting.');
    if (!resumed && !this.attended) return;
    ledger.require(!hasWork(ledger.control), 'nothing waits', 'it has work left, which nobody does.');
    this.#calls.people.idle();
    for (const callId of this.#calls.open()) {
      const call = this.#calls.find(callId);
      ledger.require(call?.dueAt === undefined, 'deadline', `${call?.label} is open long after its deadline.`);
    }
  }
}
