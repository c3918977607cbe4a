import { setImmediate as idle } from 'node:timers/promises';
import { resultOf, withoutSession } from './base/boxes.js';
import { DRAINS_MS } from './base/catalog.js';
import { type Choice, Host, never, nextTimer } from './base/host.js';
import { chooseProfile, type Profile } from './base/profile.js';
import { Random } from './base/random.js';
import type { Row } from './base/row.js';
import type { Rule } from './base/rules.js';
import type { ChatBox, Hint } from './base/seam.js';
import type { Stage, WriteFault } from './fakes/stage.js';
import { StoredActivity } from './fakes/stored-activity.js';
import { plantedBug } from './planted-bugs.js';
import { Process } from './process.js';
import type { User } from './user.js';
import { Witness } from './witness/witness.js';

/** Time jumps further than this only when nothing else can happen, so no healthy turn meets its deadline. */
const NEAR_MS = 5000;
/** With nothing to do, time passes in these jumps. After each, every timer that is due fires once. */
const JUMPS_MS = [1000, 70_000, 3_600_000, 3_600_000];
const LEASE_MS = 2000;
const MAX_CALM_STEPS = 5000;
const CALM_WAVES = 1;
const CALM_MENDS = 4;

/** All that decides a run. */
export interface Plan {
  readonly seed: number;
  /** One crash on top of the seed's own. */
  readonly crashAt?: { readonly write: number; readonly when: 'before' | 'after' };
  /** The name of a planted bug. */
  readonly bug?: string;
  /** Keeps every step in `trace`, and changes nothing else. */
  readonly traced?: boolean;
}

export interface Violation {
  readonly rule: Rule;
  readonly problem: string;
}

/** One run: the real runtime, with everything around it simulated and every choice made by the seed. */
export class World implements Stage {
  now = 1_000_000;
  readonly random: Random;
  readonly profile: Profile;
  readonly rows = new Map<string, Row>();
  readonly activity = new StoredActivity(this);
  readonly witnesses: Witness[] = [];
  readonly outside = new Host(this, '');
  readonly trace: string[] = [];
  replacement: Stage['replacement'];
  steps = 0;
  writes = 0;
  crashes = 0;
  /** The writes that failed. */
  refusals = 0;
  /** The claims of a conversation whose owner was still alive. */
  takeovers = 0;
  deletes = 0;
  /** The closes that had a running call to wait for. */
  drains = 0;
  thaws = 0;
  /** The first broken promise. */
  violation: Violation | undefined;
  readonly #plan: Plan;
  /** The faults have ended, and the runtime is left to finish its work. */
  #calm = false;
  /** The runtime may still be reacting to the last step. */
  #hurried = false;
  #names = 0;
  #calmWaves = 0;
  #refusesWrites = false;
  readonly #processes: Process[];

  constructor(plan: Plan) {
    this.random = new Random(plan.seed);
    this.profile = {
      ...chooseProfile(this.random, plan.seed),
      ...(plan.bug && { scripts: 0, ...plantedBug(plan.bug).profile }),
    };
    this.#plan = plan;
    for (const id of this.profile.conversations) this.witnesses.push(new Witness(this, id));
    this.#processes = Array.from({ length: this.profile.nodes }, () => this.#boot());
  }

  get isCluster(): boolean {
    return this.profile.nodes > 1 && this.profile.cluster;
  }

  get scripts(): number {
    return this.#countBoxes(({ type }) => type === 'Script Start');
  }

  /** The calls of scripts that an earlier call has answered. */
  get reused(): number {
    return this.#countBoxes((box) => resultOf(box).reused !== undefined);
  }

  /** The calls of scripts that were refused, because an equal one is in doubt. */
  get inDoubt(): number {
    return this.#countBoxes(({ contents }) => contents.includes('a script cannot repeat it'));
  }

  async run(): Promise<void> {
    while (this.steps < this.profile.steps && !this.violation) await this.#step(this.#disturbances());
    this.#calm = true;
    this.log('The faults end here.');
    do await this.#finishWork();
    while (!this.violation && !(await this.#shutDown()));
  }

  witness(id: string, parent?: Witness): Witness {
    if (parent && !this.witnesses.some((each) => each.id === id))
      this.witnesses.push(new Witness(this, id, this.unique('child'), parent));
    const witness = this.witnesses.findLast((each) => each.id === id);
    if (!witness) throw new Error(`There is no conversation ${JSON.stringify(id)} in this run.`);
    return witness;
  }

  claimedBy(host: Host, id: string): Witness {
    return this.witnesses.findLast((each) => each.id === id && each.ownershipOf(host) > 0) ?? this.witness(id);
  }

  erase(id: string): void {
    const old = this.witness(id);
    this.deletes += 1;
    for (const witness of this.witnesses.filter(({ root }) => root.id === id)) {
      const owner = this.rows.get(witness.id)?.owner?.host;
      if (owner) this.beatSoon(owner);
      this.rows.delete(witness.id);
      witness.deleted = true;
    }
    this.witnesses.push(old.successor(this.unique(id)));
  }

  row(id: string): Row {
    const row = this.rows.get(id);
    if (!row) throw new Error(`The runtime used ${id} before it was created.`);
    return row;
  }

  unique(kind: string): string {
    this.#names += 1;
    return `${kind}${this.#names}`;
  }

  log(line: string | (() => string)): void {
    if (this.#plan.traced && !this.violation) this.trace.push(typeof line === 'string' ? line : line());
  }

  fail(rule: Rule, problem: string): void {
    this.violation ??= { rule, problem: withoutSession(problem) };
  }

  mishap(probability: number): boolean {
    return !this.#calm && this.random.chance(probability);
  }

  /** The model also makes calls just after the faults end, so that a wait can run in full. */
  modelCalls(mends: boolean): boolean {
    if (!this.#calm) return this.random.chance(mends ? 0.95 : this.profile.calling);
    this.#calmWaves += 1;
    return this.#calmWaves <= (mends ? CALM_MENDS : CALM_WAVES);
  }

  fateOfWrite(): WriteFault | undefined {
    this.writes += 1;
    const { crashAt } = this.#plan;
    if (this.writes === crashAt?.write) return `crash ${crashAt.when}`;
    const fails = () => this.mishap(this.profile.failedWrites) && 'fail';
    const kind = (this.mishap(this.profile.crashes) && 'crash') || fails();
    const fate = kind ? (`${kind} ${this.random.pick(['before', 'after'] as const)}` as const) : undefined;
    if (kind === 'crash' || (!kind && !this.#refusesWrites)) return fate;
    this.refusals += 1;
    const refusal = (!this.#refusesWrites && fate) || 'fail before';
    this.log(`  write ${this.writes}: ${refusal} it takes effect`);
    return refusal;
  }

  crash(host: Host, fate: WriteFault): Promise<never> {
    this.log(`  write ${this.writes}: ${fate} it takes effect`);
    this.crashes += 1;
    for (const witness of this.witnesses) witness.hostDied(host);
    const expire = () => {
      host.leased = false;
    };
    if (this.isCluster) this.outside.clock.after(LEASE_MS, expire);
    else expire();
    this.#replace(host);
    return never();
  }

  tellOthers(from: Host, hint: Hint): void {
    if (!this.isCluster) return;
    for (const { host, node } of this.#processes) if (host !== from && from.alive) void node.receive(hint);
  }

  beatSoon(host: Host): void {
    this.#processes.find((process) => process.host === host)?.node.beatSoon();
  }

  replaced(host: Host): void {
    this.takeovers += 1;
    this.beatSoon(host);
  }

  #countBoxes(matches: (box: ChatBox) => boolean): number {
    return this.witnesses.flatMap(({ history }) => history).filter(matches).length;
  }

  #boot(): Process {
    const process = new Process(this, this.profile.nodes > 1 ? this.unique('node') : '', this.#plan.bug);
    if (this.random.chance(0.5)) process.resumeAll();
    return process;
  }

  #users(): User[] {
    return this.#processes.flatMap(({ users }) => users);
  }

  /** Those in which something can happen now. */
  #hosts(): Host[] {
    const hosts = [this.outside];
    for (const { host } of this.#processes) if (!host.frozen) hosts.push(host);
    return hosts;
  }

  #replace(host: Host): void {
    host.alive = false;
    for (const { parking } of this.witnesses) parking.attended = false;
    this.#processes[this.#processes.findIndex((process) => process.host === host)] = this.#boot();
  }

  #restart({ host, runtime }: Process): void {
    host.closing = true;
    const drainMs = this.random.pick(DRAINS_MS);
    host.drainsUntil = this.now + drainMs;
    if (drainMs > 0 && this.#runsTools(host)) this.drains += 1;
    void runtime.close({ drainMs }).then(async () => {
      await host.wait('host: start again');
      // A lapse that ended after the store was closed has given the lease back, and no process is left to renew it.
      host.leased = false;
      // A command that is still using the store ends with the process.
      for (const { pending } of this.witnesses) {
        for (const command of pending) {
          const usesStore =
            this.profile.nodes > 1 ||
            this.profile.isShortOfMemory ||
            ['open', 'decide', 'ask', 'settled', 'send', 'close', 'retry'].includes(command.kind);
          if (command.host === host && usesStore) pending.delete(command);
        }
      }
      this.#replace(host);
    });
  }

  #runsTools(host: Host): boolean {
    return this.witnesses.some((each) => each.host === host && each.calls.running().length > 0);
  }

  #beginOutage(): void {
    this.#refusesWrites = true;
    this.outside.clock.after(this.random.pick([300, 3000, 3000, 1_800_000]), () => {
      this.log('  writes work again');
      this.#refusesWrites = false;
    });
  }

  /** A node's heartbeats stop for a while. It may be frozen, or go on working. */
  #lapse({ host }: Process): void {
    host.leased = false;
    host.frozen = this.random.chance(0.5);
    this.outside.clock.after(this.random.pick([500, 2500, 4500]), () => {
      this.log(`  ${host.prefix}is back`);
      if (host.frozen) {
        this.thaws += 1;
        host.beginThaw();
      }
      host.leased = host.alive;
      this.beatSoon(host);
    });
  }

  #disturbances(): Choice[] {
    const { outages, restarts, codexDeaths, toolChanges, lapses, nodes } = this.profile;
    const choices = [
      { label: 'store: refuse writes', weight: this.#refusesWrites ? 0 : outages, run: () => this.#beginOutage() },
    ];
    for (const process of this.#processes) {
      const { host, tools, codex, administrator } = process;
      if (host.frozen) continue;
      const add = (label: string, weight: number, run: () => void) =>
        choices.push({ label: host.prefix + label, weight: weight / nodes, run });
      for (const user of process.users) choices.push(...user.choices());
      choices.push(administrator.choice());
      if (!host.closing)
        add('host: close', this.#runsTools(host) ? 10 * restarts : restarts, () => this.#restart(process));
      if (!host.closing && host.leased && this.isCluster)
        add('host: lose the lease', lapses, () => this.#lapse(process));
      add('tools: change', toolChanges, () => tools.change());
      add('codex: die', codexDeaths, () => codex.die('codex_exited'));
    }
    return choices;
  }

  /** Lets one thing happen: one of `extra`, or something that a host is waiting for. */
  async #step(extra: readonly Choice[]): Promise<void> {
    const hosts = this.#hosts();
    const choices = [...extra];
    for (const { ready } of hosts) choices.push(...ready);
    const timer = nextTimer(hosts);
    const wait = timer ? Math.max(0, timer.at - this.now) : 0;
    const stuck = choices.length === extra.length && !this.#hurried;
    const weight = this.profile.timerSpeed;
    if (timer && (stuck || (wait <= NEAR_MS && !this.#calm)))
      choices.push({ label: `${timer.host.prefix}clock: ${wait} ms pass`, weight, run: () => timer.host.fire(timer) });
    const other = stuck && !this.#calm && timer?.isAlarm ? nextTimer(hosts, 'besides alarms') : undefined;
    if (other) choices.push({ label: 'clock: the alarm is late', weight, run: () => other.host.fire(other) });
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
    const next = nextTimer(this.#hosts(), 'besides alarms');
    const stuck = !this.#anyReady() && (!next || next.at > this.now + NEAR_MS);
    for (const witness of this.witnesses) {
      if (witness.deleted) continue;
      witness.checkCalls();
      if (!stuck) continue;
      witness.waits.stuck();
      witness.parking.stuck();
    }
  }

  #anyReady(): boolean {
    return this.#hosts().some(({ ready }) => ready.size > 0);
  }

  /** Runs until hours pass with nothing written. Viewers poll for ever, so each jump in time is longer than the last. */
  async #runUntilIdle(jumpsMs = JUMPS_MS): Promise<void> {
    await this.#settle();
    for (let steps = 0, jumps = 0; !this.violation; steps += 1) {
      if (steps === MAX_CALM_STEPS) this.fail('nothing spins', 'It is still busy long after the last fault.');
      const progress = this.writes - this.refusals;
      const next = nextTimer(this.#hosts());
      if (!this.#anyReady() && (!next || next.at > this.now)) {
        const jump = jumpsMs[jumps];
        if (jump === undefined) return;
        this.now = Math.max(next?.at ?? 0, this.now + jump);
        jumps += 1;
      }
      const fromOutside = next?.host === this.outside && !this.#refusesWrites;
      const refused = this.#refusesWrites;
      await this.#step([]);
      if (progress < this.writes - this.refusals || fromOutside || refused !== this.#refusesWrites) jumps = 0;
    }
  }

  async #finishWork(): Promise<void> {
    for (let rounds = 0; !this.violation; rounds += 1) {
      if (rounds === 100) this.fail('nothing spins', 'Retrying and deciding never brings it to rest.');
      await this.#runUntilIdle();
      const { crashes } = this;
      if (this.#processes.some(({ host }) => host.closing))
        return this.fail('nothing waits', 'Closing the runtime never returned.');
      for (const witness of this.witnesses) witness.idle(this.#processes.some((process) => process.sweeps(witness)));
      this.#processes[0]?.resumeAll();
      const { writes } = this;
      await this.#runUntilIdle([]);
      if (writes < this.writes) await this.#runUntilIdle();
      if (crashes !== this.crashes) continue;
      for (const witness of this.witnesses) witness.idle(true);
      if (this.#processes.some(({ engines }) => engines.live.size > 0))
        this.fail('parking', 'A script that waits, or has ended, keeps its engine.');
      const unblock = (directly: boolean) =>
        this.random
          .pickIfAny(this.#processes)
          ?.users.map((user) => user.unblock(directly))
          .includes(true);
      if (!unblock(false) && !unblock(true)) break;
    }
    for (const witness of this.witnesses) witness.atRest();
    if (this.profile.subscribes) this.activity.witness.atRest(this.activity.items);
    if (this.violation) return;
    if (this.replacement?.host.alive) this.fail('nothing waits', 'A delete or a copy never returned.');
    if (this.#users().some((user) => user.isBehind)) this.fail('events', 'A viewer is left with a stale picture.');
    if (this.#processes.some(({ codex }) => codex.threads.size > 0))
      this.fail('threads', 'An idle conversation keeps its thread.');
  }

  /** Closes, and opens again. Returns false if the added crash has come in between. */
  async #shutDown(): Promise<boolean> {
    const { crashes } = this;
    const written = () => this.witnesses.reduce((sum, { writes }) => sum + writes, 0);
    const before = written();
    const old = [...this.#processes];
    for (const process of old) this.#restart(process);
    await this.#runUntilIdle();
    if (crashes === this.crashes && old.some(({ host }) => host.timers.size > 0))
      this.fail('nothing waits', 'A timer outlives the runtime.');
    for (const user of this.#processes[0]?.users ?? []) user.open();
    await this.#runUntilIdle(JUMPS_MS.slice(0, 1));
    if (written() > before) this.fail('recovery', 'Opening a quiet conversation changed it.');
    return crashes === this.crashes;
  }
}
