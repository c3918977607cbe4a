import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { EXPECTED_TIME_ZONE, isTimeZone } from '../../base/time-zone.js';
import { cronInWords, EXPECTED_DATE_TIME, firstDueTime, isDateTime } from '../../domain/cron.js';
import { nextText, timingText } from '../../interface/schedule-text.js';
import type { ScheduleInfo } from '../../interface/schedules.js';
import type { ScheduleLookup } from '../own-schedules.js';
import { type Tool, type ToolContext, tool } from '../tool.js';

const ID_DIGITS = 12;

// Whatever can be refused is refused here or in `approval`, so that nobody is asked to approve it first.
const Input = z
  .strictObject({
    action: z.enum(['add', 'list', 'remove']),
    message: z.string().optional().describe('To add: what you are to do then.'),
    cron: z.string().optional().describe('To repeat. Five fields.'),
    at: z.string().refine(isDateTime, EXPECTED_DATE_TIME).optional().describe('For once. ISO 8601.'),
    timeZone: z.string().refine(isTimeZone, EXPECTED_TIME_ZONE).optional().describe("IANA. Default: the user's."),
    id: z.string().optional().describe('To remove.'),
  })
  .superRefine(async ({ action, message, cron, at, id }, context) => {
    const refuse = (problem: string) => context.addIssue({ code: 'custom', message: problem });
    if (action === 'remove' && !id) refuse('give the id to remove');
    if (action !== 'add') return;
    if (id !== undefined) refuse('a new schedule is given its id; to change one, remove it and add another');
    if (!message?.trim()) refuse('give a message');
    if ((cron === undefined) === (at === undefined)) refuse('give either cron or at');
    if (cron !== undefined) await firstDueTime(cron, 'UTC', 0).catch((error) => refuse(messageOf(error)));
  });

/**
 * Makes the tool `schedule`, with which the model adds, lists and removes schedules that wake its own conversation.
 * Adding a schedule needs approval, and the model reaches only the schedules that it has made.
 *
 * The schedules fire in a runtime that has called `resumeAll`. They use the conversation's time zone, unless the model
 * names another zone. A firing does not reset the limit `unattendedRequests`. The tool cannot run on a worker.
 */
export function scheduler(): Tool {
  return tool({
    name: 'schedule',
    description: 'Be woken in this conversation regularly, or once at a later time.',
    input: Input,
    rerun: true,
    async approval({ action, ...timing }, { ownSchedules }: Pick<ToolContext, 'context'> & ScheduleLookup) {
      if (action === 'add') await ownSchedules?.().check(timing);
      return action === 'add';
    },
    preview: async ({ cron }) => (cron === undefined ? undefined : { text: await cronInWords(cron) }),
    async run({ action, id = '', message = '', ...timing }, context: ToolContext & ScheduleLookup) {
      const own = context.ownSchedules?.();
      if (!own)
        throw new MeanwhileError('invalid_tool', 'The scheduler can run only in a runtime, and not on a worker.');
      if (action === 'remove') return (await own.remove(id)) ? 'Removed.' : 'You have no such schedule, or no longer.';
      if (action === 'list') {
        const active = (await own.list()).filter(({ next }) => next !== undefined);
        const lines = active.map((each) => `${summaryOf(each)} Message: ${JSON.stringify(each.message)}`);
        return lines.join('\n') || 'You have no schedules.';
      }
      // A run after a crash has the same key, so it finds the schedule that the first run has made.
      const newId = `s-${context.idempotencyKey.slice(0, ID_DIGITS)}`;
      return `Added ${summaryOf(await own.add(newId, { ...timing, message }))}`;
    },
  });
}

function summaryOf(schedule: ScheduleInfo): string {
  return `${schedule.id}: ${timingText(schedule)}. Next: ${nextText(schedule)}.`;
}
