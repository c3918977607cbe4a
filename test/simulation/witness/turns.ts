import { coveredBy, fieldOf, isCheckpoint, isTrigger } from '../base/boxes.js';
import { PERMANENT, TRANSIENT } from '../base/catalog.js';
import type { Rule } from '../base/rules.js';
import type { ChatBox, CodexError, ErrorCode, PastMessage } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
import { checkInput, checkSummaryPrompt } from './input.js';
import type { Ledger } from './ledger.js';
import type { WatchedThread } from './thread.js';
import type { WaitWitness } from './waits.js';

const MAX_RECOVERIES = 3;
const MAX_OVERLOADS = 12;

type Fault = Pick<CodexError, 'code' | 'overloaded'>;

const isOneOf = (codes: readonly string[], code: string) => codes.includes(code);

/** The model misses nothing, and nothing spins: what each thread is given, and when a turn may, or must, start. */
export class TurnWitness {
  /** The codes of the stalls that have been stored. */
  readonly stalls = new Set<string>();
  /** How many lists with no entry the model has sent. Like malformed calls, too many make a runaway. */
  emptyLists = 0;
  readonly #ledger: Ledger;
  readonly #waits: WaitWitness;
  /** The last box that a request of a completed turn has held. */
  #answered = 0;
  /** The last box at the last time that nothing was owed. */
  #quietAt = 0;
  /** What has gone wrong since then. */
  #faults: Fault[] = [];
  /** The crashes since it last had no work at all. */
  #crashes = 0;
  /** The failed turns of this owner since anything last gave it cause to start counting again. */
  #streak: (Fault & { readonly at: number })[] = [];
  /** The last of them has not been stored. */
  #failureIsUnstored = false;
  #mayResetFailures = false;

  constructor(ledger: Ledger, waits: WaitWitness) {
    this.#waits = waits;
    this.#ledger = ledger;
  }

  /** The last box that needs no more turns. */
  get dealtWith(): number {
    return Math.max(this.#answered, this.#ledger.control.stoppedAt);
  }

  /** A copy starts quiet, whatever its history ends with. */
  copied(): void {
    this.#answered = this.#ledger.history.length;
    this.#quietAt = this.#answered;
  }

  claimed(crashed: boolean): void {
    this.#streak = [];
    if (crashed) this.#crashes += 1;
  }

  /** The user has sent, retried or stopped. */
  nudged(): void {
    this.#streak = [];
  }

  mayFail(code: ErrorCode, overloaded = false): void {
    this.#faults.push({ code, overloaded });
  }

  /** The runtime has read a turn's failure. */
  failed({ code, overloaded }: Fault): void {
    if (code === 'interrupted' || this.#ledger.isPending('send', 'retry', 'stop')) return;
    this.#streak.push({ code, overloaded, at: this.#ledger.world.now });
    this.#failureIsUnstored = true;
  }

  /** An owner that gives a write up forgets a failure that it has not stored, as a crash would. */
  writeRefused(): void {
    if (this.#failureIsUnstored) this.#streak.pop();
    this.#failureIsUnstored = false;
  }

  completed(thread: WatchedThread): void {
    if (thread.summarises) return;
    this.#answered = Math.max(this.#answered, thread.requested);
  }

  written(added: readonly ChatBox[], before: StoredControl): void {
    const ledger = this.#ledger;
    const { control, history, stored } = ledger;
    const waits = this.#waits;
    const nudged = ledger.isPending('send', 'retry', 'stop');
    if (control.stoppedAt !== before.stoppedAt) ledger.require(ledger.isPending('stop'), 'stop', 'nobody stopped it.');
    if (before.stall && !control.stall) ledger.require(nudged, 'stall', 'it left its stall unasked.');
    if (control.stall && control.stall.code !== before.stall?.code) this.#stalled(control.stall);
    if (added.some(isCheckpoint)) this.progressed();
    if (control.failures > before.failures) this.#failureIsUnstored = false;
    if (control.failures < before.failures) {
      ledger.require(nudged || this.#mayResetFailures, 'stall', 'its count of failures fell for no reason.');
    }
    for (const box of added.filter(isCheckpoint)) {
      const read = Number(fieldOf(box, /summary through (\d+)/));
      ledger.require(coveredBy(box) === read, 'checkpoint', `box ${box.id} covers other boxes than were summarised.`);
    }
    if (control.owed) return;
    const unread = stored.slice(Math.max(this.dealtWith, waits.read)).filter(isTrigger);
    // With no call open, nothing more will wake the model, so not even a result under `all` may be left.
    const missed = unread.find((box) => control.calls.length === 0 || !waits.isHeldBack(box));
    const rule = waits.isWaiting ? 'wait ends' : 'owed';
    ledger.require(!missed, rule, `nothing is owed, yet the model has not answered a ${missed?.type}.`);
    if (control.calls.length === 0) this.#crashes = 0;
    this.#quietAt = history.length;
    this.#mayResetFailures = false;
    this.#faults = [];
  }

  started(thread: WatchedThread, input: string, past: readonly PastMessage[]): void {
    const ledger = this.#ledger;
    const { history, control, world } = ledger;
    const require = (holds: unknown, rule: Rule, problem: string) =>
      ledger.require(holds, rule, `a turn started ${problem}.`);
    require(!control.stall, 'stall', 'during a stall');
    const forestalled = [...ledger.pending].some(({ kind, forestalls }) => kind === 'stop' && forestalls);
    require(!forestalled, 'stop', 'because a stop loaded the conversation');
    require(!thread.submitted || thread.turn?.completed, 'threads', 'on a thread whose last turn did not complete');
    const news = history.slice(Math.max(this.#quietAt, control.stoppedAt, thread.submitted));
    require(news.some(isTrigger), 'owed', 'with nothing to answer');
    this.#waits.ended();

    const last = this.#streak.at(-1);
    if (last) {
      require(!isOneOf(PERMANENT, last.code), 'stall', `after ${last.code}, in place of a stall`);
      const { overloads, others } = countKinds(this.#streak);
      require(others <= MAX_RECOVERIES, 'nothing spins', `after ${others} failures running`);
      require(overloads <= MAX_OVERLOADS, 'nothing spins', `after ${overloads} overloads running`);
      require(world.now >= last.at + world.profile.limits.retryMs, 'nothing spins', 'with no backoff');
    }
    if (thread.summarises) checkSummaryPrompt(ledger, thread, input);
    else checkInput(ledger, this.#waits, thread, input, past);
  }

  steered(thread: WatchedThread, input: string, held: boolean): void {
    this.#ledger.require(held, 'steer', 'a steer was made with no call held, so it can race the end of the turn.');
    checkInput(this.#ledger, this.#waits, thread, input);
  }

  /** The runtime has read the end of a response, or stored a checkpoint, so its counts of failures start again. */
  progressed(): void {
    this.#streak = [];
    this.#mayResetFailures = true;
  }

  #stalled({ code, message }: NonNullable<StoredControl['stall']>): void {
    const ledger = this.#ledger;
    this.stalls.add(code);
    if (code === 'runaway') {
      ledger.require(this.#mayRunAway(), 'stall', 'it stalled as a runaway too early.');
      return;
    }
    if (code === 'crash_loop') {
      ledger.require(this.#crashes > MAX_RECOVERIES, 'stall', `it stalled after only ${this.#crashes} crashes.`);
      return;
    }
    const causes = this.#faults.filter((fault) => fault.code === code);
    ledger.require(causes.length > 0, 'stall', `it stalled for no reason, with ${code}: ${message}`);
    if (!isOneOf(TRANSIENT, code)) return;
    const { overloads, others } = countKinds(this.#faults.filter((fault) => fault.code !== 'interrupted'));
    const usedUp = causes.some(({ overloaded }) => (overloaded ? overloads > MAX_OVERLOADS : others > MAX_RECOVERIES));
    ledger.require(usedUp, 'stall', `it stalled on ${code} after only ${others} failures and ${overloads} overloads.`);
  }

  #mayRunAway(): boolean {
    const { history, world } = this.#ledger;
    const malformed = history.filter(({ hiddenType }) => hiddenType === 'k1.tool-result/v2');
    return (
      world.profile.limits.unattendedRequests < 100 ||
      malformed.length + this.emptyLists + this.#ledger.inbox.length >= 9
    );
  }
}

function countKinds(faults: readonly Fault[]): { overloads: number; others: number } {
  const overloads = faults.filter(({ overloaded }) => overloaded).length;
  return { overloads, others: faults.length - overloads };
}
