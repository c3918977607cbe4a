import type { FakeThread } from './fake-thread.js';
import { type Host, never } from './host.js';
import {
  type ErrorCode,
  HeldCalls,
  type Input,
  type ToolCall,
  type ToolResult,
  type Turn,
  type TurnEvent,
  TurnEvents,
} from './seam.js';
import { TOOL_NAMES } from './tools.js';
import type { World } from './world.js';

interface Response {
  /** One for each call that Codex passes on to us, resolved once it is answered. */
  readonly answers: Promise<void>[];
  calls: number;
  /** The stream broke before the response's end. */
  broken: boolean;
  /** Codex has rejected one of its calls by itself. */
  rejected?: boolean;
}

export class FakeTurn implements Turn {
  readonly #thread: FakeThread;
  readonly #world: World;
  readonly #host: Host;
  readonly #events = new TurnEvents();
  readonly #held = new HeldCalls();
  /** The calls that Codex has asked us to answer, and is waiting on. */
  #waiting = 0;
  /** The last box that Codex has taken for its next request. */
  #accepted: number;

  constructor(thread: FakeThread) {
    this.#thread = thread;
    this.#world = thread.codex.world;
    this.#host = thread.codex.host;
    this.#accepted = thread.submitted;
    void this.#run();
  }

  get over(): boolean {
    return this.#events.last !== undefined;
  }

  get completed(): boolean {
    return this.#events.last?.type === 'completed';
  }

  async next(): Promise<TurnEvent> {
    const event = await this.#events.next();
    if (event.type === 'failed' && this.#host.alive) this.#thread.witness.turns.failed(event.error.code);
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
    this.#thread.witness.calls.answered(call.callId);
    this.#held.respond(call, result);
  }

  async steer(input: Input): Promise<void> {
    const thread = this.#thread;
    if (!this.#host.alive) return never();
    thread.witness.turns.steered(thread, String(input), this.over || this.#waiting > 0);
    await this.#pause('take a steer');
    const { last } = this.#events;
    if (last) throw last.type === 'failed' ? last.error : thread.codex.error('codex_refused', thread.witness);
    this.#accepted = thread.submitted;
    thread.chars += String(input).length;
    await this.#pause('answer a steer');
    if (thread.codex.fault(0.2)) throw thread.codex.error('codex_timeout', thread.witness);
  }

  interrupt(): void {
    if (!this.over) this.fail('interrupted');
  }

  fail(code: ErrorCode): void {
    this.#push({ type: 'failed', error: this.#thread.codex.error(code, this.#thread.witness) });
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
    const code = this.#thread.codex.fault(0.3);
    if (!code) return;
    this.fail(code);
    return never();
  }

  async #run(): Promise<void> {
    const thread = this.#thread;
    const world = this.#world;
    for (let steerIsLate = false; ; ) {
      await this.#pause('request');
      if (this.over) return;
      if (!steerIsLate) thread.requested = this.#accepted;
      const code = thread.codex.fault();
      if (code) return this.fail(code);
      if (world.mishap(world.profile.oddities / 8)) return thread.witness.turns.mayFail('turn_timeout');
      const compacts = !thread.summarises && world.mishap(world.profile.oddities / 4);
      if (compacts) this.#push({ type: 'compacted' });

      const { answers, calls, broken } = await (thread.summarises ? this.#summary() : this.#response());
      await this.#perhapsPause('end a response');
      const usage = { inputTokens: 500 + Math.ceil(thread.chars / 4), cachedInputTokens: 0, outputTokens: 9 };
      if (!broken) this.#push({ type: 'responseEnd', usage });
      // A broken stream is silent for as long as a call is held.
      await Promise.all(answers);
      if (broken) this.#push({ type: 'discard' });
      steerIsLate = broken || compacts;
      if (broken || calls > 0 || thread.requested < this.#accepted) continue;
      await this.#perhapsPause('complete');
      thread.witness.turns.completed(thread);
      return this.#push({ type: 'completed' });
    }
  }

  async #summary(): Promise<Response> {
    const { witness, requested } = this.#thread;
    if (this.#world.mishap(this.#world.profile.oddities)) witness.turns.mayFail('checkpoint_failed');
    else this.#push({ type: 'text', text: `<${witness.id}:summary through ${requested}>` });
    return { answers: [], calls: 0, broken: false };
  }

  async #response(): Promise<Response> {
    const world = this.#world;
    const { random, profile } = world;
    const response: Response = { answers: [], calls: 0, broken: false, rejected: false };
    const calls = world.mishap(profile.calling) ? 1 + random.below(3) : 0;
    for (let index = 0; index <= calls && !response.broken; index += 1) {
      if (random.chance(calls === 0 ? 0.9 : 0.3)) {
        const text = `<${this.#thread.name} ${world.unique('text')} ends>`;
        this.#push({ type: 'delta', text: text.slice(0, -5) });
        await this.#perhapsPause('finish a text');
        response.broken = world.mishap(profile.oddities);
        if (!response.broken) this.#push({ type: 'text', text });
      }
      if (index === calls || response.broken) break;
      await this.#perhapsPause('make a call');
      this.#call(response);
      response.broken = world.mishap(profile.oddities / 2);
    }
    return response;
  }

  #call(response: Response): void {
    const callId = `<${this.#world.unique('call')}>`;
    const call = { callId, ...this.#chooseCall(callId) };
    response.calls += 1;
    this.#held.made(call);
    this.#push({ type: 'call', call });
    response.rejected ||= Boolean(call.rejection);
    if (!call.rejection) response.answers.push(this.#ask(callId, response.rejected ? [...response.answers] : []));
  }

  /** Requests come out of order, and one that follows a rejected call only after the earlier ones are answered. */
  async #ask(callId: string, earlier: readonly Promise<void>[]): Promise<void> {
    await Promise.all(earlier);
    if (this.#world.random.chance(0.5)) await this.#pause(`ask for ${callId}`);
    this.#waiting += 1;
    await new Promise<void>((resolve) =>
      this.#held.asked(callId, () => {
        this.#waiting -= 1;
        resolve();
      }),
    );
  }

  #chooseCall(tag: string): Omit<ToolCall, 'callId'> {
    const { random, profile } = this.#world;
    const { calls } = this.#thread.witness;
    const use = (name: string, input: object) => ({
      name: 'call_ktool',
      arguments: JSON.stringify({ name, arguments: input }),
    });
    if (random.chance(0.1)) return { name: 'message_user', arguments: JSON.stringify({ message: tag }) };
    if (!random.chance(profile.oddities * 2)) return use(random.pick(TOOL_NAMES), { tag, risky: random.chance(0.5) });
    return random.pick<() => Omit<ToolCall, 'callId'>>([
      () => ({ name: 'call_ktool', arguments: `{"name":${tag}`, rejection: 'The arguments are not JSON.' }),
      () => ({ name: 'shell', arguments: JSON.stringify({ tag }), rejection: 'There is no such tool.' }),
      () => ({ name: 'call_ktool', arguments: JSON.stringify({ tag }) }),
      () => use('missing', { tag }),
      () => use('quick', { wrong: tag }),
      () => use('read_history', { query: tag }),
      () => {
        const target = random.pickIfAny(calls.open());
        if (!target) return use('missing', { tag });
        calls.asked(target, 'cancel');
        calls.untagged.add(tag);
        return use('cancel_call', { callId: target });
      },
    ])();
  }
}
