import {
  callIdOf,
  isChildsWords,
  isFromChild,
  lastWords,
  type Result,
  resultOf,
  sameOutcome,
  wordsIn,
} from '../base/boxes.js';
import { CHILD_AGENT } from '../base/catalog.js';
import type { ChatBox, NewBox } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
import { type Call, isChildsResult } from './call.js';
import type { CallWitness } from './calls.js';
import type { Ledger } from './ledger.js';

/** What these checks need to know of a child. */
export interface Child extends Ledger {
  readonly turns: { nudged(): void };
}

/** A sub-agent's call that has been given a child. */
interface Task {
  readonly call: Call;
  readonly text: string;
  readonly childId: string;
  /** The child has stored it. */
  given: boolean;
  /** The child has been stopped since. */
  stopped: boolean;
  /** The parent's call has ended without the child, and the parent no longer means to tell it. */
  dropped: boolean;
  /** Counted among all that the child has said: the last words that the parent has been given, may be given and must be. */
  heard: number;
  mayHear: number;
  mustHear: number;
  /** What the child had to report, each time that it came to an end. */
  readonly reports: ((result: Result) => boolean)[];
}

/** Watches a conversation's children: each task is given once, its result is the child's own, and commands reach it. */
export class FamilyWitness {
  readonly children = new Map<string, Child>();
  readonly #ledger: Ledger;
  readonly #calls: CallWitness;
  readonly #tasks = new Map<string, Task>();

  constructor(ledger: Ledger, calls: CallWitness) {
    this.#ledger = ledger;
    this.#calls = calls;
  }

  /** The runtime begins to create a child. */
  born(child: Child): void {
    const named = [...this.#tasks.values()].some(({ childId }) => childId === child.id);
    this.#ledger.require(named, 'one child', `${child.name} is created, and no stored call names it.`);
    this.children.set(child.id, child);
    this.#announceCommands();
  }

  written(fresh: readonly NewBox[]): void {
    const ledger = this.#ledger;
    for (const { callId, child } of ledger.control.calls) {
      const call = this.#calls.find(callId);
      if (!call || !child) continue;
      const task = this.#tasks.get(callId) ?? this.#begin(call, child.id);
      ledger.require(task.childId === child.id, 'one child', `${call.label} has got a second child.`);
      const isPosted = this.children.get(child.id)?.hasPosted(task.text, `${callId}"`);
      ledger.require(task.given || child.lacksTask || isPosted, 'one child', `the task of ${call.label} is lost.`);
    }
    for (const box of fresh) if (box.type === 'Tool Message' && isChildsWords(box.contents)) this.#heard(box);
    for (const box of fresh.filter(({ type }) => type === 'Tool Result')) {
      const call = this.#calls.find(callIdOf(box));
      if (call?.name === CHILD_AGENT && isChildsResult(call, resultOf(box))) this.#ended(call, resultOf(box));
    }
    for (const task of this.#tasks.values()) {
      const { call, given, reports } = task;
      if (!call.result || task.dropped || ledger.control.withdrawn.includes(call.id)) continue;
      if (this.children.get(task.childId)?.hasPosted('"withdraw"', `${call.id}"`)) continue;
      task.dropped = true;
      ledger.require(!given || reports.length > 0, 'child stops', `${call.label} has ended, and its child works on.`);
    }
    this.#announceCommands();
  }

  /** A child's report on this call has been posted. */
  reportPosted(callId: string): void {
    this.#ledger.require(this.#tasks.has(callId), 'incarnation', 'it got a report from a child that is not its own.');
  }

  /** A child has stored a message that no user sent it. */
  taskArrived(child: Ledger, text: string, messageId: string): void {
    const task = this.#tasks.get(messageId);
    child.require(
      task?.text === text && task.childId === child.id && !task.given,
      'one child',
      `the task ${text} is not its own, or is stored twice.`,
    );
    child.require(
      !task?.dropped,
      'child stops',
      `it was given ${text} after the call had ended, and nothing stops it.`,
    );
    if (task) task.given = true;
  }

  childWritten(child: Ledger, added: readonly ChatBox[], before: StoredControl): void {
    const { owed, stall, calls, stoppedAt } = child.control;
    const { closingText } = child;
    const endsTurn = !owed && closingText !== undefined && added.some(({ contents }) => contents.endsWith(closingText));
    // One write can hold the end of a turn and a change of phase, in either order.
    const isAtWork = (open: StoredControl['calls']) =>
      open.some(({ phase, question }) => !question && phase !== 'awaitingApproval' && phase !== 'scriptWaiting');
    const maySpeak = added.some(({ type }) => type === 'Agent Response') && (isAtWork(before.calls) || isAtWork(calls));
    const speaks = endsTurn && isAtWork(before.calls) && isAtWork(calls);
    for (const task of this.#tasks.values()) {
      if (task.childId !== child.id || !task.given || task.dropped) continue;
      task.stopped ||= stoppedAt !== before.stoppedAt;
      if (maySpeak) task.mayHear = wordsIn(child.history).length;
      if (speaks && !task.stopped) task.mustHear = wordsIn(child.history).length;
      if (task.stopped) task.reports.push(({ ending }) => ending === 'stopped');
      if (stall)
        task.reports.push(({ status, text }) => status === 'error' && text.includes(`${stall.code}. ${stall.message}`));
      if (owed || stall || calls.length > 0) continue;
      const givenAt = child.history.findIndex(({ hiddenContents }) => hiddenContents === task.call.id);
      const words = lastWords(child.history.slice(givenAt));
      const forModel = `Conversation: ${child.id}\n${words ?? 'It ended without a word.'}`;
      task.reports.push((result) =>
        sameOutcome({ status: 'ok', text: isFromChild(result) ? forModel : (words ?? '') }, result),
      );
    }
  }

  /** Hours have passed since `resumeAll` with nothing written, so each side has heard all that the other has to say. */
  idle(): void {
    const ledger = this.#ledger;
    const { calls, approvals, questions, withdrawn } = ledger.control;
    ledger.require(withdrawn.length === 0, 'child stops', 'a child has yet to be told that its call has ended.');
    const expected = calls.flatMap(({ callId, phase, child }) => {
      if (!child) return phase === 'awaitingApproval' ? callId : [];
      const control = this.children.get(child.id)?.control;
      const waits = control && !control.stall && control.calls.length > 0;
      ledger.require(waits, 'child result', `call ${callId} is open, and its child is missing or has ended.`);
      const { heard = 0, mustHear = 0 } = this.#tasks.get(callId) ?? {};
      ledger.require(heard >= mustHear, 'child words', `the child of call ${callId} has spoken, and is not heard.`);
      return control?.approvals ?? [];
    });
    const problem = `it lists the approvals [${approvals}], and not [${expected}].`;
    ledger.require(approvals.join() === expected.join(), 'child approvals', problem);
    const asking = calls.flatMap(({ callId, question, child }) =>
      question ? callId : ((child && this.children.get(child.id)?.control.questions) ?? []),
    );
    ledger.require(
      `${questions}` === `${asking}`,
      'question',
      `it lists the questions [${questions}], and not [${asking}].`,
    );
  }

  #begin(call: Call, childId: string): Task {
    const text: string = JSON.parse(call.input).task;
    const task = {
      call,
      text,
      childId,
      given: false,
      stopped: false,
      dropped: false,
      heard: 0,
      mayHear: 0,
      mustHear: 0,
      reports: [],
    };
    this.#tasks.set(call.id, task);
    return task;
  }

  #heard(box: NewBox): void {
    const task = this.#tasks.get(callIdOf(box));
    const history = this.children.get(task?.childId ?? '')?.history ?? [];
    const givenAt = history.findIndex(({ hiddenContents }) => hiddenContents === task?.call.id);
    const position = wordsIn(history).findLastIndex((words) => box.contents.endsWith(`\n${words}`)) + 1;
    const isNew = task && position > Math.max(task.heard, wordsIn(history.slice(0, givenAt)).length);
    this.#ledger.require(isNew, 'child words', `it was given words twice, or not those of its task: ${box.contents}`);
    const problem = `it was given the words of a child that had no call at work: ${box.contents}`;
    this.#ledger.require(position <= (task?.mayHear ?? 0), 'child words', problem);
    if (task) task.heard = position;
  }

  #ended(call: Call, result: Result): void {
    const explained = this.#tasks.get(call.id)?.reports.some((matches) => matches(result));
    this.#ledger.require(explained, 'child result', `${call.label} got what its child never said: ${result.text}`);
  }

  /** Tells each child's checks what the parent may now be asking of it. */
  #announceCommands(): void {
    const { calls, withdrawn } = this.#ledger.control;
    for (const child of this.children.values()) {
      const sends = calls.some((call) => call.child?.id === child.id && call.child.lacksTask);
      const tasks = [...this.#tasks.values()].filter(({ childId }) => childId === child.id);
      const stops = tasks.some(({ call }) => withdrawn.includes(call.id));
      child.fromParent = [...(sends ? ['send' as const] : []), ...(stops ? ['stop' as const] : [])];
      if (sends || stops) child.turns.nudged();
    }
  }
}
