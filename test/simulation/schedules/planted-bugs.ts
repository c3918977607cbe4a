import type { Rule } from '../base/rules.js';
import type { ScheduleStore, Store } from '../base/seam.js';

export interface ScheduleBug {
  /** The rule that must catch it. */
  readonly rule: Rule;
  /** What it changes of the store, so that from the outside the runtime has this bug. */
  plant(store: Store): Partial<ScheduleStore>;
}

export const SCHEDULE_BUGS: Readonly<Record<string, ScheduleBug>> = {
  'two-nodes-fire': {
    rule: 'due times',
    plant: ({ schedules }) => ({
      advance: async (schedule, step) => schedules.advance((await schedules.get(schedule.id)) ?? schedule, step),
    }),
  },
  'clock-change-ignored': {
    rule: 'due times',
    plant: ({ schedules }) => ({
      async get(id) {
        const schedule = await schedules.get(id);
        if (!schedule) return undefined;
        // The offset that the zone had a day before, which is right until its clocks change.
        const { timeZone } = schedule.definition;
        const day = (schedule.progress.next ?? 0) - 86_400_000;
        const [, sign, hours] =
          /GMT([+-])(\d+)/.exec(new Date(day).toLocaleString('en', { timeZone, timeZoneName: 'shortOffset' })) ?? [];
        const fixed = `Etc/GMT${sign === '+' ? '-' : '+'}${hours}`;
        return { ...schedule, definition: { ...schedule.definition, timeZone: fixed } };
      },
    }),
  },
  'message-follows-its-record': {
    rule: 'one firing',
    plant: (store) => ({
      async advance(schedule, { send, ...step }) {
        const outcome = await store.schedules.advance(schedule, step);
        if (outcome !== 'stored' || !send) return outcome;
        if (send.create) await store.create(send.to.id, send.create);
        await store.post(send.to, send.command);
        return outcome;
      },
    }),
  },
  'firing-is-a-plain-message': {
    rule: 'stall',
    plant: ({ schedules }) => ({
      advance(schedule, { send, ...step }) {
        if (!send || send.create) return schedules.advance(schedule, { ...step, send });
        const command = JSON.stringify({ ...JSON.parse(send.command.command), firing: undefined });
        return schedules.advance(schedule, { ...step, send: { ...send, command: { ...send.command, command } } });
      },
    }),
  },
  'last-firing-forgotten': {
    rule: 'overlap',
    plant: ({ schedules }) => ({
      advance: (schedule, step) => {
        const firedInto = step.send ? step.progress.firedInto : undefined;
        return schedules.advance(schedule, { ...step, progress: { ...step.progress, firedInto } });
      },
    }),
  },
};
