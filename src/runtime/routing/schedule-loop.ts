import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { MeanwhileError } from '../../base/errors.js';
import type { Firing } from '../../interface/schedules.js';
import type { DueSchedule, Schedule } from '../../store/schedules.js';
import { delayUntil } from '../clock.js';
import { coalesced } from '../coalesced.js';
import type { Environment } from '../environment.js';
import { fire, isDue, skip } from '../schedules/firing.js';
import type { Router } from './router.js';

/** How long it leaves a schedule that is due and could not be moved on, and how often it reads those of one conversation. */
const PAUSE_MS = 1000;
const DUE_PER_READ = 100;
const AT_ONCE = 8;

/**
 * Fires the schedules that are due. It holds nothing for any schedule: it asks the store which is due first for each agent,
 * and sleeps until then. The sweeper wakes it as well, so it hears of the schedules that other processes make.
 */
export class ScheduleLoop {
  readonly #env: Environment;
  readonly #router: Router;
  readonly #look = coalesced(() => this.#lookOnce());
  /** No firing waits for a conversation to load, so a slow one delays no other schedule. */
  readonly #collecting = pLimit(AT_ONCE);
  /** One round of firing. It resolves with when to look again, if there is anything to wait for. */
  #round: (() => Promise<number | undefined>) | undefined;
  /** For each agent that is not here: its schedule that is due first, and since when that has been overdue. */
  #overdue = new Map<string, { readonly first: DueSchedule; readonly since: number }>();
  #looking: Promise<void> | undefined;
  #cancelTimer = () => {};
  #isFailing = false;
  #closed = false;

  constructor(env: Environment, router: Router) {
    this.#env = env;
    this.#router = router;
  }

  /** From now on it fires the schedules of every agent that is here. */
  fireAll(): void {
    this.#round = () => this.#roundOfAll();
    this.wake();
  }

  /** From now on it fires only the schedules that send to this conversation, and runs it also if another process fires them. */
  fireFor(conversation: string): void {
    const { store, clock } = this.#env;
    let seen = '';
    this.#round = async () => {
      const schedules = await store.schedules.list({ conversation, limit: Number.MAX_SAFE_INTEGER });
      for (const schedule of schedules) await this.#fire(schedule);
      const revisions = schedules.map(({ revision }) => revision).join();
      if (revisions !== seen) await this.#router.collect(conversation);
      seen = revisions;
      const now = clock.now();
      return schedules.reduce(
        (soonest, { progress: { next = 0 } }) => (next > now ? Math.min(soonest, next) : soonest),
        now + PAUSE_MS,
      );
    };
    this.wake();
  }

  /** Looks at the store now, or after the look that is under way. */
  wake(): void {
    if (this.#round && !this.#closed) this.#looking = this.#look();
  }

  /** Begins no more firings, and resolves once those under way have ended. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelTimer();
    await this.#looking;
  }

  async #lookOnce(): Promise<void> {
    const { clock } = this.#env;
    if (this.#closed) return;
    const at = await this.#round?.().catch((error) => this.#failed(error) ?? clock.now() + PAUSE_MS);
    this.#cancelTimer();
    if (at !== undefined && !this.#closed)
      this.#cancelTimer = clock.after(delayUntil(clock, at), () => this.wake(), { keepAlive: true });
  }

  async #roundOfAll(): Promise<number | undefined> {
    const { store, clock, agents } = this.#env;
    for (let before: DueSchedule[] = []; !this.#closed; ) {
      const earliest = await store.schedules.earliest();
      const now = clock.now();
      const own = earliest.filter(({ agent }) => agents.find(agent));
      const due = own.filter(({ next }) => next <= now);
      // Other nodes may take a whole batch first. It pauses only once neither they nor it get any further.
      let goesOn = due.length > 0 && !isDeepStrictEqual(due, before);
      before = due;
      for (const { agent } of due) goesOn = (await this.#eachDue(agent, now, (each) => this.#fire(each))) || goesOn;
      await this.#skipAbandoned(earliest.filter(({ agent, next }) => !agents.find(agent) && next <= now));
      if (goesOn) continue;
      const times = own.map(({ next }) => (next > now ? next : clock.now() + PAUSE_MS));
      return times.length > 0 ? times.reduce((soonest, time) => Math.min(soonest, time)) : undefined;
    }
    return undefined;
  }

  /**
   * A process that has an agent fires its earliest schedules first. So if the earliest stays the same for long, no process
   * has that agent. A node that is only far behind keeps its schedules.
   */
  async #skipAbandoned(overdue: readonly DueSchedule[]): Promise<void> {
    const { store, clock, limits } = this.#env;
    const now = clock.now();
    const known = this.#overdue;
    this.#overdue = new Map();
    for (const first of overdue) {
      const before = known.get(first.agent);
      const since = before?.first.id === first.id && before.first.next === first.next ? before.since : now;
      this.#overdue.set(first.agent, { first, since });
    }
    for (const [agent, { since }] of this.#overdue) {
      if (now < since + limits.missingAgentMs) continue;
      const dueBy = now - limits.missingAgentMs;
      const skipUnlessReplaced = async (schedule: Schedule) =>
        schedule.definition.agent === agent
          ? skip(store, schedule, clock.now(), schedule.progress.held ?? 'unknown_agent')
          : undefined;
      while (await this.#eachDue(agent, dueBy, skipUnlessReplaced));
    }
  }

  /** Deals with one batch of an agent's due schedules. Returns whether it has recorded any of them. */
  async #eachDue(agent: string, dueBy: number, work: (schedule: Schedule) => Promise<Firing | undefined>) {
    const { schedules } = this.#env.store;
    const one = async (id: string) => {
      if (this.#closed) return false;
      const schedule = await schedules.get(id);
      return schedule !== undefined && isDue(schedule, dueBy) && (await work(schedule)) !== undefined;
    };
    const ids = await schedules.due(agent, dueBy, DUE_PER_READ);
    return (await pLimit(AT_ONCE).map(ids, (id) => one(id).catch((error) => this.#failed(error)))).includes(true);
  }

  async #fire(schedule: Schedule): Promise<Firing | undefined> {
    const { store, clock, logger } = this.#env;
    const now = clock.now();
    const firing = isDue(schedule, now) && !this.#closed ? await fire(store, schedule, now) : undefined;
    if (!firing) return undefined;
    this.#isFailing = false;
    const { outcome, reason, conversationId } = firing;
    logger?.info({ schedule: schedule.id, conversation: conversationId, reason }, `schedule ${outcome}`);
    // The message is stored, so if this fails, a later sweep finds it.
    if (outcome === 'fired' && conversationId)
      this.#collecting(() => (this.#closed ? undefined : this.#router.collect(conversationId))).catch(() => undefined);
    return firing;
  }

  /** It is tried again every second, so only the first failure in a row is logged. */
  #failed(error: unknown): undefined {
    const code = error instanceof MeanwhileError ? error.code : undefined;
    if (!this.#isFailing && !this.#closed) this.#env.logger?.warn({ code }, 'schedules not fired, retrying');
    this.#isFailing = true;
  }
}
