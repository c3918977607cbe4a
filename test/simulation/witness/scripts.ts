import {
  argumentsOf,
  callIdOf,
  fieldOf,
  isInsideScript,
  isNotice,
  type Result,
  resultOf,
  withoutDice,
} from '../base/boxes.js';
import type { Rule } from '../base/rules.js';
import type { NewBox } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
import { checkAccount } from './account.js';
import { type Call, MAX_CRASHES } from './call.js';
import type { Ledger } from './ledger.js';
import { checkKey, checkRepeat } from './reuse.js';
import { Script } from './script.js';

/** A script does what its code does with the stored results in their order, however often it is replayed. */
export class ScriptWitness {
  readonly #ledger: Ledger;
  readonly #scripts = new Map<string, Script>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  all(): Script[] {
    return [...this.#scripts.values()];
  }

  /** Those that have ended with an error, and that no other has reused. */
  unmended(): Script[] {
    return this.all().filter(({ call, later }) => call.result?.status === 'error' && !later);
  }

  /** The script that made a call. */
  of(call: Call | undefined): Script | undefined {
    return call?.scriptBoxId ? this.all().find(({ boxId }) => boxId === call.scriptBoxId) : undefined;
  }

  hostCrashed(): void {
    for (const script of this.#scripts.values()) {
      script.crashes += 1;
      script.mayBeGivenUp ||= script.crashes > MAX_CRASHES;
    }
  }

  started(call: Call, start: NewBox): void {
    const box = this.#ledger.history.find((each) => each.type === 'Tool Call' && callIdOf(each) === call.id);
    this.#require(call, box && !call.result && !this.#scripts.has(call.id), 'script end', 'starts twice, or too late');
    if (!box) return;
    const { reuse } = JSON.parse(argumentsOf(box));
    let earlier = this.all().find(({ boxId }) => boxId === reuse);
    while (earlier?.later) earlier = earlier.later;
    // The earlier script's result can wait in the inbox while this one's boxes enter history.
    const hasEnded = this.#ledger.stored.some(
      (each) => each.type === 'Tool Result' && callIdOf(each) === earlier?.call.id,
    );
    this.#require(call, reuse === undefined || hasEnded, 'reuse', 'reuses what is no ended script');
    call.isScript = true;
    const script = new Script(call, box, JSON.parse(start.hiddenContents).startedAt, earlier);
    this.#scripts.set(call.id, script);
  }

  /** `rest` is what follows the call's box in its write. */
  made(call: Call, box: NewBox, rest: readonly NewBox[]): void {
    const script = this.of(call);
    const isOpen = script && !script.call.result && script.finishBy === undefined;
    this.#require(call, isOpen, 'script end', 'is made by a script that has thrown or ended');
    if (!script) return;
    const index = Number(/"index":(\d+)/.exec(box.hiddenContents)?.[1]);
    const step = script.reference.conduct.steps[index];
    const isNew = [...script.steps.values()].every((each) => each.index !== index);
    const isSame = step?.name === call.name && withoutDice(step.input) === withoutDice(call.input);
    this.#require(
      call,
      isNew && isSame,
      'replay',
      `has ${call.input}, and its code asks for ${step?.name} ${step?.input}`,
    );
    if (!step) return;
    const at = /"at":(\d+)/.exec(box.hiddenContents)?.[1];
    script.steps.set(call, { ...step, index, at: at === undefined ? undefined : Number(at) });
    for (const { name, what } of script.askedForAll) if (name === call.name) call.asked.add(what);
    if (step.ms !== undefined) {
      call.timer = { earliest: this.#ledger.writtenAt + step.ms, latest: this.#ledger.world.now + step.ms };
      return;
    }
    const answer = rest.find((each) => each.type === 'Tool Result' && callIdOf(each) === call.id);
    checkRepeat(this.#ledger, script, call, answer && resultOf(answer));
  }

  launched(call: Call): void {
    const script = this.of(call);
    if (script) checkKey(this.#ledger, script, call);
  }

  message(call: Call, box: NewBox): void {
    const message = fieldOf(box, /\nMessage:\n(.*)/s);
    const wakes = isNotice(box) || message.startsWith('The host stopped while this call was starting its job');
    const isForModel = Boolean(this.of(call)?.call.result) || wakes || !call.scriptBoxId;
    this.#require(call, isInsideScript(box) !== isForModel, 'script boxes', `tells the wrong reader: ${message}`);
    const script = this.#scripts.get(call.id);
    if (!script) return;
    const due = script.reference.conduct.notices[script.notices];
    this.#require(call, message === due, 'replay', `has the notice ${message}, where its code gives ${due}`);
    script.notices += 1;
  }

  /** Any call has got its result. */
  ended(call: Call, box: NewBox, result: Result): void {
    const own = this.#scripts.get(call.id);
    if (own) checkAccount(this.#ledger, own, result);
    const script = this.of(call);
    const index = script?.steps.get(call)?.index;
    if (!script || index === undefined) return;
    script.ended.push(call);
    const isLate = script.call.result !== undefined;
    this.#require(call, isInsideScript(box) !== isLate, 'script boxes', 'has a result for the wrong reader');
    if (call.ranUnder.size > 0 && !result.neverStarted && result.ending !== 'unknown') script.crashes = 0;
    if (isLate) return;
    const given = result.status === 'ok' ? { json: valueJson(call, index, result) } : { ending: result.ending };
    script.reference.give(index, script.steps.get(call)?.at ?? result.endedAt ?? 0, given);
  }

  /** Whether a script's end, or its `clearTimeout`, is a reason to cancel this call of it. */
  callsOff(call: Call): boolean {
    const script = this.of(call);
    if (!script) return false;
    const { end, steps } = script.reference.conduct;
    if (script.call.asked.has('cancel') || steps[script.steps.get(call)?.index ?? -1]?.cleared) return true;
    if (end && !end.threw) return true;
    if (!end && !script.mayBeGivenUp) return false;
    // After a failure, a deferred call stays open and one that is running has time to finish.
    if (call.deferred) return call.isTimer;
    const { ownership, world } = this.#ledger;
    return call.runningUnder !== ownership || world.now >= (script.finishBy ?? Number.POSITIVE_INFINITY);
  }

  /** Checks a result that a script has given itself. */
  checkEnd(call: Call, { status, text }: Result): void {
    const script = this.#scripts.get(call.id);
    if (!script) {
      const isRefused = call.input.includes('"reuse"') && text.startsWith('Nothing ran');
      this.#require(call, isRefused, 'script end', `has not started: ${text}`);
      return;
    }
    const mayStayOpen = (each: Call) => status === 'error' && !each.isTimer && this.#isDeferred(each);
    const left = [...script.steps.keys()].find((each) => !each.result && !mayStayOpen(each));
    this.#require(call, !left, 'script end', `has ended, and leaves ${left?.label} open`);
    if (text.startsWith('The host died'))
      this.#require(call, script.mayBeGivenUp, 'script end', 'is given up after too few crashes');
    else this.#checkOutput(script, status, text);
  }

  #checkOutput(script: Script, status: Result['status'], text: string): void {
    const { call } = script;
    const { end, printed, notices } = script.reference.conduct;
    const endsRightly = end && (end.threw ? text.startsWith('The script threw') : status === 'ok');
    this.#require(call, endsRightly, 'replay', `has not ended as its code does: ${text}`);
    const quoted = (label: string) =>
      new RegExp(`^${label}:((?:\n> .*)+)`, 'm').exec(text)?.[1]?.replaceAll('\n> ', '\n').slice(1) ?? '';
    const [told, due] = [
      `${quoted('Printed')} | ${quoted('Returned')}`,
      `${printed.join('\n')} | ${end?.returned ?? ''}`,
    ];
    this.#require(call, told === due, 'replay', `has printed and returned ${told}, and not ${due}`);
    this.#require(call, script.notices === notices.length, 'script boxes', 'has ended with a notice not stored');
  }

  written(before: StoredControl): void {
    const { calls } = this.#ledger.control;
    for (const script of this.#scripts.values()) {
      const stored = calls.find(({ callId }) => callId === script.call.id);
      if (!stored) continue;
      script.finishBy ??= stored.finishBy;
      const { end, notices, given } = script.reference.conduct;
      for (const [call, { after }] of script.steps) {
        const phaseIn = (open: StoredControl['calls']) => open.find(({ callId }) => callId === call.id)?.phase;
        const phase = phaseIn(calls);
        const mayStart = script.finishBy === undefined && !(end && after === given);
        const starts = phase === 'running' && phaseIn(before.calls) !== 'running';
        this.#require(call, mayStart || !starts, 'script end', 'starts after its script has thrown or returned');
        const asksAgain = phase === 'awaitingApproval' && script.decidedForAll.has(call.name);
        this.#require(call, !asksAgain, 'approval', 'awaits approval, which was decided for all such calls');
      }
      if (stored.phase !== 'scriptWaiting') continue;
      // Its other calls may wait for room, or for their turn in the order of the script that it reuses.
      const open = script.calls.filter(({ result }) => !result).length;
      const mayHoldBack = open >= (script.earlier ? 1 : 2 * this.#ledger.world.profile.limits.concurrentTools);
      const isCaughtUp =
        !end && (mayHoldBack || script.unstoredSteps().length === 0) && notices.length === script.notices;
      this.#require(script.call, isCaughtUp, 'script end', 'is stored as waiting, and its code has gone on');
    }
  }

  #isDeferred({ id, deferred }: Call): boolean {
    return deferred || this.#ledger.control.calls.some(({ callId, phase }) => callId === id && phase === 'deferred');
  }

  #require(call: Call, holds: unknown, rule: Rule, problem: string): void {
    this.#ledger.require(holds, rule, `${call.label} ${problem}.`);
  }
}

/** What a call that has succeeded gives to its script. A text file holds its own name. */
function valueJson({ isTimer, files }: Call, index: number, { text }: Result): string | undefined {
  if (isTimer) return undefined;
  if (files.length === 0) return JSON.stringify(text);
  const images = files.flatMap((name, place) => (name.endsWith('.png') ? { picture: `${index}:${place}` } : []));
  const texts = files.flatMap((name) => (name.endsWith('.png') ? [] : { name, text: name }));
  return JSON.stringify({
    value: text,
    ...(images.length > 0 && { images }),
    ...(texts.length > 0 && { files: texts }),
  });
}
