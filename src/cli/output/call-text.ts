import { isJsonObject } from '../../base/json-text.js';
import { revealHidden } from '../../view/index.js';
import { oneLine } from './terminal.js';

/** The number by which the user names a call. */
export function callNumber(callId: string): string {
  return callId.slice(callId.indexOf('/') + 1);
}

export function callLabel(name: string, callId: string): string {
  return `${oneLine(name, 128)} #${callNumber(callId)}`;
}

/** A call's arguments in full, a field to a line, with every character visible. Text of several lines is indented. */
export function wholeArguments(json: string): string {
  const lines = fieldsOf(json)?.map(([key, value]) => {
    const name = /^[\w-]+$/.test(key) ? key : JSON.stringify(key);
    if (typeof value !== 'string' || !value.trim()) return `${name}: ${JSON.stringify(value)}`;
    return value.includes('\n') ? `${name}:\n${value}`.replaceAll('\n', '\n    ') : `${name}: ${value}`;
  });
  return revealHidden(lines?.join('\n') || json);
}

/** A call's arguments at a glance. The first one tends to say what the call is about, and needs no name. */
export function briefArguments(json: string): string {
  const words = fieldsOf(json)?.map(([key, value], index) =>
    index === 0 && typeof value === 'string' ? value : `${key}=${JSON.stringify(value)}`,
  );
  return oneLine(words?.join(' ') ?? json, 300);
}

function fieldsOf(json: string): [string, unknown][] | undefined {
  try {
    const value: unknown = JSON.parse(json);
    // `JSON.stringify` throws on very deep nesting, and it is better to find that here than in a caller.
    return isJsonObject(value) && JSON.stringify(value) ? Object.entries(value) : undefined;
  } catch {
    return undefined;
  }
}
