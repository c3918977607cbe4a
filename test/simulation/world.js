import { setImmediate as idle } from 'node:timers/promises';
import { FakeCodex } from './fake-codex.js';
import { Host, never } from './host.js';
import { memoryStore } from './memory-store.js';
import { chooseProfile } from './profile.js';
import { Random } from './random.js';
import { simulatedTools } from './tools.js';
import { User } from './user.js';
import { Witness } from './witness.js';

/** Time jumps further than this only when nothing else can happen, so no healthy turn meets its deadline. */
const NEAR_MS = 5000;
const HOUR_MS = 3_600_000;
const MAX_CALM_STEPS = 5000;

/** One run: the real runtime, with everything around it simulated and every choice made by the seed. */
export class World {
  now = 1_000_000;
  rows = new Map();
  witnesses = new Map();
  trace = [];
  steps = 0;
  writes = 0;
  crashes = 0;
  /** The runtime has been told to close. */
  closing = false;
  /** The first broken promise: `{ rule, problem }`. */
  violation;
  #crashAt;
  #calm = false;
  /** The runtime may still be reacting to the last step. */
  #hurried = false;
  #names = 0;
  #host;
  #codex;
  #tools;
  #runtime;
  #users;

  /** `crashAt` adds one crash to the seed's own: `{ write, when: 'before' | 'after' }`. */
  constructor(product, seed, crashAt) {
    this.product = product;
    this.random = new Random(seed);
    this.profile = chooseProfile(this.random);
    this.#crashAt = crashAt;
    for (const id of this.profile.conversations) this.witnesses.set(id, new Witness(this, id));
  }

  async run() {
    this.#boot();
    while (this.steps < this.profile.steps && !this.violation) await this.#step(this.#mischief());
    this.#calm = true;
    this.log('The faults end here.');
    do await this.#finishWork();
    while (!this.violation && !(await this.#shutDown()));
  }

  witness(id) {
    return this.witnesses.get(id);
  }

  unique(kind) {
    this.#names += 1;
    return `${kind}${this.#names}`;
  }

  log(line) {
    if (!this.violation) this.trace.push(line);
  }

  fail(rule, problem) {
    this.violation ??= { rule, problem };
  }

  /** Like `random.chance`, but never once the faults have ended. */
  mishap(probability) {
    return !this.#calm && this.random.chance(probability);
  }

  fateOfWrite() {
    this.writes += 1;
    if (this.writes === this.#crashAt?.write) return `crash ${this.#crashAt.when}`;
    const kind = (this.mishap(this.profile.crashes) && 'crash') || (this.mishap(this.profile.failedWrites) && 'fail');
    const fate = kind && `${kind} ${this.random.pick(['before', 'after'])}`;
    if (kind === 'fail') this.log(`  write ${this.writes}: ${fate} it takes effect`);
    return fate;
  }

  crash(fate) {
    this.log(`  write ${this.writes}: ${fate} it takes effect`);
    this.crashes += 1;
    for (const witness of this.witnesses.values()) witness.hostDied();
    this.#boot();
    return never();
  }

  #boot() {
    if (this.#host) this.#host.alive = false;
    const host = new Host(this);
    const limits = this.product.LimitsSchema.parse(this.profile.limits);
    this.closing = false;
    this.#host = host;
    this.#codex = new FakeCodex(this, host);
    const parts = { store: memoryStore(this, host), provider: this.#codex, clock: host.clock, limits };
    this.#tools = simulatedTools(this, host);
    this.#runtime = new this.product.Runtime(parts, [this.#tools]);
    this.#users = [...this.witnesses.values()].map((witness) => new User(this, host, this.#runtime, witness));
    if (this.random.chance(0.5)) void this.#runtime.resumeAll();
  }

  #restart() {
    const host = this.#host;
    this.closing = true;
    void this.#runtime.close().then(async () => {
      await host.wait('host: start again');
      // One that is still creating its conversation ends with the process.
      for (const { pending } of this.witnesses.values()) {
        for (const command of pending) if (command.kind === 'open') pending.delete(command);
      }
      this.#boot();
    });
  }

  #mischief() {
    const { restarts, codexDeaths, toolChanges } = this.profile;
    return [
      ...this.#users.flatMap((user) => user.choices()),
      { label: 'host: close', weight: this.closing ? 0 : restarts, run: () => this.#restart() },
      { label: 'tools: change', weight: toolChanges, run: () => this.#tools.change() },
      { label: 'codex: die', weight: codexDeaths, run: () => this.#codex.die('codex_exited') },
    ];
  }

  /** Lets one thing happen: one of `extra`, or something that the host is waiting for. */
  async #step(extra) {
    const host = this.#host;
    const choices = [...host.ready, ...extra];
    const timer = host.nextTimer;
    const wait = timer && Math.max(0, timer.at - this.now);
    const stuck = host.ready.size === 0 && !this.#hurried;
    if (timer && (stuck || (wait <= NEAR_MS && !this.#calm))) {
      choices.push({ label: `clock: ${wait} ms pass`, weight: this.profile.timerSpeed, run: () => host.fire(timer) });
    }
    const choice = this.random.weighted(choices);
    this.steps += 1;
    if (choice) this.log(choice.label);
    choice?.run();
    this.#hurried = this.mishap(this.profile.haste);
    if (this.#hurried) for (let ticks = this.random.below(12); ticks > 0; ticks -= 1) await undefined;
    else await this.#settle();
  }

  /** Lets the runtime do all that it can without the outside world. */
  async #settle() {
    await idle();
    this.#hurried = false;
    for (const witness of this.witnesses.values()) witness.calls.check();
  }

  /** Runs until hours pass with nothing written. Viewers poll for ever, so time takes ever longer strides. */
  async #runDown() {
    await this.#settle();
    for (let steps = 0, stride = 1; !this.violation && stride < 2 * HOUR_MS; steps += 1) {
      if (steps === MAX_CALM_STEPS) this.fail('nothing spins', 'It is still busy long after the last fault.');
      const { writes } = this;
      const { ready, nextTimer } = this.#host;
      if (ready.size === 0 && !nextTimer) return;
      if (ready.size === 0 && nextTimer.at > this.now) {
        this.now = Math.max(nextTimer.at, this.now + stride);
        stride *= 3;
      }
      await this.#step([]);
      if (writes < this.writes) stride = 1;
    }
    while (!this.violation && this.#host.ready.size > 0) await this.#step([]);
  }

  async #finishWork() {
    for (let rounds = 0; !this.violation; rounds += 1) {
      if (rounds === 100) this.fail('nothing spins', 'Retrying and deciding never brings it to rest.');
      await this.#runDown();
      const host = this.#host;
      if (this.closing) return this.fail('nothing waits', 'Closing the runtime never returned.');
      void this.#runtime.resumeAll();
      await this.#runDown();
      if (host.alive && !this.#users.map((user) => user.unblock()).includes(true)) break;
    }
    for (const witness of this.witnesses.values()) witness.atRest();
    if (this.violation) return;
    if (!this.#users.every((user) => user.seesEverything))
      this.fail('events', 'A viewer is left with a stale picture.');
    if (this.#codex.threads.size > 0) this.fail('threads', 'An idle conversation keeps its thread.');
  }

  /** Closes, and opens again. Returns false if the added crash has come in between. */
  async #shutDown() {
    const { crashes } = this;
    const written = () => [...this.witnesses.values()].reduce((sum, { writes }) => sum + writes, 0);
    const before = written();
    const old = this.#host;
    this.#restart();
    await this.#runDown();
    if (crashes === this.crashes && old.timers.size > 0) this.fail('nothing waits', 'A timer outlives the runtime.');
    for (const user of this.#users) user.open();
    await this.#runDown();
    if (written() > before) this.fail('recovery', 'Opening a quiet conversation changed it.');
    return crashes === this.crashes;
  }
}
