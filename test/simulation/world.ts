import { setImmediate as idle } from 'node:timers/promises';
import { withoutSession } from './base/boxes.js';
import { type Choice, Host, never } from './base/host.js';
import { chooseProfile, type Profile } from './base/profile.js';
import { Random } from './base/random.js';
import type { Row } from './base/row.js';
import type { Rule } from './base/rules.js';
import { createRuntime, type Runtime } from './base/seam.js';
import { FakeCodex } from './fakes/codex.js';
import type { Stage, WriteFault } from './fakes/stage.js';
import { memoryStore } from './fakes/store.js';
import { type SimulatedTools, simulatedAgent, simulatedTools } from './fakes/tools.js';
import { plantedBug } from './planted-bugs.js';
import { User } from './user.js';
import { Witness } from './witness/witness.js';

/** Time jumps further than this only when nothing else can happen, so no healthy turn meets its deadline. */
const NEAR_MS = 5000;
/** With nothing to do, time passes in these jumps. After each, every timer that is due fires once. */
const JUMPS_MS = [1000, 70_000, 3_600_000, 3_600_000];
const MAX_CALM_STEPS = 5000;
const CALM_WAVES = 1;

/** All that decides a run. */
export interface Plan {
  readonly seed: number;
  /** One crash on top of the seed's own. */
  readonly crashAt?: { readonly write: number; readonly when: 'before' | 'after' };
  /** The name of a planted bug. */
  readonly bug?: string;
}

export interface Violation {
  readonly rule: Rule;
  readonly problem: string;
}

/** What lasts only as long as one host process. */
interface Process {
  readonly host: Host;
  readonly codex: FakeCodex;
  readonly tools: SimulatedTools;
  readonly runtime: Runtime;
  /** By conversation. */
  readonly users: Map<string, User>;
}

/** One run: the real runtime, with everything around it simulated and every choice made by the seed. */
export class World implements Stage {
  now = 1_000_000;
  readonly random: Random;
  readonly profile: Profile;
  readonly rows = new Map<string, Row>();
  readonly witnesses = new Map<string, Witness>();
  readonly trace: string[] = [];
  steps = 0;
  writes = 0;
  crashes = 0;
  closing = false;
  /** The first broken promise. */
  violation: Violation | undefined;
  readonly #plan: Plan;
  /** The faults have ended, and the runtime is left to finish its work. */
  #calm = false;
  /** The runtime may still be reacting to the last step. */
  #hurried = false;
  #names = 0;
  #calmWaves = 0;
  #process: Process;

  constructor(plan: Plan) {
    this.random = new Random(plan.seed);
    this.profile = { ...chooseProfile(this.random), ...(plan.bug && plantedBug(plan.bug).profile) };
    this.#plan = plan;
    for (const id of this.profile.conversations) this.witnesses.set(id, new Witness(this, id));
    this.#process = this.#boot();
  }

  async run(): Promise<void> {
    while (this.steps < this.profile.steps && !this.violation) await this.#step(this.#disturbances());
    this.#calm = true;
    this.log('The faults end here.');
    do await this.#finishWork();
    while (!this.violation && !(await this.#shutDown()));
  }

  witness(id: string, parent?: string): Witness {
    if (parent && !this.witnesses.has(id))
      this.witnesses.set(id, new Witness(this, id, this.unique('child'), this.witness(parent)));
    const witness = this.witnesses.get(id);
    if (!witness) throw new Error(`There is no conversation ${JSON.stringify(id)} in this run.`);
    return witness;
  }

  unique(kind: string): string {
    this.#names += 1;
    return `${kind}${this.#names}`;
  }

  log(line: string): void {
    if (!this.violation) this.trace.push(line);
  }

  fail(rule: Rule, problem: string): void {
    this.violation ??= { rule, problem: withoutSession(problem) };
  }

  mishap(probability: number): boolean {
    return !this.#calm && this.random.chance(probability);
  }

  /** The model also makes calls just after the faults end, so that a wait can run in full. */
  modelCalls(): boolean {
    if (!this.#calm) return this.random.chance(this.profile.calling);
    this.#calmWaves += 1;
    return this.#calmWaves <= CALM_WAVES;
  }

  fateOfWrite(): WriteFault | undefined {
    this.writes += 1;
    const { crashAt } = this.#plan;
    if (this.writes === crashAt?.write) return `crash ${crashAt.when}`;
    const kind = (this.mishap(this.profile.crashes) && 'crash') || (this.mishap(this.profile.failedWrites) && 'fail');
    if (!kind) return undefined;
    const fate = `${kind} ${this.random.pick(['before', 'after'] as const)}` as const;
    if (kind === 'fail') this.log(`  write ${this.writes}: ${fate} it takes effect`);
    return fate;
  }

  crash(fate: WriteFault): Promise<never> {
    this.log(`  write ${this.writes}: ${fate} it takes effect`);
    this.crashes += 1;
    for (const witness of this.witnesses.values()) witness.hostDied();
    this.#replaceProcess();
    return never();
  }

  #boot(): Process {
    const { bug } = this.#plan;
    const host = new Host(this);
    const codex = new FakeCodex(this, host);
    const tools = simulatedTools(this, host);
    const parts = {
      store: memoryStore(this, host),
      provider: codex,
      clock: host.clock,
      agents: [simulatedAgent(tools)],
      limits: this.profile.limits,
    };
    const runtime = createRuntime(bug ? plantedBug(bug).plant(parts) : parts);
    if (this.random.chance(0.5)) void runtime.resumeAll();
    return { host, codex, tools, runtime, users: new Map() };
  }

  /** A child gets its user once it exists. */
  #users(): User[] {
    const { host, runtime, users } = this.#process;
    for (const [id, witness] of this.witnesses) {
      if (!users.has(id) && (!witness.parent || this.rows.has(id)))
        users.set(id, new User(this, host, runtime, witness));
    }
    return [...users.values()];
  }

  #replaceProcess(): void {
    this.#process.host.alive = false;
    this.closing = false;
    for (const { parking } of this.witnesses.values()) parking.attended = false;
    this.#process = this.#boot();
  }

  #restart(): void {
    const { host, runtime } = this.#process;
    this.closing = true;
    void runtime.close().then(async () => {
      await host.wait('host: start again');
      // A command that is still reading the store ends with the process.
      for (const { pending } of this.witnesses.values()) {
        for (const command of pending) if (['open', 'decide', 'ask'].includes(command.kind)) pending.delete(command);
      }
      this.#replaceProcess();
    });
  }

  #disturbances(): Choice[] {
    const { restarts, codexDeaths, toolChanges } = this.profile;
    return [
      ...this.#users().flatMap((user) => user.choices()),
      { label: 'host: close', weight: this.closing ? 0 : restarts, run: () => this.#restart() },
      { label: 'tools: change', weight: toolChanges, run: () => this.#process.tools.change() },
      { label: 'codex: die', weight: codexDeaths, run: () => this.#process.codex.die('codex_exited') },
    ];
  }

  /** Lets one thing happen: one of `extra`, or something that the host is waiting for. */
  async #step(extra: readonly Choice[]): Promise<void> {
    const { host } = this.#process;
    const choices = [...host.ready, ...extra];
    const timer = host.nextTimer;
    const wait = timer ? Math.max(0, timer.at - this.now) : 0;
    const stuck = host.ready.size === 0 && !this.#hurried;
    if (timer && (stuck || (wait <= NEAR_MS && !this.#calm))) {
      choices.push({ label: `clock: ${wait} ms pass`, weight: this.profile.timerSpeed, run: () => host.fire(timer) });
    }
    const other = stuck && !this.#calm && timer?.isAlarm ? host.nextBesidesAlarms : undefined;
    if (other)
      choices.push({ label: 'clock: the alarm is late', weight: this.profile.timerSpeed, run: () => host.fire(other) });
    const choice = this.random.weighted(choices);
    this.steps += 1;
    if (choice) this.log(choice.label);
    choice?.run();
    this.#hurried = this.mishap(this.profile.haste);
    if (this.#hurried) for (let ticks = this.random.below(12); ticks > 0; ticks -= 1) await undefined;
    else await this.#settle();
  }

  /** Lets the runtime do all that it can without the outside world. */
  async #settle(): Promise<void> {
    await idle();
    this.#hurried = false;
    const { ready, nextBesidesAlarms: nextTimer } = this.#process.host;
    const stuck = ready.size === 0 && (!nextTimer || nextTimer.at > this.now + NEAR_MS);
    for (const witness of this.witnesses.values()) {
      witness.calls.check();
      if (!stuck) continue;
      witness.waits.stuck();
      witness.parking.stuck();
    }
  }

  /** Runs until hours pass with nothing written. Viewers poll for ever, so each jump in time is longer than the last. */
  async #runUntilIdle(): Promise<void> {
    await this.#settle();
    for (let steps = 0, jumps = 0; !this.violation; steps += 1) {
      if (steps === MAX_CALM_STEPS) this.fail('nothing spins', 'It is still busy long after the last fault.');
      const { writes } = this;
      const { ready, nextTimer } = this.#process.host;
      if (ready.size === 0 && (!nextTimer || nextTimer.at > this.now)) {
        const jump = JUMPS_MS[jumps];
        if (!nextTimer || jump === undefined) return;
        this.now = Math.max(nextTimer.at, this.now + jump);
        jumps += 1;
      }
      await this.#step([]);
      if (writes < this.writes) jumps = 0;
    }
  }

  async #finishWork(): Promise<void> {
    for (let rounds = 0; !this.violation; rounds += 1) {
      if (rounds === 100) this.fail('nothing spins', 'Retrying and deciding never brings it to rest.');
      await this.#runUntilIdle();
      const { host } = this.#process;
      if (this.closing) return this.fail('nothing waits', 'Closing the runtime never returned.');
      for (const witness of this.witnesses.values()) witness.idle(false);
      void this.#process.runtime.resumeAll();
      await this.#runUntilIdle();
      if (!host.alive) continue;
      for (const witness of this.witnesses.values()) witness.idle(true);
      const unblock = (directly: boolean) =>
        this.#users()
          .map((user) => user.unblock(directly))
          .includes(true);
      if (!unblock(false) && !unblock(true)) break;
    }
    for (const witness of this.witnesses.values()) witness.atRest();
    if (this.violation) return;
    if (!this.#users().every((user) => user.seesEverything))
      this.fail('events', 'A viewer is left with a stale picture.');
    if (this.#process.codex.threads.size > 0) this.fail('threads', 'An idle conversation keeps its thread.');
  }

  /** Closes, and opens again. Returns false if the added crash has come in between. */
  async #shutDown(): Promise<boolean> {
    const { crashes } = this;
    const written = () => [...this.witnesses.values()].reduce((sum, { writes }) => sum + writes, 0);
    const before = written();
    const old = this.#process.host;
    this.#restart();
    await this.#runUntilIdle();
    if (crashes === this.crashes && old.timers.size > 0) this.fail('nothing waits', 'A timer outlives the runtime.');
    for (const user of this.#users()) user.open();
    await this.#runUntilIdle();
    if (written() > before) this.fail('recovery', 'Opening a quiet conversation changed it.');
    return crashes === this.crashes;
  }
}
