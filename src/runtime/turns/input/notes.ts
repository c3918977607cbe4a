import { duration } from '../../../base/duration.js';
import { type ChatBox, SYSTEM_MESSAGE, TOOL_RESULT, USER_MESSAGE, wasStopped } from '../../../boxes/box.js';
import { readToolBox } from '../../../boxes/tool-boxes.js';
import { utcOffsetAt } from '../../../domain/control.js';
import type { Journal } from '../../journal/journal.js';
import { pictureBytes, REQUEST_PICTURE_BYTES } from './pictures.js';

// Notes tell the model what a box's contents do not. They are made from stored times, so a replay reads the same.
// Each opens like a box header, so the escaping of headers also stops any text from passing for a note.

type Source = Pick<Journal, 'control' | 'timeOf'>;

export function hasNote({ type }: ChatBox): boolean {
  return type === USER_MESSAGE || type === TOOL_RESULT || type === SYSTEM_MESSAGE;
}

/** The line that follows a box, with its line break; or nothing. */
export function noteOn(box: ChatBox, source: Source): string {
  const timeOf = (id: number) => (id > (source.control.imported ?? 0) ? source.timeOf(id)?.from : undefined);
  const at = timeOf(box.id);
  if (at === undefined || !hasNote(box)) return '';
  if (box.type !== TOOL_RESULT) return `\n[Box ${box.id} was sent ${localTime(at, utcOffsetAt(source.control, at))}]`;
  const result = readToolBox(box);
  const calledAt = result?.kind === 'result' ? timeOf(result.callBoxId) : undefined;
  return calledAt === undefined ? '' : `\n[Box ${box.id} came ${duration(at - calledAt)} after its call]`;
}

/** The line that takes the place of a picture for which the request has no room. */
export function pictureNote(box: ChatBox): string {
  return pictureBytes(box) > REQUEST_PICTURE_BYTES
    ? `\n[Box ${box.id} holds a picture that is too large to show]`
    : `\n[Box ${box.id} holds a picture that is left out for size. To see it, call read_history with {"box":${box.id}}]`;
}

export function approvalNote(callBoxId: number): string {
  return `[Box ${callBoxId} awaits the user's approval]\n`;
}

/** The line that goes before a reply that was stopped, as nothing can follow the model's own words. */
export function stoppedNote(box: ChatBox): string {
  return wasStopped(box) ? `[Box ${box.id} is unfinished: the user stopped it]\n` : '';
}

function localTime(at: number, offset: number): string {
  const iso = (ms: number) => new Date(ms).toISOString();
  return `${iso(at + offset * 60_000).slice(0, 19)}${offset < 0 ? '-' : '+'}${iso(Math.abs(offset) * 60_000).slice(11, 16)}`;
}
