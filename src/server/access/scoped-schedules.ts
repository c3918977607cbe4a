import type { Runtime } from '../../index.js';
import type { SchedulesApi } from '../../interface/schedules.js';
import type { Permissions } from './scope.js';

/** The schedules as a scope may use them. Any scope may list its own, and a change needs the right `schedule`. */
export function scopedSchedules(runtime: Runtime, permissions: Permissions): SchedulesApi {
  const own = runtime.schedulesUnder({
    scope: permissions.context,
    sees: ({ context }) => permissions.holds(context),
    reaches: (target) => !target || permissions.holds(target.control.settings.context),
    checkAgent: (name) => permissions.checkAgent(name),
    checkNewContext: (given) => permissions.checkNewContext(given),
  });
  return {
    async schedules({ context = {}, ...options } = {}) {
      if (permissions.conflictWith(context) !== undefined) return [];
      return own.schedules({ ...options, context: permissions.within(context) });
    },

    async schedule(id, options) {
      permissions.check('schedule');
      return own.schedule(id, options);
    },

    async unschedule(id) {
      permissions.check('schedule');
      return own.unschedule(id);
    },

    async releaseSchedule(id) {
      permissions.check('schedule');
      return own.releaseSchedule(id);
    },
  };
}
