import { readAttachment } from '../boxes/attachment.js';
import { AGENT_RESPONSE, TOOL_ATTACHMENT, TOOL_CALL, TOOL_MESSAGE, TOOL_RESULT } from '../boxes/box.js';
import { readToolBox, toolContents } from '../boxes/tool-boxes.js';
import type { InputValue } from './values.js';

/** The most characters of one tool box that the model is shown. */
export const SHOWN_TOOL_CHARS = 50_000;
/** Arguments longer than this are not repeated to the thread that wrote them. */
const ECHOED_ARGUMENT_CHARS = 400;
const ECHO_PREVIEW_CHARS = 120;

const TOOL_TYPES = new Set([TOOL_CALL, TOOL_MESSAGE, TOOL_RESULT, TOOL_ATTACHMENT]);

/**
 * An opening bracket, then "Box" and either a number or a word and a bar. It matches anywhere in a line, so it does not
 * matter which characters a reader takes for line breaks, and it sees through case, spacing and invisible characters.
 */
const HEADER_LOOKALIKE =
  /[[［](?=[\s\u0085\p{Cf}]*b\p{Cf}*o\p{Cf}*x[\s\u0085\p{Cf}]*(?:\p{N}|[^\s\u0085\p{Cf}]{1,24}[\s\p{Cf}]*[|｜]))/giu;

export function escapeHeaders(text: string): string {
  return text.replace(HEADER_LOOKALIKE, '$&\\');
}

function header(id: number, type: string): string {
  const safe = type.replace(
    /[\p{Cc}\p{Zl}\p{Zp}[\]|［］｜]/gu,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return `[Box ${id} | ${safe}]\n`;
}

/** The one place where history becomes the text that the model reads. */
export function project(value: InputValue): string {
  if (value.kind === 'header') return header(value.id, AGENT_RESPONSE);
  const { box } = value;
  const call = value.echo ? readToolBox(box) : undefined;
  let { contents } = box;
  if (call?.kind === 'call' && call.arguments.length > ECHOED_ARGUMENT_CHARS) {
    const preview = call.arguments.slice(0, boundary(call.arguments, ECHO_PREVIEW_CHARS));
    contents = toolContents({ ...call, arguments: `${preview}\n(Cut: the rest is as you wrote it.)` });
  }
  if (TOOL_TYPES.has(box.type)) contents = cut(contents, box.id);
  return header(box.id, box.type) + escapeHeaders(contents);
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

/** The picture that goes with a value, as a `data:` URL. */
export function imageOf(value: InputValue): string | undefined {
  const file = value.kind === 'box' ? readAttachment(value.box) : undefined;
  return file?.kind === 'image' ? `data:${file.mediaType};base64,${file.base64}` : undefined;
}
