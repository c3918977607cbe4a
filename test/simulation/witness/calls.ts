import { callIdOf, resultOf, sameOutcome } from '../base/boxes.js';
import { CHILD_AGENT } from '../base/catalog.js';
import { filesBeside } from '../base/files.js';
import type { Rule } from '../base/rules.js';
import type { NewBox, ToolContext } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
import { type Asked, Call, MAX_CRASHES, type ToolRun } from './call.js';
import type { Ledger } from './ledger.js';
import { PeopleWitness } from './people.js';
import { checkResult } from './results.js';
import type { ScriptWitness } from './scripts.js';

const BUILT_IN = ['read_history', 'cancel_call', 'check_calls'];

/** One call, one result: when a tool may start, and what it is given. */
export class CallWitness {
  /** How many of the calls are the model's own, and not a script's. */
  madeByModel = 0;
  readonly people: PeopleWitness;
  readonly #calls = new Map<string, Call>();
  readonly #ledger: Ledger;
  readonly #scripts: ScriptWitness;
  /** The ownerships that ended while their host was frozen. */
  readonly #takenWhileFrozen = new Set<number>();
  #recovering = false;
  /** The calls that the runtime has been told are stored as running. */
  #knownRunning: Call[] = [];

  constructor(ledger: Ledger, scripts: ScriptWitness) {
    this.#scripts = scripts;
    this.#ledger = ledger;
    this.people = new PeopleWitness(ledger, (callId) => this.find(callId));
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
    const refused = !call.valid && !call.deferred && !call.isScript && !BUILT_IN.includes(call.name);
    return refused || call.result?.neverStarted || ending === 'cancelled' || ending === 'denied';
  }

  /** With `all`, it is asked of every call that the same script makes to the same tool. */
  asked(callId: string, what: Asked, all = false): void {
    const call = this.#calls.get(callId);
    call?.asked.add(what);
    const script = all ? this.#scripts.of(call) : undefined;
    script?.askedForAll.push({ name: call?.name, what });
    for (const other of script?.calls ?? []) if (other.name === call?.name) other.asked.add(what);
  }

  /** Such a decision is stored. */
  decidedForAll(callId: string): void {
    const call = this.#calls.get(callId);
    if (call) this.#scripts.of(call)?.decidedForAll.add(call.name);
  }

  /** The calls in a copy's history have ended, so none of them may start. */
  copied(): void {
    const { history } = this.#ledger;
    for (const index of history.keys()) this.#read(history, index);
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
    this.people.written();
    for (const [index, box] of fresh.entries()) {
      const call = this.#read(fresh, index);
      this.people.stored(box);
      if (call?.result?.ending === 'denied' && call.result.text.includes('Nobody decided')) {
        ledger.require(this.people.mayHaveExpired(call), 'deadline', `${call.label} is denied before its deadline.`);
        call.asked.add('deny');
      }
      if (!call?.result) continue;
      const { result, label, files: stored } = call;
      const source = this.#calls.get(result.reused ?? '');
      const run = call.runs.at(-1);
      const files = source?.files ?? ((sameOutcome(run?.outcome, result) && run?.files) || []);
      ledger.require(`${stored}` === `${files}`, 'attachments', `${label} has [${stored}], and not [${files}].`);
      if (call.valid || call.isTimer || call.name === CHILD_AGENT || (call.name === 'script' && !call.scriptBoxId))
        checkResult(ledger, this.#scripts, call, result);
    }
    for (const { callId, phase, run } of ledger.control.calls) {
      const call = this.#calls.get(callId);
      if (!call) continue;
      ledger.require(!call.deferred || phase === 'deferred', 'deferred', `${call.label} is no longer deferred.`);
      const waitsForSlot = call.name === CHILD_AGENT && phase === 'queued';
      ledger.require(!waitsForSlot, 'limits', `${call.label} waits for a slot, which a sub-agent does not need.`);
      call.deferred = phase === 'deferred';
      const stopsStarting = call.starting && !run;
      const isTold = fresh.some((box) => box.contents.includes('may not have started') && callIdOf(box) === callId);
      const problem = `${call.label} waits unseen for a job that may not have started.`;
      ledger.require(!stopsStarting || call.runs.some(({ outcome }) => outcome) || isTold, 'deferred', problem);
      call.starting = run !== undefined;
      const earlier = before.calls.find((each) => each.callId === callId);
      if ((run ?? phase) !== 'running') continue;
      if ((earlier?.run ?? earlier?.phase) !== 'running') {
        call.runningUnder = ledger.ownership;
        call.runningSince = ledger.world.now;
      }
      call.ranUnder.add(ledger.ownership);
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
    const run: ToolRun = { signal: { aborted: false }, ownership, at: world.now };
    signal.addEventListener('abort', () => {
      run.signal.aborted = true;
    });
    ledger.require(!this.#takenWhileFrozen.has(ownership), 'thaw', 'a thawed node started a call that it had lost.');
    ledger.require(call, 'stored first', 'a tool started before its call was stored.');
    if (!call) return run;
    call.idempotencyKey ??= idempotencyKey;
    ledger.require(
      call.idempotencyKey === idempotencyKey,
      'rerun',
      `${call.label} ran again with another idempotency key.`,
    );
    this.#scripts.launched(call);
    if (ownership !== ledger.ownership) return this.#launchedLate(call, run);
    const require = (holds: boolean, rule: Rule, problem: string) =>
      ledger.require(holds, rule, `${call.label} ${problem}.`);
    require(call.ranUnder.has(ownership), 'stored first', 'started before its start was stored');
    require(!call.knownEnded, 'one result', 'started after it had its result');
    require(!call.deferred || call.starting, 'deferred', 'ran again after it had deferred and returned');
    const forestalled = [...ledger.pending].some(({ forestalls }) => forestalls?.includes(callId));
    require(!forestalled, 'stop', 'was started by the command that ends it');
    if (call.needsApproval) {
      const undecided = ledger.control.approvals.includes(callId);
      require(call.asked.has('approve') && !undecided, 'approval', 'started with no stored approval');
    }
    const lastRun = call.runs.at(-1);
    if (lastRun) {
      require(call.mayRerun && (lastRun.ownership < ownership || lastRun.lapsed === true), 'one result', 'ran twice');
      require(call.crashesAtLeast <= MAX_CRASHES, 'rerun', `ran again after ${call.crashesAtLeast} crashes`);
    }
    require(call.saved.includes(saved), 'saved', `found ${saved} in saved, and not ${call.saved.join(' or ')}`);
    call.saved = [saved];
    call.runs.push(run);
    // A rerun of a deferred call gives up its slot when it defers again, or when the call is resolved before that.
    const holdsSlot = ({ runs, deferred, result }: Call) => !runs.at(-1)?.deferral && !(deferred && result);
    const running = this.running().filter(holdsSlot).length;
    require(running <= world.profile.limits.concurrentTools, 'limits', `made ${running} tools run at once`);
    return run;
  }

  /** A node that has lost its lease may still start a call that it had stored as running, but no other. */
  #launchedLate(call: Call, run: ToolRun): ToolRun {
    const isFirst = call.runs.every(
      ({ ownership, lapsed }) => call.mayRerun && (lapsed || ownership !== run.ownership),
    );
    const problem = `${call.label} was started by a node that had lost the conversation.`;
    this.#ledger.require(isFirst && call.ranUnder.has(run.ownership), 'lease', problem);
    call.runs.push(run);
    call.runs.sort((one, other) => one.ownership - other.ownership);
    return run;
  }

  /** Call it before the claim that takes the conversation from a frozen host. */
  takenWhileFrozen(): void {
    this.#takenWhileFrozen.add(this.#ledger.ownership);
  }

  /** A tool looks at its signal before it acts. */
  readsSignal(run: ToolRun, signal: AbortSignal): void {
    const wasAborted = run.signal.aborted;
    const mayAct = !signal.aborted;
    run.lapsed ||= !wasAborted && !mayAct;
    const isLost = this.#takenWhileFrozen.has(run.ownership);
    this.#ledger.require(!isLost || !mayAct, 'thaw', 'a tool on a thawed node was not told that its call is lost.');
  }

  /** The calls that are stored as running under the present ownership. */
  cutShort(): Call[] {
    const { control, ownership } = this.#ledger;
    const running = control.calls.filter(({ phase, run = phase }) => run === 'running');
    return running
      .flatMap(({ callId }) => this.#calls.get(callId) ?? [])
      .filter(({ ranUnder }) => ranUnder.has(ownership));
  }

  /** A tool's `onCancel` is called. */
  jobCancelled(callId: string, reason: string): void {
    const call = this.#calls.get(callId);
    const problem = `${call?.label} has its job cancelled, and was not called off.`;
    this.#ledger.require(!call || call.isCalledOff || reason === 'deleted', 'onCancel', problem);
    if (call) call.cancels += 1;
  }

  atRest(): void {
    for (const call of this.#calls.values()) {
      const isOwed =
        call.name === 'deferring' && call.deferred && call.isCalledOff && call.crashesAtMost <= MAX_CRASHES;
      this.#ledger.require(
        !isOwed || call.cancels > 0,
        'onCancel',
        `${call.label} was called off, and its job goes on.`,
      );
    }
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
  check(isToldToClose: boolean): void {
    const ledger = this.#ledger;
    for (const { runs } of this.#calls.values())
      for (const run of runs) if (run.outcome) run.endedAt ??= ledger.world.now;
    if (ledger.host?.thaw && isToldToClose) ledger.closedInThaw.add(ledger.ownership);
    for (const { label, knownEnded, result, runs } of this.running()) {
      // A tool whose deferred call gets its outcome from elsewhere is left to finish.
      const goesOn =
        runs.some(({ deferral }) => deferral) && (result?.ending === 'done' || result?.ending === 'failed');
      ledger.require(!knownEnded || goesOn, 'abort', `${label} has its result, and was not aborted.`);
    }
    if (ledger.cutOff.has(ledger.ownership) || ledger.host?.thaw || ledger.closedInThaw.has(ledger.ownership)) return;
    for (const { label, runs, result } of this.#knownRunning) {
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

  /** Takes note of one of these boxes. If it is a result, returns its call. */
  #read(boxes: readonly NewBox[], index: number): Call | undefined {
    const box = boxes[index];
    if (box?.type === 'Tool Call') this.#made(box, boxes.slice(index + 1));
    const script = box?.type === 'Script Start' && this.#calls.get(JSON.parse(box.hiddenContents).callId);
    if (script) this.#scripts.started(script, box);
    if (box?.type !== 'Tool Message' && box?.type !== 'Tool Result') return undefined;
    const call = this.#calls.get(callIdOf(box));
    this.#ledger.require(call && !call.result, 'one result', `a ${box.type} came for a call that is not open.`);
    if (call && box.type === 'Tool Message') this.#scripts.message(call, box);
    if (!call || box.type === 'Tool Message') return undefined;
    call.result = resultOf(box);
    call.files = filesBeside(boxes, index, 'before');
    this.#scripts.ended(call, box, call.result);
    return call;
  }

  #made(box: NewBox, rest: readonly NewBox[]): void {
    const call = new Call(box, this.madeByModel + 1);
    this.#ledger.require(!this.#calls.has(call.id), 'history', `${call.label} is made twice.`);
    this.#calls.set(call.id, call);
    // A script's call that waits in the inbox enters history after the model's next calls.
    const number = Number(call.id.split('/')[1]);
    const inSequence = number === this.#calls.size || [...this.#calls.values()].some(({ name }) => name === 'script');
    this.#ledger.require(inSequence, 'history', `${call.label} is out of sequence.`);
    if (call.scriptBoxId) this.#scripts.made(call, box, rest);
    else this.madeByModel += 1;
  }
}
