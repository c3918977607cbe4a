import type { Schedule, ScheduleStep, ScheduleStore } from '../base/seam.js';
import type { Requests } from './requests.js';
import { type Stage, unused } from './stage.js';

/** For a run that makes no schedules. It draws no random number, so it changes no seed. */
export const NO_SCHEDULES: ScheduleStore = {
  get: unused,
  put: unused,
  remove: unused,
  advance: unused,
  due: unused,
  list: async () => [],
  earliest: async () => [],
};

/** What the schedules need of the run that they are part of. */
export interface ScheduleStage extends Stage {
  readonly schedules: Map<string, Schedule>;
  /** Stores a firing's message, and its conversation if that is new. */
  deliver(send: NonNullable<ScheduleStep['send']>): void;
  wasPut(schedule: Schedule): void;
  wasAdvanced(before: Schedule, step: ScheduleStep): void;
}

/** The `ScheduleStore` contract over rows that outlive the host. */
export function memorySchedules(world: ScheduleStage, requests: Requests): ScheduleStore {
  const { schedules, rows } = world;
  const byTime = () =>
    [...schedules.values()]
      .flatMap(({ id, definition: { agent }, progress: { next } }) => (next === undefined ? [] : { id, agent, next }))
      .sort((one, other) => one.next - other.next);
  return {
    get: (id) => requests.read(() => schedules.get(id)),
    list: unused,
    remove: unused,
    earliest: () => requests.read(() => byTime().slice(0, 1)),
    due: (_agent, time) => requests.read(() => byTime().flatMap(({ id, next }) => (next <= time ? id : []))),
    put: ({ id, definition, progress, replaces, target }) =>
      requests.write('schedule', id, () => {
        if (schedules.get(id)?.revision !== replaces) return false;
        if (target && rows.get(target.id)?.incarnation !== target.incarnation) return false;
        const schedule = { id, definition, progress, revision: world.unique('revision') };
        schedules.set(id, schedule);
        world.wasPut(schedule);
        return true;
      }),
    advance: ({ id, revision }, step) =>
      requests.write('fire', id, () => {
        const before = schedules.get(id);
        if (before?.revision !== revision) return 'changed';
        if (step.send?.create && rows.has(step.send.to.id)) return 'taken';
        world.wasAdvanced(before, step);
        if (step.send) world.deliver(step.send);
        schedules.set(id, { ...before, progress: step.progress, revision: world.unique('revision') });
        return 'stored';
      }),
  };
}
