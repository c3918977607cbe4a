import { callIdOf, resultOf, sameOutcome } from '../base/boxes.js';
import { CHILD_AGENT } from '../base/catalog.js';
import { filesBeside } from '../base/files.js';
import type { Rule } from '../base/rules.js';
import type { NewBox, ToolContext } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
import { type Asked, Call, MAX_CRASHES, type ToolRun } from './call.js';
import type { Ledger } from './ledger.js';
import { checkResult } from './results.js';

const BUILT_IN = ['read_history', 'cancel_call', 'check_calls'];

/** One call, one result: when a tool may start, and what it is given. */
export class CallWitness {
  readonly #calls = new Map<string, Call>();
  readonly #ledger: Ledger;
  #recovering = false;
  /** The calls that the runtime has been told are stored as running. */
  #knownRunning: Call[] = [];

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  open(): string[] {
    return [...this.#calls].flatMap(([callId, call]) => (call.result ? [] : [callId]));
  }

  all(): string[] {
    return [...this.#calls.keys()];
  }

  find(callId: string): Call | undefined {
    return this.#calls.get(callId);
  }

  /** Whether its result ends any wait: it was cancelled, denied, or refused before it started. */
  endsWait(callId: string): boolean {
    const call = this.#calls.get(callId);
    const ending = call?.result?.ending;
    if (!call || ending === undefined || ending === 'unknown') return false;
    const refused = !call.valid && !call.deferred && !BUILT_IN.includes(call.name);
    return refused || call.result?.neverStarted || ending === 'cancelled' || ending === 'denied';
  }

  asked(callId: string, what: Asked): void {
    this.#calls.get(callId)?.asked.add(what);
  }

  /** The calls in a copy's history have ended, so none of them may start. */
  copied(): void {
    for (const box of this.#ledger.history) {
      if (box.type === 'Tool Call') this.#made(new Call(box));
      const call = box.type === 'Tool Result' && this.#calls.get(callIdOf(box));
      if (call) call.result = resultOf(box);
    }
  }

  claimed(crashed: boolean): void {
    this.#recovering = crashed;
    this.acknowledged();
    if (crashed) for (const call of this.#calls.values()) call.crashesAtMost += 1;
  }

  /** The runtime now knows all that is stored. */
  acknowledged(): void {
    const calls = [...this.#calls.values()];
    for (const call of calls) call.knownEnded = call.result !== undefined;
    this.#knownRunning = calls.filter(({ valid, runningUnder }) => valid && runningUnder === this.#ledger.ownership);
  }

  written(fresh: readonly NewBox[], before: StoredControl): void {
    const ledger = this.#ledger;
    for (const call of this.#recovering ? this.#calls.values() : []) {
      // A crash counts against a call only if the owner that died had started it.
      if (call.runs.at(-1)?.ownership === ledger.ownership - 1) call.crashesAtLeast += 1;
    }
    if (this.#recovering) this.#checkCrashCounted(before);
    this.#recovering = false;
    for (const [index, box] of fresh.entries()) {
      if (box.type === 'Tool Call') this.#made(new Call(box));
      if (box.type !== 'Tool Message' && box.type !== 'Tool Result') continue;
      const call = this.#calls.get(callIdOf(box));
      ledger.require(call && !call.result, 'one result', `a ${box.type} came for a call that is not open.`);
      if (!call || box.type !== 'Tool Result') continue;
      call.result = resultOf(box);
      const run = call.runs.at(-1);
      const files = (sameOutcome(run?.outcome, call.result) && run?.files) || [];
      const stored = filesBeside(fresh, index, 'before');
      ledger.require(`${stored}` === `${files}`, 'attachments', `${call.label} has [${stored}], and not [${files}].`);
      if (call.valid || call.name === CHILD_AGENT) checkResult(ledger, call, call.result);
    }
    for (const { callId, phase } of ledger.control.calls) {
      const call = this.#calls.get(callId);
      if (!call) continue;
      ledger.require(!call.deferred || phase === 'deferred', 'deferred', `${call.label} is no longer deferred.`);
      const waitsForSlot = call.name === CHILD_AGENT && phase === 'queued';
      ledger.require(!waitsForSlot, 'limits', `${call.label} waits for a slot, which a sub-agent does not need.`);
      call.deferred = phase === 'deferred';
      const wasRunning = before.calls.some((earlier) => earlier.callId === callId && earlier.phase === 'running');
      if (phase === 'running' && !wasRunning) call.runningUnder = ledger.ownership;
      if (phase === 'running') call.ranUnder.add(ledger.ownership);
    }
  }

  /** Codex is told that the native call that holds `tag` was accepted. */
  answered(tag: string): void {
    const stored = this.#ledger.history.some(({ contents }) => contents.includes(tag));
    this.#ledger.require(stored, 'stored first', `${tag} was acknowledged before it was stored.`);
  }

  launched({ callId, signal, saved, idempotencyKey }: ToolContext, ownership: number): ToolRun {
    const ledger = this.#ledger;
    const { world } = ledger;
    const call = this.#calls.get(callId);
    const run = { signal, ownership, at: world.now };
    ledger.require(call, 'stored first', 'a tool started before its call was stored.');
    if (!call) return run;
    call.idempotencyKey ??= idempotencyKey;
    ledger.require(
      call.idempotencyKey === idempotencyKey,
      'rerun',
      `${call.label} ran again with another idempotency key.`,
    );
    if (ownership !== ledger.ownership) return this.#launchedLate(call, run);
    const require = (holds: boolean, rule: Rule, problem: string) =>
      ledger.require(holds, rule, `${call.label} ${problem}.`);
    require(!call.knownEnded, 'one result', 'started after it had its result');
    require(!call.deferred, 'deferred', 'ran again after it was deferred');
    const forestalled = [...ledger.pending].some(({ forestalls }) => forestalls?.includes(callId));
    require(!forestalled, 'stop', 'was started by the command that ends it');
    if (call.needsApproval) {
      const undecided = ledger.control.approvals.includes(callId);
      require(call.asked.has('approve') && !undecided, 'approval', 'started with no stored approval');
    }
    const lastRun = call.runs.at(-1);
    if (lastRun) {
      require(call.mayRerun && lastRun.ownership < ownership, 'one result', 'ran twice');
      require(call.crashesAtLeast <= MAX_CRASHES, 'rerun', `ran again after ${call.crashesAtLeast} crashes`);
    }
    require(call.saved.includes(saved), 'saved', `found ${saved} in saved, and not ${call.saved.join(' or ')}`);
    call.saved = [saved];
    call.runs.push(run);
    const running = this.running().filter(({ runs }) => !runs.at(-1)?.deferral).length;
    require(running <= world.profile.limits.concurrentTools, 'limits', `made ${running} tools run at once`);
    return run;
  }

  /** A node that has lost its lease may still start a call that it had stored as running, but no other. */
  #launchedLate(call: Call, run: ToolRun): ToolRun {
    const isFirst = call.runs.every(({ ownership }) => call.mayRerun && ownership !== run.ownership);
    const problem = `${call.label} was started by a node that had lost the conversation.`;
    this.#ledger.require(isFirst && call.ranUnder.has(run.ownership), 'lease', problem);
    call.runs.push(run);
    call.runs.sort((one, other) => one.ownership - other.ownership);
    return run;
  }

  /** The tools that an ownership has started, and that have neither ended nor been told to. */
  leftRunning(ownership: number): Call[] {
    const isLeft = (run: ToolRun) =>
      run.ownership === ownership && !run.outcome && !run.deferral && !run.signal.aborted;
    return [...this.#calls.values()].filter(({ runs }) => runs.some(isLeft));
  }

  /** A run gives a value to `save`. Returns what to call once that resolves. */
  saving(callId: string, run: ToolRun, value: string): () => void {
    const call = this.#calls.get(callId);
    if (call?.runs.at(-1) === run) call.saved.push(value);
    return () => void call?.saved.splice(0, Math.max(0, call.saved.indexOf(value)));
  }

  /** A tool's `defer` has resolved. */
  hasDeferred(callId: string): void {
    const call = this.#calls.get(callId);
    this.#ledger.require(call?.deferred || call?.result, 'stored first', 'defer resolved before it was stored.');
  }

  /** Between steps, when the runtime has done all that it can. */
  check(): void {
    const ledger = this.#ledger;
    for (const { label, knownEnded, result, runs } of this.running()) {
      // A tool whose deferred call gets its outcome from elsewhere is left to finish.
      const goesOn = runs.at(-1)?.deferral && (result?.ending === 'done' || result?.ending === 'failed');
      ledger.require(!knownEnded || goesOn, 'abort', `${label} has its result, and was not aborted.`);
    }
    for (const { label, runs, result } of ledger.cutOff.has(ledger.ownership) ? [] : this.#knownRunning) {
      const started = runs.at(-1)?.ownership === ledger.ownership;
      ledger.require(started || result, 'one result', `${label} is stored as running, and has not started.`);
    }
  }

  /** The calls whose tools are at work. */
  running(): Call[] {
    const { ownership, cutOff } = this.#ledger;
    if (cutOff.has(ownership)) return [];
    const isLive = (run: ToolRun | undefined) => run?.ownership === ownership && !run.outcome && !run.signal.aborted;
    return [...this.#calls.values()].filter(({ runs }) => isLive(runs.at(-1)));
  }

  /** A tool's check can be what kills the host, so a crash counts against each call that was being checked. */
  #checkCrashCounted(before: StoredControl): void {
    for (const { callId, crashes } of this.#ledger.control.calls) {
      const earlier = before.calls.find((call) => call.callId === callId && call.phase === 'checking');
      const counted = !earlier || (crashes === earlier.crashes + 1 && crashes <= MAX_CRASHES);
      this.#ledger.require(counted, 'rerun', `a crash in the check of call ${callId} was not counted against it.`);
    }
  }

  #made(call: Call): void {
    this.#ledger.require(call.id.endsWith(`/${this.#calls.size + 1}`), 'history', `${call.label} is out of sequence.`);
    this.#calls.set(call.id, call);
  }
}
