import { canonicalJson } from '../../base/json-text.js';
import {
  earlierScripts,
  isInDoubt,
  type LoggedCall,
  type LoggedResult,
  type ScriptLog,
  unreusedSuccesses,
} from '../../state/script-log.js';
import type { Call } from '../../state/values.js';
import { keyOfStep } from '../calls/script-link.js';
import { EarlierOrder } from './earlier-order.js';

/** What is to become of a call. `key` is the idempotency key that it inherits, and `at` the time that its result is to show. */
export type Plan =
  | { readonly reuse: LoggedResult }
  | { readonly refusal: string; readonly at: number }
  | { readonly key?: string; readonly at?: number };

/** A call that need not run, and when its result came in an earlier script. */
export interface Answer {
  readonly plan: Plan;
  readonly rank: number;
}

export interface CallFacts {
  readonly fresh?: boolean;
  readonly isTimer?: boolean;
  /** Whether the call's tool is safe to run again. */
  reruns(): boolean;
}

const IN_DOUBT =
  'Nothing ran: an earlier call with this input may have done its work, so a script cannot repeat it. ' +
  'Check its effects, and make the call directly if it is still needed.';
const STILL_OPEN =
  'Nothing ran: the script that this one reuses has made the same call, and that is still open. Wait for its result.';

/** Equal calls have the same one. No tool's name has a line break, so a timer equals no call. */
export function identityOf({ name, arguments: input }: Call, isTimer = false): string {
  return `${isTimer ? '\n' : ''}${name}\n${canonicalJson(input)}`;
}

class Groups<T> {
  readonly #groups = new Map<string, Set<T>>();

  get isEmpty(): boolean {
    return this.#groups.size === 0;
  }

  add(call: LoggedCall, item: T): void {
    const identity = identityOf(call, call.step.timer);
    this.#groups.set(identity, (this.#groups.get(identity) ?? new Set<T>()).add(item));
  }

  /** Oldest first. */
  of(identity: string): Set<T> {
    return this.#groups.get(identity) ?? new Set();
  }
}

/** What a script's new calls have to do with its own earlier ones, and with those of the scripts that it reuses. */
export class EarlierCalls {
  readonly order: EarlierOrder;
  readonly #script: ScriptLog;
  readonly #reusable = new Groups<LoggedResult>();
  /** Calls that have not succeeded, and whose keys no later call has taken. */
  readonly #unfinished = new Groups<LoggedCall>();
  readonly #doubtedKeys = new Set<string>();
  #seen: number;

  constructor(script: ScriptLog) {
    this.order = new EarlierOrder(script);
    this.#script = script;
    this.#seen = script.results.length;
    // A timer that led to the failure, such as a timeout, runs in full. Others are skipped, to get back to where it was.
    for (const result of unreusedSuccesses(script))
      if (!result.call.step.timer || this.order.of(result)?.wasPassed) this.#reusable.add(result.call, result);
    const lastByKey = new Map<string, LoggedCall>();
    for (const call of [...earlierScripts(script), script].flatMap(({ calls }) => [...calls.values()])) {
      lastByKey.set(keyOfStep(call), call);
      if (call.result && isInDoubt(call.result)) this.#doubtedKeys.add(keyOfStep(call));
    }
    for (const call of lastByKey.values()) this.#note(call);
  }

  /** As soon as the code has made a call: what an earlier script answers it with. Each success is given out once. */
  answerFor(call: Call, facts: CallFacts): Answer | undefined {
    if (!this.#script.earlier) return undefined;
    const identity = identityOf(call, facts.isTimer);
    const reusable = this.#reusable.of(identity);
    const [reuse] = facts.fresh ? [] : reusable;
    if (reuse && reusable.delete(reuse)) return { plan: { reuse }, rank: this.order.of(reuse)?.rank ?? 0 };
    const doubted = [...this.#unfinished.of(identity)].find(({ result }) => result && forbidsRepeat(result, facts));
    const turn = doubted?.result && this.order.of(doubted.result);
    return turn && { plan: { refusal: IN_DOUBT, at: turn.at }, rank: turn.rank };
  }

  /** For a call with no answer, when it is about to be stored. Each key is given out once. */
  planFor(call: Call, facts: CallFacts): Plan {
    const { results } = this.#script;
    for (; this.#seen < results.length; this.#seen += 1) this.#note((results[this.#seen] as LoggedResult).call);
    if (this.#unfinished.isEmpty) return {};
    const unfinished = this.#unfinished.of(identityOf(call));
    let repeated: LoggedCall | undefined;
    for (const earlier of unfinished) {
      const { result } = earlier;
      if (!result) return { refusal: STILL_OPEN, at: 0 };
      // It was still open when this script began.
      if (result.status === 'ok' && !facts.fresh && unfinished.delete(earlier)) return { reuse: result };
      if (forbidsRepeat(result, facts)) return { refusal: IN_DOUBT, at: 0 };
      if (isInDoubt(result) || !facts.fresh) repeated ??= earlier;
    }
    if (!repeated || !unfinished.delete(repeated)) return {};
    const key = keyOfStep(repeated);
    const turn = repeated.script === this.#script ? undefined : this.order.ofKey(key);
    // Later calls that succeeded may hold the time, so the clock must not move on yet.
    return { key, at: turn?.wasPassed ? turn.at : undefined };
  }

  #note(call: LoggedCall): void {
    const { result, step } = call;
    if (step.timer || result?.status === 'ok') return;
    if (result && isInDoubt(result)) this.#doubtedKeys.add(keyOfStep(call));
    // A script's own retry of a plain failure is a new call. One of a call in doubt is the same call, and keeps its key.
    if (call.script !== this.#script || (result && this.#doubtedKeys.has(keyOfStep(call))))
      this.#unfinished.add(call, call);
  }
}

function forbidsRepeat(result: LoggedResult, { reruns }: CallFacts): boolean {
  return isInDoubt(result) && (result.end.deferred === true || !reruns());
}
