import { utcOffsetIn } from '../../base/time-zone.js';

const DAY_MS = 24 * 3_600_000;

/** The first moment of a day such as `2031-05-01`, also where the clocks skip or repeat midnight. */
export function startOfDay(day: string, timeZone: string): number {
  const midnight = Date.parse(day);
  const offsetMs = (at: number) => utcOffsetIn(timeZone, at) * 60_000;
  // It is midnight by the offset of the day before, or by that of the day after.
  const candidates = [-DAY_MS, DAY_MS].map((shift) => midnight - offsetMs(midnight + shift));
  const inDay = candidates.filter((at) => at + offsetMs(at) >= midnight);
  return inDay.length > 0 ? Math.min(...inDay) : Math.max(...candidates);
}
