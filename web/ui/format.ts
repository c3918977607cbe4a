import { revealHidden } from '../../src/view/index.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const dayOnly = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export function count(amount: number): string {
  return compact.format(amount);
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

/** A tool's output without a terminal's colour codes. The raw boxes keep them. */
export function uncoloured(text: string): string {
  return text.replace(/[^\P{Cc}\s]\[[\d;]*m/gu, '');
}

/** A call's arguments as names and values, with strings unquoted. What is not a JSON object stays as it is. */
export function fieldsOf(json: string): [name: string, value: string][] {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    return [['', revealHidden(json)]];
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return [['', revealHidden(json)]];
  return Object.entries(value).map(([name, field]) => [
    revealHidden(name),
    revealHidden(typeof field === 'string' ? field : JSON.stringify(field)),
  ]);
}

/** The start of a call's arguments, to tell it from other calls of the same tool. */
export function gist(json: string): string {
  const values = fieldsOf(json).map(([, value]) => value.slice(0, 120));
  return values.join(' · ').slice(0, 120);
}
