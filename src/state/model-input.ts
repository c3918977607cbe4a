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
import { readToolBox, toolContents } from '../boxes/tool-boxes.js';
import type { InputValue } from './values.js';

/** The most characters of one tool box that the model is shown. */
export const SHOWN_TOOL_CHARS = 50_000;
/** Arguments longer than this are not repeated to the thread that wrote them. */
const ECHOED_ARGUMENT_CHARS = 400;
const ECHO_PREVIEW_CHARS = 120;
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
}

/** The passages that the model reads for these values, in order. */
export function modelInput(values: readonly InputValue[], notes?: Notes): Passage[] {
  const pictures = choosePictures(values.flatMap((value) => (value.kind === 'box' ? value.box : [])));
  return values.map((value): Passage => {
    if (value.kind === 'header') {
      const approvals = notes?.approvals?.map((boxId) => `[Box ${boxId} awaits the user's approval]\n`) ?? [];
      return { kind: 'passage', text: approvals.join('') + header(value.id, AGENT_RESPONSE) };
    }
    const { box } = value;
    // This note comes first, as nothing can follow the model's own words.
    const stopped = wasStopped(box) ? `[Box ${box.id} is unfinished: the user stopped it]\n` : '';
    const lead = stopped + header(box.id, box.type);
    const text = escapeHeaders(shortened(box, value.echo));
    const picture = pictures.get(box);
    const note = !picture && readFileReference(box) ? pictureNote(box) : notes && timeNote(box, notes);
    const speech = box.type === AGENT_RESPONSE && box.contents.trim() ? { lead, text } : undefined;
    return { kind: 'passage', box, text: lead + text + (note ?? ''), speech, picture };
  });
}

export function escapeHeaders(text: string): string {
  return text.replace(HEADER_LOOKALIKE, '$&\\');
}

// Which boxes a new thread is given

/** The latest checkpoint, and the boxes that it does not cover. Other checkpoints are superseded, and left out. */
export function sinceCheckpoint(boxes: readonly ChatBox[]): {
  checkpoint?: Checkpoint & { box: ChatBox };
  later: ChatBox[];
} {
  const box = boxes.findLast(({ hiddenType }) => hiddenType === CHECKPOINT_V1);
  const checkpoint = box && readCheckpoint(box);
  if (!checkpoint) return { later: [...boxes] };
  const later = boxes.slice(checkpoint.through).filter(({ hiddenType }) => hiddenType !== CHECKPOINT_V1);
  return { checkpoint: { ...checkpoint, box }, later };
}

/** The checkpoint, the calls that were still open there, and everything after it. */
export function replayOf(boxes: readonly ChatBox[]): ChatBox[] {
  const { checkpoint, later } = sinceCheckpoint(boxes);
  if (!checkpoint) return later;
  const open = new Map<string, ChatBox>();
  for (const box of boxes.slice(0, checkpoint.through)) {
    const tool = readToolBox(box);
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
  const safe = type.replace(
    /[\p{Cc}\p{Zl}\p{Zp}[\]|［］｜]/gu,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return `[Box ${id} | ${safe}]\n`;
}

function shortened(box: ChatBox, echo = false): string {
  const call = echo ? readToolBox(box) : undefined;
  let { contents } = box;
  if (call?.kind === 'call' && call.arguments.length > ECHOED_ARGUMENT_CHARS) {
    const preview = call.arguments.slice(0, boundary(call.arguments, ECHO_PREVIEW_CHARS));
    contents = toolContents({ ...call, arguments: `${preview}\n(Cut: the rest is as you wrote it.)` });
  }
  return TOOL_TYPES.has(box.type) ? cut(contents, box.id) : contents;
}

/** Keeps both ends, since the last lines of a log tend to matter as much as the first. */
function cut(contents: string, id: number): string {
  if (contents.length <= SHOWN_TOOL_CHARS) return contents;
  const from = boundary(contents, SHOWN_TOOL_CHARS / 2);
  const to = boundary(contents, contents.length - SHOWN_TOOL_CHARS / 2);
  const notice = `(Cut: ${to - from} characters. To read them, call read_history with {"box":${id},"offset":${from}}.)`;
  return `${contents.slice(0, from)}\n${notice}\n${contents.slice(to)}`;
}

/** Moves a cut that would split a surrogate pair to just before it. */
function boundary(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

function timeNote(box: ChatBox, notes: Notes): string | undefined {
  const at = isMessage(box) || box.type === TOOL_RESULT ? notes.timeOf(box.id) : undefined;
  if (at === undefined) return undefined;
  if (isMessage(box)) return `\n[Box ${box.id} was sent ${notes.localTime(at)}]`;
  const result = readToolBox(box);
  const calledAt = result?.kind === 'result' ? notes.timeOf(result.callBoxId) : undefined;
  return calledAt === undefined ? undefined : `\n[Box ${box.id} came ${duration(at - calledAt)} after its call]`;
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
