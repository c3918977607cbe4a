import { lastWords, wordsIn } from '../base/boxes.js';
import type { ExchangeEnd } from '../base/seam.js';
import type { Ledger } from './ledger.js';

/** What `ask` gave: words, or `undefined` if it rejected with `stopped`. */
export type Answer = string | undefined;

/** An exchange ends only where it may, and `ask` gives the one outcome of its message's exchange, however often it is repeated. */
export class AnswerWitness {
  readonly #ledger: Ledger;
  readonly #ends: ExchangeEnd[] = [];

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  copied(ends: readonly ExchangeEnd[]): void {
    this.#ends.push(...ends);
  }

  written(stored: readonly ExchangeEnd[]): void {
    const ledger = this.#ledger;
    const { control, history } = ledger;
    for (const end of stored.slice(this.#ends.length)) {
      const boxes = history.slice(0, end.through);
      const count = (type: string) => boxes.filter((box) => box.type === type).length;
      const isOver =
        count('Tool Call') === count('Tool Result') && (end.stopped || boxes.at(-1)?.type === 'Agent Response');
      ledger.require(isOver, 'answer', `an exchange ends at box ${end.through}, where the work goes on.`);
      this.#ends.push(end);
    }
    const isQuiet = !control.owed && control.calls.length === 0;
    const open = history.slice(this.#ends.at(-1)?.through).find(({ type }) => type === 'User Message');
    ledger.require(!isQuiet || !open, 'answer', `it is quiet, and the exchange of box ${open?.id} has no end.`);
  }

  /** Returns the check to make when `ask` ends. */
  asking(text: string, wait: 'settled' | 'reply'): (answer: Answer) => void {
    const ledger = this.#ledger;
    return (answer) => {
      const askedIn = ledger.history.find(({ contents }) => contents === text)?.id ?? Number.POSITIVE_INFINITY;
      const end = this.#ends.find(({ through }) => through >= askedIn);
      const boxes = ledger.history.slice(askedIn, end?.through);
      const first = wait === 'reply' ? wordsIn(boxes)[0] : undefined;
      ledger.require(end || first, 'answer', `ask ended for ${text.slice(0, 20)}, whose exchange goes on.`);
      const right = first ?? (end?.stopped ? undefined : (lastWords(boxes) ?? ''));
      const problem = `ask gave ${answer ?? 'stopped'} for ${text.slice(0, 20)}, and not ${right ?? 'stopped'}.`;
      ledger.require(answer === right, ledger.deleted ? 'incarnation' : 'answer', problem);
    };
  }
}
