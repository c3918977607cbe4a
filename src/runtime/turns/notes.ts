import { type ChatBox, SYSTEM_MESSAGE, TOOL_RESULT, USER_MESSAGE } from '../../boxes/box.js';
import { CHECKPOINT_V1 } from '../../boxes/checkpoint.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { Control } from '../../store/control.js';
import type { Journal } from '../journal/journal.js';

// Notes tell the model what a box's contents do not. They are made from stored times, so a replay reads the same.
// Each opens like a box header, so the escaping of headers also stops any text from passing for a note.

type Source = Pick<Journal, 'control' | 'timeOf'>;

export function hasNote({ type, hiddenType }: ChatBox): boolean {
  return type === USER_MESSAGE || type === TOOL_RESULT || (type === SYSTEM_MESSAGE && hiddenType !== CHECKPOINT_V1);
}

/** The line that follows a box, with its line break; or nothing. */
export function noteOn(box: ChatBox, source: Source): string {
  const timeOf = (id: number) => (id > (source.control.imported ?? 0) ? source.timeOf(id)?.from : undefined);
  const at = timeOf(box.id);
  if (at === undefined || !hasNote(box)) return '';
  if (box.type !== TOOL_RESULT) return `\n[Box ${box.id} was sent ${localTime(at, offsetAt(source.control, at))}]`;
  const result = readToolBox(box);
  const calledAt = result?.kind === 'result' ? timeOf(result.callBoxId) : undefined;
  return calledAt === undefined ? '' : `\n[Box ${box.id} came ${duration(at - calledAt)} after its call]`;
}

export function approvalNote(callBoxId: number): string {
  return `[Box ${callBoxId} awaits the user's approval]\n`;
}

/** Records the host's time zone, so that another host shows the same times. */
export function noteUtcOffset(control: Control, now: number): void {
  const minutes = 0 - new Date(now).getTimezoneOffset();
  if (minutes !== offsetAt(control, now)) control.utcOffsets = [...(control.utcOffsets ?? []), [now, minutes]];
}

export function duration(ms: number): string {
  const seconds = Math.round(Math.max(0, ms) / 100) / 10;
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function offsetAt({ utcOffsets }: Control, at: number): number {
  return utcOffsets?.findLast(([since]) => since <= at)?.[1] ?? 0;
}

function localTime(at: number, offset: number): string {
  const iso = (ms: number) => new Date(ms).toISOString();
  return `${iso(at + offset * 60_000).slice(0, 19)}${offset < 0 ? '-' : '+'}${iso(Math.abs(offset) * 60_000).slice(11, 16)}`;
}
