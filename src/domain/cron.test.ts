import { expect, test } from 'vitest';
import { dueTimesOf, firstDueTime, momentOf } from './cron.js';

/** The due times between two moments, in UTC. */
async function timesOf(cron, timeZone, from, to) {
  const dueAfter = await dueTimesOf({ cron, timeZone });
  const times = [];
  for (let at = dueAfter(Date.parse(from)); at < Date.parse(to); at = dueAfter(at))
    times.push(new Date(at).toISOString().slice(11, 16));
  return times.join(' ');
}

// In Berlin, 01:00 UTC is the moment of both changes: 02:00 becomes 03:00 in March, and 03:00 becomes 02:00 in October.
test.each([
  ['30 2 * * *', '01:00', '00:30'],
  ['30 2,3 * * *', '01:00 01:30', '00:30 02:30'],
  ['0 */2 * * *', '01:00 02:00', '00:00'],
  ['*/20 2 * * *', '01:00', '00:00 00:20 00:40'],
  ['0 0 2-3 * * 0', '01:00', '00:00 02:00'],
  ['30 * * * *', '23:30 00:30 01:30 02:30', '23:30 00:30 01:30 02:30'],
])('%s fires once for a local time that the clocks skip or repeat', async (cron, spring, autumn) => {
  expect(await timesOf(cron, 'Europe/Berlin', '2031-03-29T23:10Z', '2031-03-30T02:40Z')).toBe(spring);
  expect(await timesOf(cron, 'Europe/Berlin', '2031-10-25T23:10Z', '2031-10-26T02:40Z')).toBe(autumn);
});

test('a time that has fired in the first of two equal hours is not due in the second', async () => {
  expect(await timesOf('30 2 * * *', 'Europe/Berlin', '2031-10-26T01:10Z', '2031-10-26T12:00Z')).toBe('');
});

test('a change of half an hour, and one at midnight, follow the same rule', async () => {
  expect(await timesOf('15 2 * * *', 'Australia/Lord_Howe', '2031-10-04T12:00Z', '2031-10-04T20:00Z')).toBe('15:30');
  expect(await timesOf('0 0 * * *', 'America/Havana', '2031-03-09T00:00Z', '2031-03-09T12:00Z')).toBe('05:00');
});

test.each([
  ['', 'expected five fields'],
  ['@daily', 'expected five fields'],
  ['0 0 7 * * * 2031', 'expected five fields'],
  ['61 * * * *', 'minute: 61'],
  ['0 7:30 * * *', 'illegal characters'],
  ['*/0 * * * *', 'illegal stepping'],
  ['0 0 30 2 *', 'it never fires'],
  [`${'1,'.repeat(600)}1 * * * *`, 'over 1000 characters'],
])('a bad expression is refused with its cause (%#)', async (cron, cause) => {
  const refusal = { code: 'invalid_argument', message: expect.stringContaining(cause) };
  await expect(firstDueTime(cron, 'UTC', 0)).rejects.toMatchObject(refusal);
});

test('a date and time is read in the zone, unless it has an offset', async () => {
  expect(await momentOf('2031-05-04T09:30', 'Asia/Tokyo')).toBe(Date.parse('2031-05-04T00:30Z'));
  expect(await momentOf('2031-05-04T09:30:00-02:00', 'Asia/Tokyo')).toBe(Date.parse('2031-05-04T11:30Z'));
});
