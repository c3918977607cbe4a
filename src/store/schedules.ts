// The contract for schedules, and the rows that both stores keep of them.
import { randomUUID } from 'node:crypto';
import type { Context } from '../base/context.js';
import type { ActivityRecord } from '../domain/activity.js';
import type { Settings } from '../domain/control.js';
import type { Timing } from '../domain/cron.js';
import type { Firing, ScheduleInfo } from '../interface/schedules.js';
import { checksumOfText, seal, seedOfNumbers, unseal } from './checksum.js';
import type { Identity, NewConversation } from './new-conversation.js';
import type { CommandToPost } from './posted.js';

/** What `schedule` was given. */
export interface ScheduleDefinition
  extends Timing,
    Pick<ScheduleInfo, 'message' | 'conversation' | 'agent' | 'context' | 'title' | 'overlap' | 'byModel'> {
  /** The context of the scope that set it, if one did. */
  readonly scope?: Context;
}

/** How far a schedule has come. Every due time before `next` has been recorded. */
export interface ScheduleProgress extends Pick<ScheduleInfo, 'next' | 'held'> {
  readonly last?: Firing;
  /** The conversation of the last firing that was not skipped. */
  readonly firedInto?: string;
}

export interface Schedule {
  readonly id: string;
  /** Every write replaces it with a random one. A write names the revision that it was decided on, and fails on any other. */
  readonly revision: string;
  /** With a `conversation`, its `context` is the one which that conversation has now. */
  readonly definition: ScheduleDefinition;
  readonly progress: ScheduleProgress;
}

export interface ScheduleToPut extends Omit<Schedule, 'revision'> {
  /** The revision that it replaces. Without one, the ID must be free. */
  readonly replaces?: string;
  /** The conversation that `definition` names. The schedule is deleted with it. */
  readonly target?: Identity;
}

/** One transaction that moves a schedule on. */
export interface ScheduleStep {
  readonly progress: ScheduleProgress;
  /** A firing's message. With `create`, the conversation is made first, and its ID must be free. */
  readonly send?: { readonly to: Identity; readonly create?: NewConversation; readonly command: CommandToPost };
  readonly activity?: readonly ActivityRecord[];
}

export interface SchedulePage {
  readonly after?: string;
  readonly limit: number;
  readonly context?: Context;
  readonly conversation?: string;
}

export interface DueSchedule {
  readonly id: string;
  readonly agent: string;
  readonly next: number;
}

/**
 * Each write is one transaction, and writes nothing if the schedule has changed since it was read. A schedule that fails its
 * checksum is read as one that is held as `store_damaged`.
 */
export interface ScheduleStore {
  get(id: string): Promise<Schedule | undefined>;
  /** In the order of their IDs. */
  list(page: SchedulePage): Promise<Schedule[]>;
  /** Returns false if the schedule has changed, or if its `target` is gone. */
  put(schedule: ScheduleToPut): Promise<boolean>;
  remove(schedule: Pick<Schedule, 'id' | 'revision'>): Promise<boolean>;
  /** `changed` also means that another node is at it just now. `taken` means that the ID in `send` is not free. */
  advance(schedule: Pick<Schedule, 'id' | 'revision'>, step: ScheduleStep): Promise<'stored' | 'changed' | 'taken'>;
  /** For each agent, the schedule that is due first. Its cost grows with the agents, and not with the schedules. */
  earliest(): Promise<DueSchedule[]>;
  /** The IDs of the agent's earliest schedules that are due by `time`. They are shuffled, so that nodes share them out. */
  due(agent: string, time: number, limit: number): Promise<string[]>;
}

export interface ScheduleRow {
  readonly id: string;
  readonly revision: string;
  readonly agent: string;
  readonly definition: string;
  readonly progress: string;
  readonly due_at: number | null;
  readonly held: NonNullable<ScheduleProgress['held']> | null;
  /** The row of settings of its conversation, if it has one. */
  readonly settings: string | null;
}

/** A schedule with a conversation keeps no context of its own, so it goes along when that moves to another tenant. */
export function ownContextOf({ conversation, context }: ScheduleDefinition): Context {
  return conversation === undefined ? context : {};
}

export function definitionColumns(id: string, definition: ScheduleDefinition) {
  const { agent, ...rest } = definition;
  const json = JSON.stringify({ ...rest, context: ownContextOf(definition) });
  return { id, agent, definition: seal(json, seedOfDefinition(id, agent)) };
}

export function progressColumns({ next, held, ...rest }: ScheduleProgress) {
  const progress = seal(JSON.stringify(rest), seedOfNumbers(next ?? 0));
  return { revision: randomUUID(), progress, due_at: next ?? null, held: held ?? null };
}

export function scheduleOf(row: ScheduleRow): Schedule {
  const { id, revision, agent } = row;
  const given = read<Omit<ScheduleDefinition, 'agent'>>(row.definition, seedOfDefinition(id, agent));
  const progress = read<ScheduleProgress>(row.progress, seedOfNumbers(row.due_at ?? 0));
  const held = given && progress ? row.held : 'store_damaged';
  const context = (row.settings === null ? given : read<Settings>(row.settings))?.context ?? {};
  return {
    id,
    revision,
    definition: { ...(given ?? { timeZone: 'UTC', message: '', overlap: false }), agent, context },
    progress: { ...progress, ...(row.due_at !== null && { next: row.due_at }), ...(held && { held }) },
  };
}

function seedOfDefinition(id: string, agent: string): number {
  return checksumOfText(`${id}\n${agent}`);
}

function read<T>(stored: string, seed?: number): T | undefined {
  const json = unseal(stored, seed);
  return json === undefined ? undefined : (JSON.parse(json) as T);
}
