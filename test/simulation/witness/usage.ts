import type { Change } from '../base/seam.js';
import type { Ledger } from './ledger.js';

type Usage = NonNullable<Change['spent']>[number]['usage'];

const FIELDS = ['inputTokens', 'cachedInputTokens', 'outputTokens'] as const;

interface Report {
  readonly usage: Usage;
  readonly thread: object;
  readonly ownership: number;
  readonly at: number;
  entered?: true;
}

/** Checks that the usage ledger has what the model reported and the conversation stored, once each. */
export class UsageWitness {
  readonly #ledger: Ledger;
  readonly #reports: Report[] = [];

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** What the model reports for a response. Its cached tokens number it, and the runtime's estimates have none. */
  reported(thread: object, inputTokens: number): Usage {
    const usage = { inputTokens, cachedInputTokens: this.#reports.length + 1, outputTokens: 9 };
    this.#reports.push({ usage, thread, ownership: this.#ledger.ownership, at: this.#ledger.world.now });
    return usage;
  }

  /** A change is about to be stored over an overview that has the usage `before`. */
  written(before: Usage, { spent = [], overview, exchanges }: Change): void {
    const ledger = this.#ledger;
    for (const field of FIELDS) {
      const entered = spent.reduce((sum, { usage }) => sum + usage[field], 0);
      const added = overview.control.usage[field] - before[field];
      ledger.require(entered === added, 'usage', `a write adds ${added} ${field} to it, and ${entered} to the ledger.`);
    }
    for (const { usage, at } of spent) if (usage.cachedInputTokens > 0) this.#entered(usage, at);
    const last = this.#reports.at(-1);
    const isAnswered = exchanges.some(({ stopped }) => !stopped) && last?.ownership === ledger.ownership;
    ledger.require(!isAnswered || last.entered, 'usage', 'its answer is stored without the tokens that it took.');
  }

  #entered(usage: Usage, at: number): void {
    const ledger = this.#ledger;
    const number = usage.cachedInputTokens;
    const report = this.#reports[number - 1];
    const isAsReported = report && FIELDS.every((field) => usage[field] === report.usage[field]);
    ledger.require(isAsReported, 'usage', 'the ledger has tokens that the model did not report.');
    if (!report) return;
    ledger.require(!report.entered, 'usage', `response ${number} is in the ledger twice.`);
    ledger.require(at >= report.at && at <= ledger.world.now, 'usage', `response ${number} has the wrong time.`);
    report.entered = true;
    const isLost = ({ thread, ownership, entered }: Report) =>
      thread === report.thread && ownership === report.ownership && !entered;
    const lost = this.#reports.slice(0, number).findIndex(isLost);
    ledger.require(lost < 0, 'usage', `response ${number} is in the ledger, and response ${lost + 1} is not.`);
  }
}
