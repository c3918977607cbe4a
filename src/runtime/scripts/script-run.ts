import type { ToolCallId } from '../../boxes/call-id.js';
import { type CallRecord, childOf, deadlineOf, isWorkedOnHere, scriptOf } from '../../domain/calls.js';
import type { Action, CallAction, ScriptEnd, TimerAction } from '../../engines/protocol.js';
import { RETURNED_CHARS } from '../../engines/protocol.js';
import type { LoggedCall, ScriptLog } from '../../state/script-log.js';
import { requireFile } from '../../store/pages.js';
import { failed } from '../../tools/outcome.js';
import { latestOutput } from '../../view/output-change.js';
import { isScriptTool } from '../agents/script-tool.js';
import { type ConversationContext, redactorOf } from '../calls/context.js';
import { ProgressLimiter } from '../calls/progress.js';
import { recordCalledOff, recordResult } from '../journal/call-records.js';
import {
  recordReuse,
  recordScriptCall,
  recordScriptFailure,
  recordScriptNotice,
  recordScriptReturn,
  recordTimer,
} from '../journal/script-records.js';
import { type CallFacts, EarlierCalls, type Plan } from './earlier-calls.js';
import { outcomeOfScript } from './end-text.js';
import { HeldAnswers } from './held-answers.js';
import { callOfAction, Replay } from './replay.js';

const NESTED_SCRIPT = 'Nothing ran: a script cannot start another. Put that code into a function.';

function waitsForOthers(call: CallRecord): boolean {
  return !isWorkedOnHere(call) && call.phase.kind !== 'remote';
}

/** A call that waits for a person, a time or another system takes none. A sub-agent does, as it is at work. */
function takesRoom(call: CallRecord): boolean {
  return !waitsForOthers(call) || childOf(call) !== undefined;
}

/** One open script in its conversation's owner. It turns what the script's replay does into boxes. */
export class ScriptRun {
  readonly #context: ConversationContext;
  readonly #script: ScriptLog;
  readonly #earlier: EarlierCalls;
  readonly #output: ProgressLimiter;
  readonly #replay: Replay;
  /**
   * The calls that the code has made and that are not stored yet, oldest first. A write costs time for every open call,
   * so a script that makes thousands at once has only some more of them stored than can run.
   */
  readonly #backlog = new Set<CallAction>();
  readonly #held = new HeldAnswers();
  #shown = '';

  constructor(context: ConversationContext, script: ScriptLog) {
    const { env, journal, feed } = context;
    const { callId } = script.start;
    this.#context = context;
    this.#script = script;
    this.#earlier = new EarlierCalls(script);
    const readFile = async (digest: string) => journal.unstoredFile(digest) ?? requireFile(env.store, feed, digest);
    this.#replay = new Replay(env, readFile, script, scriptOf(journal.record.call(callId))?.notices ?? 0);
    const output = (text: string) => feed.live({ type: 'output', callId, text });
    this.#output = new ProgressLimiter(env.clock, env.limits, { message() {}, output }, (text) => this.#redact(text));
  }

  /** Whether its engine is gone, so that a new run must take its place. */
  get isLost(): boolean {
    return this.#replay.isLost;
  }

  get memoryBytes(): number {
    return this.#replay.memoryBytes;
  }

  /** Inside a step: records what the code has done since the last time, and returns the calls that are to run. */
  record(): ToolCallId[] {
    const { env, journal } = this.#context;
    const { end } = this.#replay;
    const actions = this.#replay.takeActions();
    if (end || this.#script.chars > env.limits.scriptMemoryBytes) {
      this.#recordEnd(end ?? { failure: { kind: 'memory' }, pictures: [] }, actions);
      return [];
    }
    for (const action of actions) this.#take(action);
    const made = this.#recordBacklog();
    this.#recordNextAnswer();
    // With no result, only a call that the owner or a worker has in hand can make room for the backlog.
    const mayPark = made.length === 0 && this.#openCalls().every(waitsForOthers);
    if (this.#replay.isWaiting && (this.#backlog.size === 0 || mayPark))
      journal.record.scriptChanged(this.#script.start.callId, {
        hasWork: false,
        printed: (mayPark && latestOutput(this.#redact(this.#replay.printed))) || undefined,
      });
    return made;
  }

  /** Gives the engine the results that it has not had. If there are any, it resolves once there is more to `record`. */
  feed(): Promise<void> | undefined {
    return this.#replay.feed();
  }

  /** Call it once what was recorded is stored. */
  showOutput(): void {
    const { printed, isWaiting } = this.#replay;
    // What a replay prints on its way has been shown before.
    if (printed === this.#shown || !isWaiting) return;
    this.#shown = printed;
    this.#output.show(printed);
  }

  close(): void {
    this.#replay.close();
    this.#output.close();
  }

  /** Its results are redacted already, but its code can decode or join them. */
  #redact(text: string): string {
    return redactorOf(this.#context).text(text);
  }

  #openCalls(): CallRecord[] {
    return [...this.#script.open].flatMap(({ callId }) => this.#context.journal.record.call(callId) ?? []);
  }

  #factsOf(action: CallAction | TimerAction): CallFacts {
    if (action.type === 'timer') return { isTimer: true, reruns: () => true };
    return { fresh: action.fresh, reruns: () => this.#context.agent.tools.find(action.name)?.rerun === true };
  }

  #take(action: Action): void {
    const { journal } = this.#context;
    if (action.type === 'notify')
      return void recordScriptNotice(journal, this.#script.start.callId, this.#redact(action.text));
    if (action.type === 'clearTimer') {
      for (const timer of this.#held.takeTimers(({ index }) => index === action.index)) this.#record(timer, {});
      return void recordCalledOff(journal, this.#script.calls.get(action.index)?.callId ?? '', 'cancel');
    }
    const answer = this.#earlier.answerFor(callOfAction(action), this.#factsOf(action));
    if (answer) this.#held.add({ ...answer, action });
    else if (action.type === 'call') this.#backlog.add(action);
    else this.#record(action, {});
  }

  #recordBacklog(): ToolCallId[] {
    const { env, agent } = this.#context;
    const made: ToolCallId[] = [];
    const room =
      this.#backlog.size > 0 ? 2 * env.limits.concurrentTools - this.#openCalls().filter(takesRoom).length : 0;
    for (const action of this.#backlog) {
      if (made.length >= room) break;
      this.#backlog.delete(action);
      const plan = isScriptTool(action.name, agent)
        ? { refusal: NESTED_SCRIPT, at: 0 }
        : this.#earlier.planFor(callOfAction(action), this.#factsOf(action));
      const callId = this.#record(action, plan);
      if (callId) made.push(callId);
    }
    return made;
  }

  /** Answers come one at a time, as the code's reaction to one can be a call whose answer comes before the next. */
  #recordNextAnswer(): void {
    if (!this.#held.next || !this.#replay.isWaiting) return;
    const { journal } = this.#context;
    // A timer that is skipped would win its race against a call that really runs, or against a shorter timer that does.
    const soonest = this.#openCalls().reduce(
      (min, call) => Math.min(min, call.timer ? (deadlineOf(call) ?? 0) - journal.now() : Number.NEGATIVE_INFINITY),
      Number.POSITIVE_INFINITY,
    );
    for (const timer of this.#held.takeTimers(({ ms }) => ms > soonest)) this.#record(timer, {});
    const { next } = this.#held;
    // A call that runs again has its turn too.
    const comesFirst = ({ step }: LoggedCall) =>
      step.at !== undefined && next && (this.#earlier.order.ofKey(step.key)?.rank ?? next.rank) < next.rank;
    if (!next || this.#backlog.size > 0 || [...this.#script.open].some(comesFirst)) return;
    this.#held.takeNext();
    this.#record(next.action, next.plan);
  }

  /** Returns the call's ID if it is to run. */
  #record(action: CallAction | TimerAction, plan: Plan): ToolCallId | undefined {
    const { journal } = this.#context;
    const { key, at } = 'reuse' in plan ? { key: undefined, at: undefined } : { key: undefined, ...plan };
    const kind = action.type === 'timer' ? ({ timer: true } as const) : action.fresh && ({ fresh: true } as const);
    const callId = recordScriptCall(journal, this.#script, callOfAction(action), {
      index: action.index,
      ...kind,
      key,
      at,
    });
    if ('refusal' in plan) recordResult(journal, callId, { ...failed(plan.refusal), neverStarted: true });
    else if ('reuse' in plan) recordReuse(journal, callId, plan.reuse);
    else if (action.type === 'timer') recordTimer(journal, callId, action.ms);
    else return callId;
    return undefined;
  }

  #recordEnd(end: ScriptEnd, actions: readonly Action[]): void {
    const { env, journal } = this.#context;
    const script = this.#script;
    const hitLimit = end.failure?.kind === 'calls' || end.failure?.kind === 'memory' || end.failure?.kind === 'compute';
    // These are stored only to be cancelled, so that the account tells of the calls that the code did not wait for.
    for (const action of hitLimit ? [] : [...this.#backlog, ...actions]) {
      if (action.type === 'call') recordScriptCall(journal, script, callOfAction(action), { index: action.index });
    }
    for (const action of actions) if (action.type === 'notify') this.#take(action);
    const { failure, returned } = end;
    const redacted = {
      ...end,
      // Only its length shows that the engine has cut a value, which is then dropped.
      returned: returned && returned.length <= RETURNED_CHARS ? this.#redact(returned) : returned,
      failure: failure && { ...failure, error: failure.error && this.#redact(failure.error) },
    };
    const outcome = outcomeOfScript(redacted, this.#redact(this.#replay.printed), env.limits);
    if (outcome.status === 'ok') recordScriptReturn(journal, script, outcome, end.pictures);
    else recordScriptFailure(journal, script.start.callId, outcome.text);
  }
}
