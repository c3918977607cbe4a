// What the model reads. Turns, replays, checkpoints and size estimates all take their text from `modelInput`.
import { duration } from '../base/duration.js';
import { readAttachment, readFileReference } from '../boxes/attachment.js';
import {
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  type ChatBox,
  TOOL_ATTACHMENT,
  TOOL_CALL,
  TOOL_MESSAGE,
  TOOL_RESULT,
  wasStopped,
} from '../boxes/box.js';
import { CHECKPOINT_V1, type Checkpoint, readCheckpoint } from '../boxes/checkpoint.js';
import { isMessage } from '../boxes/message.js';
import { isInsideScript } from '../boxes/script-boxes.js';
import { omittedChars } from '../boxes/shortened.js';
import { readToolBox } from '../boxes/tool-boxes.js';
import type { ToolBox } from '../boxes/tool-fields.js';
import type { InputValue } from './values.js';

/** The most characters of one tool box that the model is shown. A shortened box in the store holds no more than these. */
export const SHOWN_TOOL_CHARS = 50_000;
/** How many open calls a message brings news of, and how much of each one's last line. */
const NOTED_CALLS = 20;
const NOTED_LINE_CHARS = 200;

/** Every request sends all the pictures of its thread again, and OpenAI takes 50 MB. This leaves room for the text. */
export const REQUEST_PICTURE_BYTES = 40_000_000;
/** Providers also limit the number of pictures. Counting each as at least this keeps a request to 400. */
const LEAST_PICTURE_BYTES = REQUEST_PICTURE_BYTES / 400;

const TOOL_TYPES = new Set([TOOL_CALL, TOOL_MESSAGE, TOOL_RESULT, TOOL_ATTACHMENT]);

/**
 * An opening bracket, then "Box" and either a number or a word and a bar. It matches anywhere in a line, so it does not
 * matter which characters a reader takes for line breaks, and it sees through case, spacing and invisible characters.
 */
const HEADER_LOOKALIKE =
  /[[［](?=[\s\u0085\p{Cf}]*b\p{Cf}*o\p{Cf}*x[\s\u0085\p{Cf}]*(?:\p{N}|[^\s\u0085\p{Cf}]{1,24}[\s\p{Cf}]*[|｜]))/giu;

/** One box, or the closing header, as the model reads it. */
export interface Passage {
  readonly kind: 'passage';
  readonly box?: ChatBox;
  readonly text: string;
  /** For the model's own words: the same text in two parts, so that a replay can give the words in the model's role. */
  readonly speech?: { readonly lead: string; readonly text: string };
  /** Present if the box's picture is shown after the text: what that adds to each later request of the thread. */
  readonly picture?: { readonly bytes: number; readonly tokens: number };
}

/**
 * What the model is told besides the boxes' contents. Times come from the store, so a replay reads the same. Each note
 * opens like a box header, so the escaping of headers also stops any text from passing for a note.
 */
export interface Notes {
  /** When a box arrived, in milliseconds since 1970, if that is known. */
  timeOf(boxId: number): number | undefined;
  localTime(at: number): string;
  /** The Tool Call boxes that await approval, and that the thread has not been told about. */
  readonly approvals?: readonly number[];
  readonly open?: readonly OpenCallNote[];
}

export interface OpenCallNote {
  readonly boxId: number;
  readonly ageMs: number;
  readonly lastLine: string;
}

/** The passages that the model reads for these values, in order. */
export function modelInput(values: readonly InputValue[], notes?: Notes): Passage[] {
  const pictures = choosePictures(values.flatMap((value) => (value.kind === 'box' ? value.box : [])));
  return values.map((value): Passage => {
    if (value.kind === 'header') return { kind: 'passage', text: callNotes(notes) + header(value.id, AGENT_RESPONSE) };
    const { box } = value;
    // This note comes first, as nothing can follow the model's own words.
    const stopped = wasStopped(box) ? `[Box ${box.id} is unfinished: the user stopped it]\n` : '';
    const lead = stopped + header(box.id, box.type);
    const text = escapeHeaders(textOf(box, value.echo, notes));
    const picture = pictures.get(box);
    const note = !picture && readFileReference(box) ? pictureNote(box) : notes && timeNote(box, notes);
    const speech = box.type === AGENT_RESPONSE && box.contents.trim() ? { lead, text } : undefined;
    return { kind: 'passage', box, text: lead + text + (note ?? ''), speech, picture };
  });
}

/** Whether the values hold a message that the model has yet to answer. */
export function bringsMessage(values: readonly InputValue[]): boolean {
  const boxes = values.flatMap((value) => (value.kind === 'box' && !value.echo ? value.box : []));
  return boxes.slice(firstUnanswered(boxes)).some(isMessage);
}

export function escapeHeaders(text: string): string {
  return text.replace(HEADER_LOOKALIKE, '$&\\');
}

// Which boxes a new thread is given

/** The latest checkpoint, and the boxes for the model that it does not cover. Other checkpoints are superseded. */
export function sinceCheckpoint(boxes: readonly ChatBox[]): {
  checkpoint?: Checkpoint & { box: ChatBox };
  later: ChatBox[];
} {
  const box = boxes.findLast(({ hiddenType }) => hiddenType === CHECKPOINT_V1);
  const checkpoint = box && readCheckpoint(box);
  const later = boxes
    .slice(checkpoint?.through)
    .filter((each) => each.hiddenType !== CHECKPOINT_V1 && !isInsideScript(each));
  return checkpoint ? { checkpoint: { ...checkpoint, box }, later } : { later };
}

/** The checkpoint, the calls that were still open there, and everything after it. */
export function replayOf(boxes: readonly ChatBox[]): ChatBox[] {
  const { checkpoint, later } = sinceCheckpoint(boxes);
  if (!checkpoint) return later;
  const open = new Map<string, ChatBox>();
  for (const box of boxes.slice(0, checkpoint.through)) {
    const tool = isInsideScript(box) ? undefined : readToolBox(box);
    if (tool?.kind === 'call') open.set(tool.callId, box);
    if (tool?.kind === 'result') open.delete(tool.callId);
  }
  return [checkpoint.box, ...open.values(), ...later];
}

/** Where the input starts that the model has yet to answer. The empty Agent Response of a turn that was cut short is no answer. */
export function firstUnanswered(boxes: readonly ChatBox[]): number {
  const isOwn = ({ type }: ChatBox) => type === AGENT_RESPONSE || type === AGENT_MESSAGE || type === TOOL_CALL;
  const last = boxes.findLastIndex(isOwn);
  return 1 + (boxes[last]?.contents === '' ? boxes.findLastIndex((box, at) => at < last && isOwn(box)) : last);
}

// The text of a box

function header(id: number, type: string): string {
  return `[Box ${id} | ${withoutFraming(type)}]\n`;
}

/** Escapes what could end a header or a note, or start another. */
function withoutFraming(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}[\]|［］｜]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A call is named by its box number alone. The thread that has just written a call is sent only its name. */
function textOf(box: ChatBox, echo = false, notes?: Notes): string {
  if (!TOOL_TYPES.has(box.type)) return box.contents;
  const tool = readToolBox(box);
  switch (tool?.kind) {
    case 'call':
      return echo
        ? tool.name.slice(0, SHOWN_TOOL_CHARS)
        : cut(box, `${tool.name.slice(0, SHOWN_TOOL_CHARS)}\n`, tool.arguments);
    case 'message':
      return cut(box, `${labelOf(tool)}:\n`, tool.message);
    case 'result': {
      const [calledAt, at] = [tool.callBoxId, box.id].map((id) => notes?.timeOf(id));
      const took = calledAt === undefined || at === undefined ? '' : ` after ${duration(at - calledAt)}`;
      return cut(box, `${labelOf(tool)} ${tool.status}${tool.parent ? '' : took}:\n`, tool.text);
    }
    default:
      return cut(box, '', box.contents.replace(/^Call ID: .*\n/, ''));
  }
}

/** The model has not read the box of a script's call, and knows that call only by the ID in the script's result. */
function labelOf({ callId, callBoxId, parent, name }: Exclude<ToolBox, { kind: 'call' }>): string {
  return parent === undefined ? `Call ${callBoxId}` : `Call ${callId} (${name} in script ${callBoxId})`;
}

/** `body` is the end of the box's contents. Both its ends stay, since the last lines of a log matter as much as the first. */
function cut(box: ChatBox, head: string, body: string): string {
  const { id, contents } = box;
  if (body.length <= SHOWN_TOOL_CHARS) return head + body;
  const from = boundary(body, SHOWN_TOOL_CHARS / 2);
  const to = boundary(body, body.length - SHOWN_TOOL_CHARS / 2);
  const offset = contents.length - body.length + from;
  const notice = `(Cut: ${to - from + omittedChars(box)} characters. To read them, call read_history with {"box":${id},"offset":${offset}}.)`;
  return `${head}${body.slice(0, from)}\n${notice}\n${body.slice(to)}`;
}

/** Moves a cut that would split a surrogate pair to just before it. */
function boundary(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

function timeNote(box: ChatBox, notes: Notes): string | undefined {
  const at = isMessage(box) ? notes.timeOf(box.id) : undefined;
  return at === undefined ? undefined : `\n[Box ${box.id} was sent ${notes.localTime(at)}]`;
}

function callNotes({ approvals = [], open = [] }: Pick<Notes, 'approvals' | 'open'> = {}): string {
  const ages = open.slice(-NOTED_CALLS).map(({ boxId, ageMs, lastLine }) => {
    const line = lastLine.slice(0, boundary(lastLine, NOTED_LINE_CHARS));
    return `[Box ${boxId} has been open for ${duration(ageMs)}${line && `; its last line: "${withoutFraming(line)}"`}]\n`;
  });
  return [...ages, ...approvals.map((boxId) => `[Box ${boxId} awaits the user's approval]\n`)].join('');
}

// Pictures

/** The picture of a box that has its file inside, as a `data:` URL. */
export function imageOf(box: ChatBox): string | undefined {
  const file = readAttachment(box);
  return file?.kind === 'image' ? `data:${file.mediaType};base64,${file.base64}` : undefined;
}

function pictureOf(box: ChatBox): Passage['picture'] {
  const reference = readFileReference(box);
  return reference && { bytes: Math.max(reference.bytes, LEAST_PICTURE_BYTES), tokens: reference.tokens };
}

/**
 * All the pictures are shown if they fit a request, and otherwise the newest. Those that the model has answered then
 * fill only half, or each new picture would cost a new thread and its prompt cache.
 */
function choosePictures(boxes: readonly ChatBox[]): Map<ChatBox, Passage['picture']> {
  const pictures = boxes.map(pictureOf);
  const total = pictures.reduce((sum, picture) => sum + (picture?.bytes ?? 0), 0);
  const unanswered = total > REQUEST_PICTURE_BYTES ? firstUnanswered(boxes) : 0;
  const shown = new Map<ChatBox, Passage['picture']>();
  let bytes = 0;
  for (let at = boxes.length - 1; at >= 0; at -= 1) {
    const picture = pictures[at];
    const room = at >= unanswered || bytes === 0 ? REQUEST_PICTURE_BYTES : REQUEST_PICTURE_BYTES / 2;
    if (!picture || bytes + picture.bytes > room) continue;
    shown.set(boxes[at] as ChatBox, picture);
    bytes += picture.bytes;
  }
  return shown;
}

function pictureNote(box: ChatBox): string {
  return (pictureOf(box)?.bytes ?? 0) > REQUEST_PICTURE_BYTES
    ? `\n[Box ${box.id} holds a picture that is too large to show]`
    : `\n[Box ${box.id} holds a picture that is left out for size. To see it, call read_history with {"box":${box.id}}]`;
}
