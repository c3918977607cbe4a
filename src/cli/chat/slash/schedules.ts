import type { ScheduleInfo } from '../../../client/index.js';
import { lastText, nextText, timingText } from '../../../interface/schedule-text.js';
import { usageError } from '../../output/report.js';
import { oneLine } from '../../output/terminal.js';
import type { CommandContext } from './context.js';

const USAGE =
  '/schedules lists the schedules, /schedules remove ID removes one, and /schedules release ID ends its hold.';

export async function schedules({ link, chat, log }: CommandContext, text: string): Promise<void> {
  const { runtime } = link;
  const own = () => runtime.schedules({ conversation: chat.id });
  const [, action, typed] = /^(remove|release)(?:\s+(.+))?$/s.exec(text) ?? [];
  if (text && !action) throw usageError(USAGE);
  if (action) {
    const { id } = scheduleNamed(await own(), typed);
    if (action === 'remove') await runtime.unschedule(id);
    else if (!(await runtime.releaseSchedule(id))) throw usageError('That schedule is not held.');
    return log.note(`${action === 'remove' ? 'Removed' : 'Released'} ${oneLine(id)}.`);
  }
  const listed = (await own()).map(linesOf);
  const none = 'This conversation has no schedules. To add one, ask the model, or use `meanwhile schedule`.';
  log.note(listed.length > 0 ? `Schedules (/schedules remove ID removes one):${listed.join('')}` : none);
}

/** The start of an ID is enough, and so is nothing if there is only one schedule. */
function scheduleNamed(all: readonly ScheduleInfo[], typed = ''): ScheduleInfo {
  const matches = all.filter(({ id }) => id.startsWith(typed));
  const found = matches.length === 1 ? matches[0] : matches.find(({ id }) => id === typed);
  if (found) return found;
  throw usageError(
    matches.length > 1 ? 'Give more of its ID. /schedules lists them.' : 'This conversation has no such schedule.',
  );
}

function linesOf(schedule: ScheduleInfo): string {
  const times = `next: ${nextText(schedule)} · last: ${lastText(schedule)}`;
  return `\n  ${oneLine(schedule.id)} · ${oneLine(timingText(schedule))} · ${times}\n    ${oneLine(schedule.message)}`;
}
