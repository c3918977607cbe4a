import { never } from './host.js';
import { TOOL_NAMES } from './tools.js';

export const TRANSIENT = ['provider_error', 'provider_unreachable', 'rate_limited', 'codex_timeout', 'codex_exited'];
export const PERMANENT = ['usage_limit', 'not_signed_in', 'unknown_model', 'provider_refused', 'turn_failed'];

/** A `Provider` that does, at random, all that the real Codex has been seen to do. */
export class FakeCodex {
  threads = new Set();

  constructor(world, host) {
    this.world = world;
    this.host = host;
  }

  async contextLimit() {
    await this.#request('the context limit');
    return this.world.profile.contextLimit;
  }

  async startThread({ tools }) {
    await this.#request('start a thread');
    const thread = new FakeThread(this, tools.length === 0);
    this.threads.add(thread);
    return thread;
  }

  async close() {
    this.die('closed');
  }

  /** The process ends, and every thread with it. */
  die(code) {
    for (const thread of this.threads) {
      thread.lost = code;
      if (!thread.turn?.over) thread.turn?.fail(code);
    }
    this.threads.clear();
  }

  /** A failure to inject just now, if any. */
  fault(scale = 1) {
    const { random, profile } = this.world;
    if (!this.world.mishap(profile.providerFaults * scale)) return undefined;
    return random.pick(random.pick([TRANSIENT, TRANSIENT, TRANSIENT, PERMANENT, ['context_overflow']]));
  }

  /** With no witness, there is no telling which conversation has asked. */
  error(code, witness) {
    for (const each of witness ? [witness] : this.world.witnesses.values()) each.turns.mayFail(code);
    return new this.world.product.CodexError(code, `Simulated ${code}.`);
  }

  async #request(label) {
    if (this.world.random.chance(0.5)) await this.host.wait(`codex: ${label}`);
    const code = this.fault(0.1);
    if (code && code !== 'context_overflow') throw this.error(code);
  }
}

class FakeThread {
  /** Why it is gone, once it is. */
  lost;
  turn;
  witness;
  /** The last box that was submitted to it, and the last that a model request has held. */
  submitted = 0;
  requested = 0;
  chars = 0;

  constructor(codex, summarises) {
    this.codex = codex;
    this.summarises = summarises;
    this.name = codex.world.unique('thread');
  }

  get alive() {
    return !this.lost;
  }

  async startTurn(input) {
    const { codex } = this;
    if (!codex.host.alive) return never();
    this.witness ??= codex.world.witness(/<(\w):/.exec(input)?.[1]);
    this.witness.turns.started(this, input);
    this.chars += input.length;
    await codex.host.wait(`codex: start a turn on ${this.name}`);
    const code = this.lost ?? codex.fault(0.1);
    if (code) throw codex.error(code, this.witness);
    this.turn = new FakeTurn(this);
    return this.turn;
  }

  async close() {
    this.lost ??= 'closed';
    this.turn?.interrupt();
    this.codex.threads.delete(this);
  }
}

class FakeTurn {
  #thread;
  #world;
  #host;
  #events;
  #held;
  /** The calls that Codex has asked us to answer, and is waiting on. */
  #waiting = 0;
  #accepted;

  constructor(thread) {
    this.#thread = thread;
    this.#world = thread.codex.world;
    this.#host = thread.codex.host;
    this.#events = new this.#world.product.TurnEvents();
    this.#held = new this.#world.product.HeldCalls();
    this.#accepted = thread.submitted;
    void this.#run();
  }

  get over() {
    return this.#events.last !== undefined;
  }

  get completed() {
    return this.#events.last?.type === 'completed';
  }

  async next() {
    const event = await this.#events.next();
    if (event.type === 'failed' && this.#host.alive) this.#thread.witness.turns.failed(event.error.code);
    return event;
  }

  peek() {
    return this.#events.peek();
  }

  until(matches) {
    return this.#events.until(matches);
  }

  holds(calls) {
    return this.#held.holds(calls);
  }

  respond(call, result) {
    if (!this.#host.alive) return;
    this.#thread.witness.calls.answered(call.callId);
    this.#held.respond(call, result);
  }

  async steer(input) {
    const thread = this.#thread;
    if (!this.#host.alive) return never();
    thread.witness.turns.steered(thread, input, this.over || this.#waiting > 0);
    await this.#pause('take a steer');
    if (this.over) throw this.#events.last.error ?? thread.codex.error('codex_refused', thread.witness);
    this.#accepted = thread.submitted;
    thread.chars += input.length;
    await this.#pause('answer a steer');
    if (thread.codex.fault(0.2)) throw thread.codex.error('codex_timeout', thread.witness);
  }

  interrupt() {
    if (!this.over) this.fail('interrupted');
  }

  fail(code) {
    this.#push({ type: 'failed', error: this.#thread.codex.error(code, this.#thread.witness) });
  }

  #push(event) {
    this.#events.push(event);
    if (this.over) this.#held.close();
  }

  #pause(what) {
    return this.#host.wait(`codex: ${what} on ${this.#thread.name}`);
  }

  /** Often no time passes, so that events come in one read and calls in one wave. */
  async #perhapsPause(what) {
    if (this.#world.random.chance(0.5)) await this.#pause(what);
    if (this.over || !this.#host.alive) return never();
    const code = this.#thread.codex.fault(0.3);
    if (!code) return;
    this.fail(code);
    return never();
  }

  async #run() {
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

  async #summary() {
    const { witness, requested } = this.#thread;
    if (this.#world.mishap(this.#world.profile.oddities)) witness.turns.mayFail('checkpoint_failed');
    else this.#push({ type: 'text', text: `<${witness.id}:summary through ${requested}>` });
    return { answers: [], calls: 0, broken: false };
  }

  async #response() {
    const world = this.#world;
    const { random, profile } = world;
    const response = { answers: [], calls: 0, broken: false, rejected: false };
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

  #call(response) {
    const callId = `<${this.#world.unique('call')}>`;
    const call = { callId, ...this.#chooseCall(callId) };
    response.calls += 1;
    this.#held.made(call);
    this.#push({ type: 'call', call });
    response.rejected ||= Boolean(call.rejection);
    if (!call.rejection) response.answers.push(this.#ask(callId, response.rejected ? [...response.answers] : []));
  }

  /** Requests come out of order, and one that follows a rejected call only after the earlier ones are answered. */
  async #ask(callId, earlier) {
    await Promise.all(earlier);
    if (this.#world.random.chance(0.5)) await this.#pause(`ask for ${callId}`);
    this.#waiting += 1;
    await new Promise((resolve) =>
      this.#held.asked(callId, () => {
        this.#waiting -= 1;
        resolve();
      }),
    );
  }

  #chooseCall(tag) {
    const { random, profile } = this.#world;
    const { calls } = this.#thread.witness;
    const use = (name, input) => ({ name: 'call_ktool', arguments: JSON.stringify({ name, arguments: input }) });
    if (random.chance(0.1)) return { name: 'message_user', arguments: JSON.stringify({ message: tag }) };
    if (!random.chance(profile.oddities * 2)) return use(random.pick(TOOL_NAMES), { tag, risky: random.chance(0.5) });
    return random.pick([
      () => ({ name: 'call_ktool', arguments: `{"name":${tag}`, rejection: 'The arguments are not JSON.' }),
      () => ({ name: 'shell', arguments: JSON.stringify({ tag }), rejection: 'There is no such tool.' }),
      () => ({ name: 'call_ktool', arguments: JSON.stringify({ tag }) }),
      () => use('missing', { tag }),
      () => use('quick', { wrong: tag }),
      () => use('read_history', { query: tag }),
      () => {
        const target = random.pick(calls.open());
        if (!target) return use('missing', { tag });
        calls.asked(target, 'cancel');
        calls.untagged.add(tag);
        return use('cancel_call', { callId: target });
      },
    ])();
  }
}
