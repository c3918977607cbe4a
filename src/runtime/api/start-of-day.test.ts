import { expect, test } from 'vitest';
import { startOfDay } from './start-of-day.js';

test.each([
  ['2031-03-30', 'Europe/Berlin', '2031-03-30T00:00+01:00'],
  ['2031-03-31', 'Europe/Berlin', '2031-03-31T00:00+02:00'],
  ['2031-01-01', 'Pacific/Kiritimati', '2031-01-01T00:00+14:00'],
  // Midnight is skipped, then repeated, and then the hour before it is repeated.
  ['2023-10-01', 'America/Asuncion', '2023-10-01T01:00-03:00'],
  ['2020-11-01', 'America/Havana', '2020-11-01T00:00-04:00'],
  ['2018-02-18', 'America/Sao_Paulo', '2018-02-18T00:00-03:00'],
])('%s starts in %s at %s', (day, timeZone, start) => {
  expect(startOfDay(day, timeZone)).toBe(Date.parse(start));
});
