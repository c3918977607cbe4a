import { isDeepStrictEqual } from 'node:util';
import { type Context, checkSameContext, unmatchedField } from '../../base/context.js';
import { MeanwhileError } from '../../base/errors.js';
import { localTimeZone } from '../../base/time-zone.js';
import type { ScheduleInfo, ScheduleListOptions, ScheduleOptions, SchedulesApi } from '../../interface/schedules.js';
import { digestOfContext } from '../../store/context-digest.js';
import type { Schedule, ScheduleDefinition, ScheduleProgress, ScheduleToPut } from '../../store/schedules.js';
import { type Description, emptyConversation, notFound } from '../../store/store.js';
import { checkContext, checkSameAgent } from '../arguments.js';
import type { Environment } from '../environment.js';
import { isDue, skip } from './firing.js';
import { checkScheduleId, checkScheduleOptions, checkTiming, schedulePageOf } from './options.js';

/** What one caller may see and do. It is asked about the very rows that a write then depends on, so no race gets past it. */
export interface ScheduleRules {
  /** A schedule that it does not see cannot be replaced, removed or released. */
  sees(schedule: ScheduleDefinition): boolean;
  /** Whether it may aim a schedule at this conversation, or at one that has yet to be created. */
  reaches(conversation: Description | undefined): boolean;
  /** Throws unless it may use the agent. Without a name, it may choose one. */
  checkAgent(name: string | undefined): string | undefined;
  /** The context of the conversations that a schedule starts. */
  checkNewContext(given: Context | undefined): Context | undefined;
  /** The context of its scope, which is stored with the schedules that it sets. Unless it is empty, it marks their IDs. */
  readonly scope?: Context;
  /** Marks the schedules that it makes as the model's. */
  readonly byModel?: true;
}

const ENDING_DIGITS = 16;

export const NO_RULES: ScheduleRules = {
  sees: () => true,
  reaches: () => true,
  checkAgent: (name) => name,
  checkNewContext: (given) => given,
};

/** Makes, lists and removes schedules. Each write names the revision that it has read, and starts again if that has changed. */
export class Schedules implements SchedulesApi {
  readonly #env: Environment;
  readonly #rules: ScheduleRules;
  /** The context of the scope, unless that is the operator's. */
  readonly #tenant: Context | undefined;

  constructor(env: Environment, rules = NO_RULES) {
    this.#env = env;
    this.#rules = rules;
    this.#tenant = Object.keys(rules.scope ?? {}).length > 0 ? rules.scope : undefined;
  }

  async schedule(name: string, given: ScheduleOptions): Promise<ScheduleInfo> {
    const { store, limits } = this.#env;
    const id = checkScheduleId((this.#tenant && (await this.#find(name))?.id) ?? this.#ownId(name));
    const options = checkScheduleOptions(given, limits);
    for (;;) {
      const old = await store.schedules.get(id);
      if (old && !this.#rules.sees(old.definition))
        throw new MeanwhileError('not_found', `There is no schedule ${JSON.stringify(id)} that you may replace.`);
      if (!old && (await this.#hasOver(limits.scopeSchedules - 1))) throw tooMany(limits);
      const planned = await this.#plan(id, options, old);
      if (!planned) continue;
      const isSame = old && isDeepStrictEqual(infoOf(old), infoOf(planned));
      if (!isSame && !(await store.schedules.put(planned))) continue;
      // Requests that come together all pass the first count.
      if (old || !(await this.#hasOver(limits.scopeSchedules))) return infoOf(planned);
      await this.unschedule(id);
      throw tooMany(limits);
    }
  }

  /** The rules do not narrow a list. Give it a filter that does. */
  async schedules(options: ScheduleListOptions = {}): Promise<ScheduleInfo[]> {
    const { store, limits } = this.#env;
    return (await store.schedules.list(schedulePageOf(options, limits))).map(infoOf);
  }

  async unschedule(id: string): Promise<boolean> {
    let schedule = await this.#find(id);
    if (!schedule) return false;
    while (schedule && !(await this.#env.store.schedules.remove(schedule))) schedule = await this.#find(id);
    return true;
  }

  async releaseSchedule(id: string): Promise<boolean> {
    const { store, clock } = this.#env;
    const released = { held: undefined };
    for (;;) {
      const schedule = await this.#find(id);
      if (schedule?.progress.held !== 'restored') return false;
      this.#rules.checkAgent(schedule.definition.agent);
      const now = clock.now();
      const isStored = isDue(schedule, now)
        ? await skip(store, schedule, now, 'restored', released)
        : (await store.schedules.advance(schedule, { progress: { ...schedule.progress, ...released } })) === 'stored';
      if (isStored) return true;
    }
  }

  /** Releases the held schedules that send to a conversation. */
  async releaseOf({ id: conversation }: Pick<Description, 'id'>): Promise<void> {
    for (const { id, held } of await this.schedules({ conversation })) if (held) await this.releaseSchedule(id);
  }

  /** A scope may give the ID that a list shows, or the name from which `#ownId` has made it. */
  async #find(name: string): Promise<Schedule | undefined> {
    for (const id of new Set([checkScheduleId(name), this.#ownId(name)])) {
      const schedule = await this.#env.store.schedules.get(id);
      if (schedule && this.#rules.sees(schedule.definition)) return schedule;
    }
    return undefined;
  }

  /** The ID of a new schedule. Each scope's IDs have an ending of their own, so no tenant can take or detect another's. */
  #ownId(name: string): string {
    const ending = this.#tenant ? `~${digestOfContext(this.#tenant).slice(0, ENDING_DIGITS)}` : '';
    return name.endsWith(ending) ? name : name + ending;
  }

  /** Whether the scope has more schedules than `count`. The operator may have any number. */
  async #hasOver(count: number): Promise<boolean> {
    const context = this.#tenant;
    return (
      context !== undefined && (await this.#env.store.schedules.list({ context, limit: count + 1 })).length > count
    );
  }

  /** What is to be stored. If its conversation is missing, this creates that once all else is checked, and gives nothing. */
  async #plan(id: string, options: ScheduleOptions, old: Schedule | undefined): Promise<ScheduleToPut | undefined> {
    const { store, clock } = this.#env;
    const { conversation, message, title, overlap = false } = options;
    const target = conversation === undefined ? undefined : await store.describe(conversation);
    if (conversation !== undefined && !this.#rules.reaches(target)) throw notFound(conversation);
    const { agent, context } = target ? this.#originOf(target, options) : this.#newOrigin(options);
    if (old && !this.#tenant) checkSameTenant(old, conversation, context);
    const timeZone = options.timeZone ?? target?.control.settings.timeZone ?? localTimeZone();
    // The node that fired it last may have a clock that is ahead of this one's.
    const now = Math.max(clock.now(), old?.progress.last?.at ?? 0);
    const { timing, first } = await checkTiming(options, timeZone, now);
    if (conversation !== undefined && !target) {
      const settings = { title: title ?? '', context, timeZone };
      await store.create(conversation, { ...emptyConversation(clock.now(), { settings }), agent });
      return undefined;
    }
    const { byModel, scope } = this.#rules;
    const definition = { ...timing, message, conversation, agent, context, title, overlap, byModel, scope };
    return { id, definition, progress: progressAfter(old, definition, first, now), replaces: old?.revision, target };
  }

  #originOf(target: Description, { agent, context }: ScheduleOptions) {
    const { id, control } = target;
    if (target.damage) throw target.damage;
    requireRoot(target);
    this.#rules.checkAgent(target.agent);
    checkSameAgent(target, agent);
    if (context) checkSameContext(id, context, control.settings.context);
    return { agent: target.agent, context: control.settings.context };
  }

  #newOrigin(options: ScheduleOptions) {
    const { agents, limits } = this.#env;
    const { name } = agents.get(this.#rules.checkAgent(options.agent) ?? agents.first);
    return {
      agent: name,
      context: checkContext(this.#rules.checkNewContext(options.context) ?? {}, limits.contextChars),
    };
  }
}

function tooMany({ scopeSchedules }: Environment['limits']): MeanwhileError {
  const problem = `A new schedule would be over the limit scopeSchedules of ${scopeSchedules}.`;
  return new MeanwhileError('limit_exceeded', `${problem} Remove one first, such as one that has had its time.`);
}

/**
 * The operator's IDs are shared by all contexts, so a program that sets `morning` for each tenant would keep only the last
 * tenant's schedule. A schedule that a tenant has set, or that is damaged, cannot block the operator.
 */
function checkSameTenant({ id, definition, progress }: Schedule, conversation: string | undefined, context: Context) {
  if (Object.keys(definition.scope ?? {}).length > 0 || progress.held === 'store_damaged') return;
  if (conversation !== undefined && conversation === definition.conversation) return;
  const shared = Object.entries(context).filter(([name]) => Object.hasOwn(definition.context, name));
  const name = unmatchedField(Object.fromEntries(shared), definition.context);
  if (name === undefined) return;
  const problem = `The schedule ${JSON.stringify(id)} exists, and its context differs in the field ${JSON.stringify(name)}`;
  throw new MeanwhileError('invalid_argument', `${problem}. Use another ID, or remove that schedule first.`);
}

export function requireRoot({ id, parent }: Pick<Description, 'id' | 'parent'>): void {
  if (parent === undefined) return;
  const problem = `The conversation ${JSON.stringify(id)} is a sub-agent's, so nobody would read its answers.`;
  throw new MeanwhileError('invalid_argument', `${problem} Only a root conversation can have a schedule.`);
}

/**
 * A replacement keeps the record of the old schedule, a firing that is due, and a hold after a restore. It keeps nothing that
 * another tenant has left under the ID, or that tenant could make it fire at once, or block it with open work of its own.
 */
function progressAfter(
  old: Schedule | undefined,
  { cron, at, timeZone, context }: ScheduleDefinition,
  first: number,
  now: number,
): ScheduleProgress {
  if (!old || unmatchedField(old.definition.scope ?? {}, context) !== undefined) return { next: first };
  const { definition, progress } = old;
  const isSpent = at !== undefined && at === progress.last?.dueAt;
  if (progress.held === 'store_damaged') return { ...progress, held: undefined, next: isSpent ? undefined : first };
  const hasSameTimes = definition.cron === cron && definition.at === at && (!cron || definition.timeZone === timeZone);
  return hasSameTimes || (at === undefined && isDue(old, now))
    ? progress
    : { ...progress, next: isSpent ? undefined : first };
}

function infoOf({ id, definition, progress: { next, last, held } }: Omit<Schedule, 'revision'>): ScheduleInfo {
  const fields = Object.entries({ id, ...definition, scope: undefined, next, last, held });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined)) as unknown as ScheduleInfo;
}
