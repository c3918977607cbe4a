import { type Host, never } from '../base/host.js';
import {
  type ErrorCode,
  HeldCalls,
  type Input,
  type Thread,
  type ToolCall,
  type ToolResult,
  type Turn,
  type TurnEvent,
  TurnEvents,
} from '../base/seam.js';
import { textOf } from '../witness/input.js';
import type { WatchedThread } from '../witness/thread.js';
import type { Witness } from '../witness/witness.js';
import { chooseCall, type Intent } from './model.js';
import type { ProviderFaults } from './provider-faults.js';
import type { Stage } from './stage.js';

/** For this long the runtime waits for a response's end. It takes a slower response for a broken one, and does not wait. */
const RESPONSE_END_MS = 3000;

/** What a thread and its turns need of their Codex. */
export interface CodexParts {
  readonly world: Stage;
  readonly host: Host;
  readonly faults: ProviderFaults;
  readonly threads: Set<Thread>;
}

/** What a turn needs of its thread. */
export interface TurnThread extends WatchedThread {
  readonly codex: CodexParts;
  readonly witness: Witness;
  chars: number;
}

interface Response {
  /** One for each call that Codex passes on to us, resolved once it is answered. */
  readonly answers: Promise<void>[];
  readonly intents: Intent[];
  /** When its first call was made, and when the runtime last heard of it. */
  firstCallAt?: number;
  lastEventAt: number;
  /** The stream broke before the response's end. */
  broken: boolean;
  lastText?: string;
}

export class FakeTurn implements Turn {
  readonly #thread: TurnThread;
  readonly #world: Stage;
  readonly #host: Host;
  readonly #events = new TurnEvents();
  readonly #held = new HeldCalls();
  readonly #tags = new Map<ToolCall, readonly string[]>();
  /** The calls that Codex has asked us to answer, and is waiting on. */
  #waiting = 0;
  /** The last box that Codex has taken for its next request. */
  #accepted: number;
  /** The last box that the runtime knows to be in a request. It cannot know that of a steer before a response's end. */
  #given: number;
  /** The conversation's Tool Calls, up to the last response that has ended. */
  #callsMade: number;

  constructor(thread: TurnThread) {
    this.#thread = thread;
    this.#world = thread.codex.world;
    this.#host = thread.codex.host;
    this.#accepted = thread.submitted;
    this.#given = thread.submitted;
    this.#callsMade = thread.witness.calls.madeByModel;
    void this.#run();
  }

  get over(): boolean {
    return this.#events.last !== undefined;
  }

  get isHeld(): boolean {
    return !this.over && this.#waiting > 0;
  }

  get completed(): boolean {
    return this.#events.last?.type === 'completed';
  }

  async next(): Promise<TurnEvent> {
    const event = await this.#events.next();
    if (!this.#host.alive) return event;
    const { witness, summarises } = this.#thread;
    if (event.type === 'failed') witness.turns.failed(event.error);
    if (event.type === 'responseEnd' && !summarises) witness.turns.progressed();
    return event;
  }

  peek(): TurnEvent | undefined {
    return this.#events.peek();
  }

  until(matches: (event: TurnEvent) => boolean): Promise<TurnEvent> {
    return this.#events.until(matches);
  }

  holds(calls: readonly ToolCall[]): Promise<boolean> {
    return this.#held.holds(calls);
  }

  respond(call: ToolCall, result: ToolResult): void {
    if (!this.#host.alive) return;
    for (const tag of this.#tags.get(call) ?? []) this.#thread.witness.calls.answered(tag);
    this.#held.respond(call, result);
  }

  async steer(input: Input): Promise<void> {
    const thread = this.#thread;
    if (!this.#host.alive) return never();
    thread.witness.turns.steered(thread, textOf(input), this.over || this.isHeld);
    await this.#pause('take a steer');
    const { last } = this.#events;
    if (last) throw last.type === 'failed' ? last.error : thread.codex.faults.error('codex_refused', thread.witness);
    this.#accepted = thread.submitted;
    thread.chars += textOf(input).length;
    await this.#pause('answer a steer');
    if (thread.codex.faults.fault(0.2)) throw thread.codex.faults.error('codex_timeout', thread.witness);
  }

  interrupt(): void {
    if (this.over) return;
    this.#thread.witness.interrupted();
    this.fail('interrupted');
  }

  fail(code: ErrorCode): void {
    this.#push({ type: 'failed', error: this.#thread.codex.faults.error(code, this.#thread.witness) });
  }

  #push(event: TurnEvent): void {
    this.#events.push(event);
    if (this.over) this.#held.close();
  }

  #pause(what: string): Promise<void> {
    return this.#host.wait(`codex: ${what} on ${this.#thread.name}`);
  }

  /** Often no time passes, so that events come in one read and calls in one wave. */
  async #perhapsPause(what: string): Promise<void> {
    if (this.#world.random.chance(0.5)) await this.#pause(what);
    if (this.over || !this.#host.alive) return never();
    const code = this.#thread.codex.faults.fault(0.3);
    if (!code) return;
    this.fail(code);
    return never();
  }

  async #run(): Promise<void> {
    const thread = this.#thread;
    const world = this.#world;
    const { witness } = thread;
    for (let steerIsLate = false; ; ) {
      await this.#pause('request');
      if (this.over) return;
      if (!steerIsLate) thread.requested = this.#accepted;
      const code = thread.codex.faults.requestFault();
      if (code) return this.fail(code);
      if (world.mishap(world.profile.oddities / 8)) return witness.turns.mayFail('turn_timeout');
      const compacts = !thread.summarises && world.mishap(world.profile.oddities / 4);
      if (compacts) this.#push({ type: 'compacted' });

      const response: Response = { answers: [], intents: [], lastEventAt: world.now, broken: false };
      if (thread.summarises) this.#summarise();
      else await this.#write(response);
      await this.#end(response);
      if (this.over) return;
      steerIsLate = response.broken || compacts;
      if (response.broken || response.intents.length > 0 || thread.requested < this.#accepted) continue;
      // With `end_turn: false`, Codex asks again though the model made no call.
      if (!thread.summarises && world.mishap(world.profile.oddities)) continue;
      await this.#perhapsPause('complete');
      witness.turns.completed(thread);
      if (!thread.summarises) witness.closingText = response.lastText;
      return this.#push({ type: 'completed' });
    }
  }

  #summarise(): void {
    const { witness, requested } = this.#thread;
    if (this.#world.mishap(this.#world.profile.oddities)) witness.turns.mayFail('checkpoint_failed');
    else this.#push({ type: 'text', text: `<${witness.name}:summary through ${requested}>` });
  }

  async #write(response: Response): Promise<void> {
    const world = this.#world;
    const { random, profile } = world;
    const calls = world.modelCalls(this.#thread.witness.scripts.unmended().length > 0)
      ? random.pick([1, 1, 1, 2, 3])
      : 0;
    for (let index = 0; index <= calls && !response.broken; index += 1) {
      if (random.chance(0.15)) await this.#say(response, 'commentary');
      if (!response.broken && random.chance(calls === 0 ? 0.9 : 0.2)) {
        await this.#say(response, random.pick([undefined, calls === 0 ? 'final' : 'commentary'] as const));
      }
      if (index === calls || response.broken) break;
      await this.#perhapsPause('make a call');
      this.#call(response);
      response.broken = world.mishap(profile.oddities / 2);
    }
  }

  async #say(response: Response, phase: 'commentary' | 'final' | undefined): Promise<void> {
    const world = this.#world;
    const text = `<${this.#thread.name} ${world.unique('text')} ends>`;
    this.#thread.witness.writing(text);
    response.lastText = text;
    this.#push({ type: 'delta', text: text.slice(0, -5) });
    await this.#perhapsPause('finish a text');
    response.broken = world.mishap(world.profile.oddities);
    if (!response.broken) this.#push({ type: 'text', text, phase });
  }

  #call(response: Response): void {
    const intent = chooseCall(this.#world, this.#thread.witness);
    const { call } = intent;
    const followsRejected = response.intents.some((earlier) => earlier.call.rejection);
    response.intents.push(intent);
    response.firstCallAt ??= this.#world.now;
    this.#tags.set(call, intent.tags);
    this.#held.made(call);
    this.#push({ type: 'call', call });
    if (!call.rejection)
      response.answers.push(this.#ask(response, call.callId, followsRejected ? [...response.answers] : []));
  }

  /** Requests come out of order, and one that follows a rejected call only after the earlier ones are answered. */
  async #ask(response: Response, callId: string, earlier: readonly Promise<void>[]): Promise<void> {
    await Promise.all(earlier);
    if (this.#world.random.chance(0.5)) await this.#pause(`ask for ${callId}`);
    this.#waiting += 1;
    const answered = new Promise<void>((resolve) =>
      this.#held.asked(callId, () => {
        this.#waiting -= 1;
        resolve();
      }),
    );
    // The runtime hears of the request one microtask later, and a hurried step can let time pass before that.
    void Promise.resolve().then(() => {
      response.lastEventAt = this.#world.now;
    });
    await answered;
  }

  /** Ends a response, and resolves once its calls are answered, which is what sets off the next request. */
  async #end(response: Response): Promise<void> {
    const thread = this.#thread;
    const { waits } = thread.witness;
    const { intents, broken } = response;
    await this.#perhapsPause('end a response');
    const wait = intents.findLast((intent) => intent.wait)?.wait ?? 'none';
    const entries = intents.reduce((sum, intent) => sum + intent.entries, 0);
    const firstCall = entries > 0 ? this.#callsMade + 1 : 1;
    const waiting =
      wait === 'none' || broken
        ? undefined
        : { wait, thread, firstCall, isEmpty: entries === 0, read: thread.requested };
    this.#callsMade += entries;
    response.lastEventAt = this.#world.now;
    if (waiting) waits.responseEnded(waiting);
    this.#world.log(
      `  ${thread.name} ends a ${broken ? 'broken ' : ''}response to box ${thread.requested}, with wait ${wait}`,
    );
    const inputTokens = 500 + Math.ceil(thread.chars / 4);
    if (!broken) this.#push({ type: 'responseEnd', usage: thread.witness.usage.reported(thread, inputTokens) });

    // A broken stream is silent for as long as a call is held.
    await Promise.all(response.answers);
    if (this.over) return;
    if (broken) this.#push({ type: 'discard' });
    const inTime = !broken && response.lastEventAt < (response.firstCallAt ?? 0) + RESPONSE_END_MS;
    // The host may have been replaced during the wait, and what it then asks is not the new owner's doing.
    if (waiting && inTime) thread.witness.waits.requested(waiting, this.#given, this.#accepted);
    if (inTime) this.#given = this.#accepted;
    waits.ended();
  }
}
