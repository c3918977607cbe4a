import { setImmediate as idle } from 'node:timers/promises';
import { type Choice, Host, never, nextTimer } from '../base/host.js';
import { chooseProfile, type Profile } from '../base/profile.js';
import { Random } from '../base/random.js';
import type { Row } from '../base/row.js';
import type { Rule } from '../base/rules.js';
import { createRuntime, type Hint, type Runtime, type Schedule, type ScheduleStep } from '../base/seam.js';
import type { ClusterNode } from '../fakes/node.js';
import { Requests } from '../fakes/requests.js';
import { memorySchedules, type ScheduleStage } from '../fakes/schedules.js';
import type { WriteFault } from '../fakes/stage.js';
import { memoryStore, newRow } from '../fakes/store.js';
import { StoredActivity } from '../fakes/stored-activity.js';
import type { Witness } from '../witness/witness.js';
import type { Plan, Violation } from '../world.js';
import { CLOCK_CHANGES, type ClockChange, MINUTE, PATTERNS } from './calendar.js';
import { plainModel } from './model.js';
import { SCHEDULE_BUGS } from './planted-bugs.js';
import { ScheduleWitness } from './witness.js';

/** A run lasts this long on each side of its clock change. */
const SPAN_MS = 200 * MINUTE;
const JUMPS_MS = [1000, 1000, 5 * MINUTE, 15 * MINUTE, 15 * MINUTE, 70 * MINUTE] as const;
const LEASE_MS = 2000;
const MAX_STEPS = 20_000;
const PAY = { name: 'pay', description: 'Pay.', input: { type: 'object' }, approval: true, run: () => 'Paid.' };

interface Process {
  readonly host: Host;
  readonly node: ClusterNode;
  readonly runtime: Runtime;
}

/** The main simulation checks what happens inside a conversation. Here the shared fakes report that to nobody. */
function absentWitness(id: string): Witness {
  const nobody: unknown = new Proxy(() => nobody, {
    get: (_target, field) => (field === 'id' || field === 'name' ? id : nobody),
    set: () => true,
  });
  return nobody as Witness;
}

/**
 * One night with a clock change. Each node sets the schedules as it starts, and some set other expressions. The nodes
 * crash, freeze and restart, writes fail, time jumps, and a person approves calls and retries stalls.
 */
export class ScheduleWorld implements ScheduleStage {
  now: number;
  readonly random: Random;
  readonly profile: Profile;
  readonly rows = new Map<string, Row>();
  readonly schedules = new Map<string, Schedule>();
  readonly outside = new Host(this, '');
  readonly activity = new StoredActivity(this);
  readonly witnesses = [];
  readonly checks: ScheduleWitness;
  readonly trace: string[] = [];
  steps = 0;
  writes = 0;
  crashes = 0;
  violation: Violation | undefined;
  readonly #plan: Plan;
  readonly #change: ClockChange;
  readonly #patterns: readonly number[];
  readonly #processes: Process[];
  /** When each host began to set each schedule, by the message that it gave. */
  readonly #setSince = new Map<string, number>();
  #calm = false;
  #names = 0;

  constructor(plan: Plan) {
    const random = new Random(plan.seed);
    this.random = random;
    this.profile = { ...chooseProfile(random, plan.seed), capacity: 500, nodes: random.pick([1, 2, 3, 3]) };
    this.#plan = plan;
    this.#change = random.pick(CLOCK_CHANGES);
    this.#patterns = Array.from({ length: 4 }, () => random.below(PATTERNS.length));
    this.now = this.#change.at - SPAN_MS;
    this.checks = new ScheduleWitness(this, this.rows, this.#change);
    this.#processes = Array.from({ length: this.profile.nodes }, () => this.#boot());
  }

  get isCluster(): boolean {
    return this.profile.nodes > 1 && this.profile.cluster;
  }

  async run(): Promise<void> {
    while (this.now < this.#change.at + SPAN_MS && !this.violation) await this.#step(this.#disturbances());
    this.#calm = true;
    this.log('The faults end here.');
    for (let quietSeconds = 0; quietSeconds < 6 && !this.violation; quietSeconds += 1) {
      const { writes } = this;
      // A conversation that has failed in a node is left alone there for up to a minute.
      this.now += this.#hasWorkLeft() ? 61_000 : 1000;
      for (const choice of this.#personsChoices()) choice.run();
      do await this.#step([]);
      while (this.#waiting().length > 0 && !this.violation);
      if (writes < this.writes || this.#hasWorkLeft()) quietSeconds = 0;
    }
    this.checks.atRest();
  }

  witness = absentWitness;

  claimedBy(_host: Host, id: string): Witness {
    return absentWitness(id);
  }

  erase(): void {
    throw new Error('This simulation deletes nothing.');
  }

  row(id: string): Row {
    const row = this.rows.get(id);
    if (!row) throw new Error(`The runtime used ${id} before it was created.`);
    return row;
  }

  deliver({ to, create, command }: NonNullable<ScheduleStep['send']>): void {
    if (create) this.rows.set(to.id, newRow(to.id, create));
    const row = this.row(to.id);
    row.commands.push({ ...command, ticket: this.unique('ticket') });
    if (row.owner?.host) this.beatSoon(row.owner.host);
  }

  wasPut(schedule: Schedule): void {
    this.checks.put(schedule, this.#setSince.get(schedule.definition.message) ?? this.now);
  }

  wasAdvanced(before: Schedule, step: ScheduleStep): void {
    this.checks.advanced(before, step);
  }

  unique(kind: string): string {
    this.#names += 1;
    return `${kind}${this.#names}`;
  }

  log(line: string | (() => string)): void {
    if (this.#plan.traced && !this.violation) this.trace.push(typeof line === 'string' ? line : line());
  }

  fail(rule: Rule, problem: string): void {
    this.violation ??= { rule, problem };
  }

  mishap(probability: number): boolean {
    return !this.#calm && this.random.chance(probability);
  }

  modelCalls(): boolean {
    return false;
  }

  fateOfWrite(): WriteFault | undefined {
    this.writes += 1;
    const { crashAt } = this.#plan;
    if (this.writes === crashAt?.write) return `crash ${crashAt.when}`;
    const kind = this.mishap(this.profile.crashes / 2) ? 'crash' : this.mishap(this.profile.failedWrites) && 'fail';
    return kind ? `${kind} ${this.random.pick(['before', 'after'] as const)}` : undefined;
  }

  crash(host: Host, fate: WriteFault): Promise<never> {
    this.log(`  write ${this.writes}: ${fate} it takes effect`);
    this.crashes += 1;
    this.outside.clock.after(this.isCluster ? LEASE_MS : 0, () => {
      host.leased = false;
    });
    this.#replace(host);
    return never();
  }

  tellOthers(from: Host, hint: Hint): void {
    if (this.isCluster) for (const { host, node } of this.#processes) if (host !== from) void node.receive(hint);
  }

  beatSoon(host: Host): void {
    this.#processes.find((process) => process.host === host)?.node.beatSoon();
  }

  replaced(host: Host): void {
    this.beatSoon(host);
  }

  #boot(): Process {
    const host = new Host(this, this.unique('node'));
    const plain = { ...memoryStore(this, host), schedules: memorySchedules(this, new Requests(this, host)) };
    const bug = this.#plan.bug === undefined ? undefined : SCHEDULE_BUGS[this.#plan.bug];
    const store = { ...plain, schedules: { ...plain.schedules, ...bug?.plant(plain) } };
    const limits = { idleMs: this.profile.limits.idleMs, parkMs: this.profile.limits.parkMs };
    const agents = [{ name: 'office', tools: [PAY], scripts: false }];
    const runtime = createRuntime({ store, provider: plainModel(this, host), clock: host.clock, agents, limits });
    void this.#start(host, runtime);
    return { host, node: plain.node, runtime };
  }

  /** As a service does: it sets its schedules, and then resumes. */
  async #start(host: Host, runtime: Runtime): Promise<void> {
    await host.wait('host: start', 0.3);
    const { timeZone, at } = this.#change;
    const cronOf = (index: number) => PATTERNS[this.mishap(0.1) ? 0 : (this.#patterns[index] ?? 0)]?.cron;
    const all = {
      plain: { cron: cronOf(0) },
      overlapping: { cron: cronOf(1), overlap: true },
      aimed: { cron: cronOf(2), conversation: 'chat' },
      insistent: { cron: cronOf(3), conversation: 'chat', overlap: true },
      once: { at: at + 10 * MINUTE },
    };
    for (const [id, options] of Object.entries(all)) {
      // The message differs each time, so that each call is a write that can race a firing.
      const message = `${id} of ${host.prefix.trim()}`;
      this.#setSince.set(message, this.now);
      for (let isSet = false; !isSet && !host.closing; )
        isSet = await runtime.schedule(id, { ...options, timeZone, message }).then(Boolean, () => false);
    }
    if (!host.closing) await runtime.resumeAll();
  }

  #replace(host: Host): void {
    host.alive = false;
    this.#processes[this.#processes.findIndex((process) => process.host === host)] = this.#boot();
  }

  #restart({ host, runtime }: Process): void {
    host.closing = true;
    void runtime.close().then(() => this.#replace(host));
  }

  #freeze({ host }: Process): void {
    host.leased = false;
    host.frozen = true;
    this.outside.clock.after(this.random.pick([2500, 20 * MINUTE]), () => {
      host.beginThaw();
      host.leased = host.alive;
      this.beatSoon(host);
    });
  }

  #disturbances(): Choice[] {
    const ms = this.random.pick(JUMPS_MS);
    const pass = () => {
      this.now += ms;
    };
    const choices = [{ label: `clock: ${ms} ms pass`, weight: 0.08, run: pass }, ...this.#personsChoices()];
    for (const process of this.#processes) {
      const { host } = process;
      if (host.closing || !host.leased) continue;
      choices.push({ label: `${host.prefix}host: close`, weight: 0.002, run: () => this.#restart(process) });
      if (this.isCluster)
        choices.push({ label: `${host.prefix}freeze`, weight: 0.002, run: () => this.#freeze(process) });
    }
    return choices;
  }

  #personsChoices(): Choice[] {
    const { runtime } = this.#processes.find(({ host }) => !host.closing && !host.frozen) ?? {};
    return [...this.rows].flatMap(([id, row]) => {
      const { stall, calls } = JSON.parse(row.overview);
      const undecided = calls.find(({ phase }: { phase: { kind: string } }) => phase.kind === 'awaitingApproval');
      if (!runtime || !(stall || undecided)) return [];
      const act = async () => {
        if (stall) this.checks.retrying(id);
        const chat = await runtime.conversation(id, { create: false });
        await (stall ? chat.retry() : chat.decide(undecided.callId, true));
      };
      const label = `person: ${stall ? 'retry' : 'approve'} ${id}`;
      return { label, weight: 0.01, run: () => void act().catch(() => undefined) };
    });
  }

  #hasWorkLeft(): boolean {
    const isUnfinished = ({ unfinished, commands }: Row) => unfinished || commands.length > 0;
    const isAway = ({ host }: Process) => host.frozen || host.closing;
    return (
      [...this.rows.values()].some(isUnfinished) || this.#processes.some(isAway) || this.#personsChoices().length > 0
    );
  }

  /** What can happen with no time passing. */
  #waiting(): Choice[] {
    const hosts = [this.outside, ...this.#processes.flatMap(({ host }) => (host.frozen ? [] : host))];
    return hosts.flatMap((host) => {
      const timer = nextTimer([host]);
      const fire = timer &&
        timer.at <= this.now && { label: `${host.prefix}timer`, weight: 1, run: () => host.fire(timer) };
      return [...host.ready, ...(fire ? [fire] : [])];
    });
  }

  async #step(extra: readonly Choice[]): Promise<void> {
    this.steps += 1;
    if (this.steps === MAX_STEPS) this.fail('nothing spins', 'It is still busy long after the last fault.');
    const choice = this.random.weighted([...extra, ...this.#waiting()]);
    if (choice) this.log(choice.label);
    choice?.run();
    this.checks.look();
    await idle();
    this.checks.look();
  }
}
