import { callIdOf, coveredBy, fieldOf, isCheckpoint, isTrigger } from './boxes.js';
import { PERMANENT, TRANSIENT } from './fake-codex.js';
import type { FakeThread } from './fake-thread.js';
import type { Rule } from './rules.js';
import type { ChatBox, ErrorCode } from './seam.js';
import type { StoredControl } from './stored-control.js';
import type { Witness } from './witness.js';

const MAX_RECOVERIES = 3;

const isOneOf = (codes: readonly string[], code: string) => codes.includes(code);
const shown = ({ id, type, contents }: Pick<ChatBox, 'id' | 'type' | 'contents'>) =>
  `[Box ${id} | ${type}]\n${contents}`;
const headersIn = (text: string) => [...text.matchAll(/^\[Box (\d+) \| /gm)].map(([, id]) => Number(id));

/** The model misses nothing, and nothing spins: what each thread is given, and when a turn may, or must, start. */
export class TurnWitness {
  /** The codes of the stalls that have been stored. */
  readonly stalls = new Set<string>();
  readonly #witness: Witness;
  /** The last box that a request of a completed turn has held. */
  #answered = 0;
  /** The last box at the last time that nothing was owed. */
  #quietAt = 0;
  /** What has gone wrong since then. */
  #faults: string[] = [];
  /** The failed turns of this owner since anything last gave it cause to start counting again. */
  #streak: { readonly code: ErrorCode; readonly at: number }[] = [];
  #mayResetFailures = false;

  constructor(witness: Witness) {
    this.#witness = witness;
  }

  /** The last box that needs no more turns. */
  get dealtWith(): number {
    return Math.max(this.#answered, this.#witness.control.stoppedAt);
  }

  claimed(crashed: boolean): void {
    this.#streak = [];
    if (crashed) this.mayFail('crash_loop');
  }

  /** The user has sent, retried or stopped. */
  nudged(): void {
    this.#streak = [];
  }

  mayFail(code: ErrorCode): void {
    this.#faults.push(code);
  }

  /** The runtime has read a turn's failure. */
  failed(code: ErrorCode): void {
    if (code === 'interrupted' || this.#witness.isPending('send', 'retry', 'stop')) return;
    this.#streak.push({ code, at: this.#witness.world.now });
  }

  completed(thread: FakeThread): void {
    if (thread.summarises) return;
    this.#answered = Math.max(this.#answered, thread.requested);
    this.#succeeded();
  }

  written(added: readonly ChatBox[], before: StoredControl): void {
    const witness = this.#witness;
    const { control, history, inbox } = witness;
    const nudged = witness.isPending('send', 'retry', 'stop');
    if (control.stoppedAt !== before.stoppedAt)
      witness.require(witness.isPending('stop'), 'stop', 'nobody stopped it.');
    if (before.stall && !control.stall) witness.require(nudged, 'stall', 'it left its stall unasked.');
    if (control.stall && control.stall.code !== before.stall?.code) this.#stalled(control.stall);
    if (added.some(isCheckpoint)) this.#succeeded();
    if (control.failures < before.failures) {
      witness.require(nudged || this.#mayResetFailures, 'stall', 'its count of failures fell for no reason.');
    }
    for (const box of added.filter(isCheckpoint)) {
      const read = Number(fieldOf(box, /summary through (\d+)/));
      witness.require(coveredBy(box) === read, 'checkpoint', `box ${box.id} covers other boxes than were summarised.`);
    }
    if (control.owed) return;
    const missed = [...history.slice(this.dealtWith), ...inbox].find(isTrigger);
    witness.require(!missed, 'owed', `nothing is owed, yet no turn has answered a ${missed?.type}.`);
    this.#quietAt = history.length;
    this.#mayResetFailures = false;
    this.#faults = [];
  }

  started(thread: FakeThread, input: string): void {
    const witness = this.#witness;
    const { history, control, world } = witness;
    const require = (holds: unknown, rule: Rule, problem: string) =>
      witness.require(holds, rule, `a turn started ${problem}.`);
    require(!control.stall, 'stall', 'during a stall');
    require(!thread.submitted || thread.turn?.completed, 'threads', 'on a thread whose last turn did not complete');
    const news = history.slice(Math.max(this.#quietAt, control.stoppedAt, thread.submitted));
    require(news.some(isTrigger), 'owed', 'with nothing to answer');

    const last = this.#streak.at(-1);
    if (last) {
      require(!isOneOf(PERMANENT, last.code), 'stall', `after ${last.code}, in place of a stall`);
      require(this.#streak.length <= MAX_RECOVERIES, 'nothing spins', `after ${this.#streak.length} failures running`);
      require(world.now >= last.at + world.profile.limits.retryMs, 'nothing spins', 'with no backoff');
    }
    if (thread.summarises) this.#summarising(thread, input);
    else this.#submitted(thread, input);
  }

  steered(thread: FakeThread, input: string, held: boolean): void {
    this.#witness.require(held, 'steer', 'a steer was made with no call held, so it can race the end of the turn.');
    this.#submitted(thread, input);
  }

  #succeeded(): void {
    this.#streak = [];
    this.#mayResetFailures = true;
  }

  #stalled({ code, message }: NonNullable<StoredControl['stall']>): void {
    const witness = this.#witness;
    this.stalls.add(code);
    if (code === 'runaway') {
      witness.require(this.#mayRunAway(), 'stall', 'it stalled as a runaway too early.');
      return;
    }
    witness.require(this.#faults.includes(code), 'stall', `it stalled for no reason, with ${code}: ${message}`);
    if (!isOneOf(TRANSIENT, code) && code !== 'crash_loop') return;
    const tries = this.#faults.filter((fault) => fault !== 'interrupted').length;
    witness.require(tries > MAX_RECOVERIES, 'stall', `it stalled on ${code} after only ${tries} failures.`);
  }

  #mayRunAway(): boolean {
    const { history, world } = this.#witness;
    const malformed = history.filter(({ hiddenType }) => hiddenType === 'k1.tool-result/v2');
    return world.profile.limits.unattendedRequests < 100 || malformed.length + this.#witness.inbox.length >= 9;
  }

  /** Compares the input, to the letter, with what the stored history says that this thread has yet to read. */
  #submitted(thread: FakeThread, input: string): void {
    const witness = this.#witness;
    const through = (headersIn(input).at(-1) ?? 0) - 1;
    witness.require(through <= witness.history.length, 'stored first', `the model got box ${through} unstored.`);
    const history = witness.history.slice(0, through);
    const isOwn = ({ type, contents }: ChatBox) =>
      type === 'Agent Message' || (type === 'Agent Response' && (!contents || contents.includes(`<${thread.name} `)));
    const due = thread.submitted ? history.slice(thread.submitted).filter((box) => !isOwn(box)) : replay(history);
    const expected = [...due, { id: through + 1, type: 'Agent Response', contents: '' }].map(shown).join('\n');
    const problem = `${thread.name} got boxes ${headersIn(input)}, and not exactly boxes ${headersIn(expected)}.`;
    witness.require(input === expected, 'misses nothing', problem);
    thread.submitted = through;
  }

  #summarising(thread: FakeThread, prompt: string): void {
    const { history } = this.#witness;
    const from = coveredBy(history.findLast(isCheckpoint));
    thread.submitted = headersIn(prompt).at(-1) ?? 0;
    const due = history.slice(from, thread.submitted).filter((box) => !isCheckpoint(box));
    const whole = prompt.includes(due.map(shown).join('\n')) && (!from || prompt.includes(`summary through ${from}>`));
    this.#witness.require(
      whole,
      'checkpoint',
      `a summary was asked for without all of boxes 1 to ${thread.submitted}.`,
    );
  }
}

/** The checkpoint, the calls that were open at its last box, and every later box. */
function replay(history: readonly ChatBox[]): ChatBox[] {
  const checkpoint = history.findLast(isCheckpoint);
  const covered = history.slice(0, coveredBy(checkpoint));
  const ended = new Set(covered.filter(({ type }) => type === 'Tool Result').map(callIdOf));
  const open = covered.filter((box) => box.type === 'Tool Call' && !ended.has(callIdOf(box)));
  const later = history.slice(covered.length).filter((box) => !isCheckpoint(box));
  return [...(checkpoint ? [checkpoint] : []), ...open, ...later];
}
