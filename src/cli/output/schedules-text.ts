import { nextText } from '../../interface/schedule-text.js';
import type { ScheduleInfo } from '../../interface/schedules.js';
import { oneLine } from './terminal.js';

/** Tells a user who is leaving a conversation that these of its schedules will wake it, and whether a host stays for them. */
export function schedulesText(schedules: readonly ScheduleInfo[], { hostStays = false } = {}): string {
  const where = hostStays ? ', so a process stays' : '';
  const lines = schedules.map((each) => `${oneLine(each.id)}, next ${nextText(each)}: ${oneLine(each.message, 50)}`);
  return [`Still scheduled${where} (\`meanwhile unschedule ID\` removes one):`, ...lines].join('\n  ');
}
