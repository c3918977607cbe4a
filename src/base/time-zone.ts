/** What a refusal says of a value that fails `isTimeZone`. */
export const EXPECTED_TIME_ZONE = 'expected the name of a time zone, such as Europe/Berlin or UTC';

/** Making a format is slow. The keys are in lower case, so there is at most one for each zone that exists. */
const formats = new Map<string, Intl.DateTimeFormat>();

function formatFor(timeZone: string): Intl.DateTimeFormat {
  const key = timeZone.toLowerCase();
  const format = formats.get(key) ?? new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  formats.set(key, format);
  return format;
}

/** Whether it is a name of the IANA database. An offset such as `+01:00` is none, although some releases of Node take it. */
export function isTimeZone(name: unknown): name is string {
  if (typeof name !== 'string' || !/^[a-z][\w+/-]{0,63}$/i.test(name)) return false;
  try {
    formatFor(name);
    return true;
  } catch {
    return false;
  }
}

/** How many minutes a zone's clocks are ahead of UTC at a moment. */
export function utcOffsetIn(timeZone: string, at: number): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(formatFor(timeZone).format(at)) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/** The time zone of this machine or browser. It is UTC if that has no name. */
export function localTimeZone(): string {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  return isTimeZone(timeZone) ? timeZone : 'UTC';
}
