/** Gives the offset of a time zone at a moment, as `getTimezoneOffset` counts it. The zone is looked up on first use. */
export function offsetsOf(timeZone: string): (seconds: number) => number {
  let format: Intl.DateTimeFormat | undefined;
  return (seconds) => {
    format ??= new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
    const date = new Date(Math.min(Math.max(seconds * 1000, -8.64e15), 8.64e15));
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(date)) ?? [];
    return (sign === '+' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
  };
}
