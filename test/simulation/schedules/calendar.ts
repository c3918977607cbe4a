// When the simulated schedules are due. It walks the minutes around a clock change that is written out here, and so shares
// nothing with the runtime, its cron library or the table of time zones.

export const MINUTE = 60_000;

export interface ClockChange {
  readonly timeZone: string;
  readonly at: number;
  /** Minutes ahead of UTC. */
  readonly before: number;
  readonly after: number;
}

export const CLOCK_CHANGES: readonly [ClockChange, ...ClockChange[]] = [
  { timeZone: 'Europe/Berlin', at: Date.UTC(2031, 2, 30, 1), before: 60, after: 120 },
  { timeZone: 'Europe/Berlin', at: Date.UTC(2031, 9, 26, 1), before: 120, after: 60 },
  { timeZone: 'America/New_York', at: Date.UTC(2031, 2, 9, 7), before: -300, after: -240 },
  { timeZone: 'America/New_York', at: Date.UTC(2031, 10, 2, 6), before: -240, after: -300 },
];

/** An expression, and what it means. Without `hours`, it runs in every hour. */
export interface Pattern {
  readonly cron: string;
  readonly minutes: readonly number[];
  readonly hours?: readonly number[];
}

export const PATTERNS: readonly [Pattern, ...Pattern[]] = [
  { cron: '30 2 * * *', minutes: [30], hours: [2] },
  { cron: '30 1 * * *', minutes: [30], hours: [1] },
  { cron: '15,45 0-4 * * *', minutes: [15, 45], hours: [0, 1, 2, 3, 4] },
  { cron: '0 */20 1,2 * * *', minutes: [0, 20, 40], hours: [1, 2] },
  { cron: '0 0-23/2 * * *', minutes: [0], hours: Array.from({ length: 12 }, (_, half) => 2 * half) },
  { cron: '*/30 * * * *', minutes: [0, 30] },
];

export function firstDueAfter(pattern: Pattern, change: ClockChange, moment: number): number {
  let time = (Math.floor(moment / MINUTE) + 1) * MINUTE;
  while (!isDue(pattern, change, time)) time += MINUTE;
  return time;
}

function isDue({ minutes, hours }: Pattern, { at, before, after }: ClockChange, time: number): boolean {
  const shows = (local: number) =>
    minutes.includes(local % 60) && (hours?.includes(Math.floor(local / 60) % 24) ?? true);
  const local = time / MINUTE + (time < at ? before : after);
  if (!hours) return shows(local);
  const isRepeated = time >= at && time < at + (before - after) * MINUTE;
  const leftOut = time === at ? Array.from({ length: Math.max(0, after - before) }, (_, back) => local - 1 - back) : [];
  return !isRepeated && [local, ...leftOut].some(shows);
}
