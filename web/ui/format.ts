const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const grouped = new Intl.NumberFormat('en');
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const dayOnly = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export function count(amount: number): string {
  return compact.format(amount);
}

/** A number in full, such as `10,000`, and its noun if it has one. */
export function numberOf(amount: number, noun?: string): string {
  return grouped.format(amount) + (noun === undefined ? '' : ` ${noun}${amount === 1 ? '' : 's'}`);
}

export function duration(ms: number): string {
  const tenths = Math.round(Math.max(0, ms) / 100);
  if (tenths < 100) return `${(tenths / 10).toFixed(1)}s`;
  const seconds = Math.round(tenths / 10);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** The time for today, and the day for anything earlier. */
export function when(at: number): string {
  return (new Date(at).toDateString() === new Date().toDateString() ? timeOnly : dayOnly).format(at);
}

export function exactly(at: number): string {
  return dateAndTime.format(at);
}

/** The start of a context, which tells an operator whose conversation or schedule it is. */
export function contextText(context: object): string {
  const fields = Object.entries(context).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return fields.join(', ').slice(0, 200);
}
