import { lastWords, wordsIn } from '../base/boxes.js';
import type { Ledger } from './ledger.js';

/** What `ask` gave: words, or `undefined` if it rejected with `stopped`. */
export type Answer = string | undefined;

/** A moment at which the conversation had no turn owed and no call open. */
interface Rest {
  readonly boxCount: number;
  readonly stoppedAt: number;
}

/** `ask` returns the model's words for its own message, and only once they are final. */
export class AnswerWitness {
  readonly #ledger: Ledger;
  readonly #rests: Rest[] = [];

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  written(): void {
    const { control, history } = this.#ledger;
    if (!control.owed && control.calls.length === 0)
      this.#rests.push({ boxCount: history.length, stoppedAt: control.stoppedAt });
  }

  /** Returns the check to make when `ask` ends. With `mayRepeat`, it has a key that may have been taken before. */
  asking(text: string, wait: 'settled' | 'reply', mayRepeat: boolean): (answer: Answer) => void {
    const ledger = this.#ledger;
    const boxOfMessage = () => ledger.history.find(({ contents }) => contents === text)?.id ?? Number.POSITIVE_INFINITY;
    const endedBefore = this.#rests.find(({ boxCount }) => boxCount >= boxOfMessage());
    return (answer) => {
      const askedIn = boxOfMessage();
      const first = wordsIn(ledger.history.slice(askedIn))[0];
      const right = wait === 'reply' && answer ? [first] : this.#finalAnswers(askedIn, mayRepeat, endedBefore);
      const problem = `ask gave ${answer ?? 'stopped'} for ${text.slice(0, 20)}, and not one of [${right}].`;
      ledger.require(right.includes(answer), 'answer', problem);
    };
  }

  /** A caller can miss a short rest, so a later one may give the answer, unless the first came before it asked again. */
  #finalAnswers(askedIn: number, mayRepeat: boolean, endedBefore: Rest | undefined): Answer[] {
    const { history, control } = this.#ledger;
    const wordsUpTo = (boxCount: number) => lastWords(history.slice(askedIn, boxCount)) ?? '';
    const answerAt = ({ boxCount, stoppedAt }: Rest) => (stoppedAt >= askedIn ? undefined : wordsUpTo(boxCount));
    const answered = endedBefore && answerAt(endedBefore);
    const last = answered ? endedBefore.boxCount : history.length;
    const answers = this.#rests.filter(({ boxCount }) => boxCount >= askedIn && boxCount <= last).map(answerAt);
    if (!mayRepeat) return answers;
    if (!answered && control.stoppedAt >= askedIn) answers.push(undefined);
    // An exchange also ends without a rest, if the next message is already waiting as the turn ends.
    for (let open = 0, id = 1; id <= last; id += 1) {
      const type = history[id - 1]?.type;
      open += Number(type === 'Tool Call') - Number(type === 'Tool Result');
      if (id > askedIn && open === 0 && type === 'Agent Response' && history[id]?.type === 'User Message')
        answers.push(wordsUpTo(id));
    }
    return answers;
  }
}
