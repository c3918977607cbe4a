import { MeanwhileError } from '../../base/errors.js';
import { localTimeZone } from '../../base/time-zone.js';
import type { Settings } from '../../domain/control.js';
import { momentOf } from '../../domain/cron.js';
import { timeText } from '../../interface/schedule-text.js';
import type { Description } from '../../store/store.js';
import type { OwnSchedules } from '../../tools/own-schedules.js';
import type { Environment } from '../environment.js';
import { NO_RULES, requireRoot, Schedules } from './schedules.js';

/** The model knows the time only from its last message, so it can be this far behind. */
const SLACK_MS = 60_000;

/** The schedules as one call, made at `calledAt`, may use them. */
export function ownSchedulesOf(
  env: Environment,
  { id: conversation, incarnation, parent }: Pick<Description, 'id' | 'incarnation' | 'parent'>,
  settings: Settings,
  calledAt: number,
): OwnSchedules {
  const schedules = new Schedules(env, {
    ...NO_RULES,
    sees: (schedule) => schedule.byModel === true && schedule.conversation === conversation,
    // A run can outlast its conversation, and must neither create it again nor reach a later one with its ID.
    reaches: (target) => target?.incarnation === incarnation,
    byModel: true,
  });
  const ownZone = settings.timeZone ?? localTimeZone();
  const check: OwnSchedules['check'] = async ({ at, timeZone = ownZone }) => {
    requireRoot({ id: conversation, parent });
    if (at === undefined || (await momentOf(at, timeZone)) >= calledAt - SLACK_MS) return;
    const now = `${timeText(env.clock.now(), timeZone)} in ${timeZone}`;
    throw new MeanwhileError('invalid_argument', `That time has passed. It is now ${now}.`);
  };
  return {
    check,
    async add(id, { timeZone = ownZone, ...options }) {
      await check({ ...options, timeZone });
      return schedules.schedule(id, { ...options, timeZone, conversation });
    },
    list: async () => (await schedules.schedules({ conversation })).filter(({ byModel }) => byModel),
    remove: (id) => schedules.unschedule(id),
  };
}
