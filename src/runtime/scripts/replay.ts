import { hasCode, messageOf } from '../../base/errors.js';
import {
  type Action,
  type CallAction,
  type Engine,
  failedWith,
  type Reaction,
  type ScriptEnd,
  type TimerAction,
} from '../../engines/protocol.js';
import type { LoggedResult, ScriptLog } from '../../state/script-log.js';
import type { Call } from '../../state/values.js';
import { pause } from '../clock.js';
import type { Environment } from '../environment.js';
import { deliveryOf, type FileReader, isWhole, nextResults, wholeResult } from './deliveries.js';
import { identityOf } from './earlier-calls.js';

/** A step that has kept to the limit once must not fail on a machine that is slower or busier. */
const REPLAY_SLACK = 3;

/** The pause before a read that the store has refused is tried again. */
const READ_AGAIN_MS = 1000;

const DIVERGED: ScriptEnd = { failure: { kind: 'diverged' }, pictures: [] };

/** A timer is stored as a call too. */
export function callOfAction(action: CallAction | TimerAction): Call {
  return action.type === 'timer'
    ? { name: 'sleep', arguments: `{"ms":${action.ms}}` }
    : { name: action.name, arguments: action.input };
}

/**
 * Runs a script's code from its start, gives it each result of its log in order, and keeps what it does that the log
 * lacks. A first run is a replay of an empty log. It changes nothing outside itself, so it can be dropped at any moment.
 */
export class Replay {
  readonly #engine: Engine;
  readonly #env: Environment;
  readonly #readFile: FileReader;
  readonly #closed = new AbortController();
  readonly #script: ScriptLog;
  /** What the log held at the start. */
  readonly #stored: { readonly calls: number; readonly results: number; notices: number };
  #matched = 0;
  #delivered = 0;
  #state: 'new' | 'running' | 'waiting' | 'lost' = 'new';
  #actions: Action[] = [];
  #printed = '';
  #memoryBytes = 0;
  #end: ScriptEnd | undefined;

  /** `notices` is how many of the code's calls of `notify` are stored. */
  constructor(env: Environment, readFile: FileReader, script: ScriptLog, notices: number) {
    const { engines, limits } = env;
    const { code, seed, startedAt, timeZone } = script.start;
    const { scriptCalls: maxCalls, scriptMemoryBytes: memoryBytes, resultChars: inputChars } = limits;
    this.#engine = engines.open({ code, seed, startedAt, timeZone, maxCalls, memoryBytes, inputChars });
    this.#env = env;
    this.#readFile = readFile;
    this.#script = script;
    this.#stored = { calls: script.calls.size, results: script.results.length, notices };
  }

  get isLost(): boolean {
    return this.#state === 'lost';
  }

  /** Whether it has reacted to every result. */
  get isWaiting(): boolean {
    return this.#state === 'waiting' && this.#delivered === this.#script.results.length;
  }

  /** What its engine takes. */
  get memoryBytes(): number {
    return this.#memoryBytes;
  }

  get printed(): string {
    return this.#printed;
  }

  get end(): ScriptEnd | undefined {
    return this.#end;
  }

  /** Sends the engine what it has not had. Returns a promise of its reaction, unless there was nothing to send. */
  feed(): Promise<void> | undefined {
    if (this.#end || this.#state === 'running' || this.#state === 'lost' || this.isWaiting) return undefined;
    // The last stored result may never have been reacted to.
    const proven = this.#stored.results - 1;
    const isProven = this.#delivered < proven;
    const results = nextResults(this.#script.results, this.#delivered, isProven ? proven : Number.POSITIVE_INFINITY);
    this.#state = 'running';
    const computeMs = this.#env.limits.scriptComputeMs * (isProven ? REPLAY_SLACK : 1);
    const running = results.every(isWhole)
      ? this.#engine.run(results.map(deliveryOf), computeMs)
      : this.#readAndRun(results, computeMs);
    return running.then((reaction) => {
      this.#state = reaction ? 'waiting' : 'lost';
      this.#delivered += results.length;
      if (reaction) this.#take(reaction);
    });
  }

  /** What it has done that is not stored. It gives nothing until it has repeated every stored call. */
  takeActions(): Action[] {
    return this.#isCaughtUp() && this.#end !== DIVERGED ? this.#actions.splice(0) : [];
  }

  close(): void {
    this.#closed.abort();
    this.#engine.close();
  }

  async #readAndRun(results: readonly LoggedResult[], computeMs: number): Promise<Reaction | undefined> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      try {
        const deliveries = [];
        for (const result of results) deliveries.push(deliveryOf(await wholeResult(result, this.#readFile)));
        return signal.aborted ? undefined : this.#engine.run(deliveries, computeMs);
      } catch (error) {
        if (hasCode(error, 'store_damaged')) return failedWith({ kind: 'engine', error: messageOf(error) });
        await pause(this.#env.clock, READ_AGAIN_MS, signal);
      }
    }
    return undefined;
  }

  #isCaughtUp(): boolean {
    return this.#matched === this.#stored.calls && (this.#end !== undefined || this.#delivered >= this.#stored.results);
  }

  #take({ actions, printed = this.#printed, memoryBytes = 0, end }: Reaction): void {
    this.#memoryBytes = memoryBytes;
    this.#printed = printed;
    this.#end = end;
    for (const action of actions) {
      const stored =
        action.type === 'call' || action.type === 'timer' ? this.#script.calls.get(action.index) : undefined;
      if (stored && (action.type === 'call' || action.type === 'timer')) {
        const [call, isTimer] = [callOfAction(action), action.type === 'timer'];
        const isSame =
          call.name === stored.name && call.arguments === stored.arguments && isTimer === !!stored.step.timer;
        if (isSame || identityOf(call, isTimer) === identityOf(stored, stored.step.timer)) this.#matched += 1;
        else this.#end = DIVERGED;
      } else if (action.type === 'notify' && this.#stored.notices > 0) this.#stored.notices -= 1;
      else this.#actions.push(action);
    }
    // A limit or a fault of the engine says more than that the calls differ.
    const ranOn = !end?.failure || ['threw', 'unhandled', 'neverSettles'].includes(end.failure.kind);
    const isOver = end !== undefined || this.#delivered >= this.#stored.results;
    if (isOver && ranOn && this.#matched < this.#stored.calls) this.#end = DIVERGED;
  }
}
