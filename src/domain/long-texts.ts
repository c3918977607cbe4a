// Moves long texts out of their boxes, and puts them back. `boxes/shortened.ts` has the format.
import { createHash } from 'node:crypto';
import { readAttachment } from '../boxes/attachment.js';
import { type NewBox, SCRIPT_ATTACHMENT, TOOL_ATTACHMENT, TOOL_RESULT } from '../boxes/box.js';
import { readCallEnd } from '../boxes/call-end.js';
import { isInsideScript } from '../boxes/script-boxes.js';
import { readShortened, type TextReference, writeShortened } from '../boxes/shortened.js';
import { readToolBox, writeToolBox } from '../boxes/tool-boxes.js';
import type { ResultMetadata, ToolOutcome } from '../boxes/tool-fields.js';
import { SHOWN_TOOL_CHARS } from '../state/model-input.js';

/** Of each end of a text that the model reads. The one more shows whether the cut would split a surrogate pair. */
const KEPT_CHARS = SHOWN_TOOL_CHARS / 2 + 1;
/** Nothing is kept of a longer text that only a script reads. A shorter one is not worth a read of its own. */
const SCRIPT_CHARS = 16_000;

type Reader = 'model' | 'script';
type Result = ToolOutcome & { readonly metadata?: ResultMetadata };

/** Returns the result to store, having moved its text into `files` if that is long. */
export function detachResult<Given extends Result>(result: Given, reader: Reader, files: Map<string, Buffer>): Given {
  const { text, metadata } = result;
  const value = longValueOf(result);
  if (result.apart || (!value && !isLong(text, reader))) return result;
  return {
    ...result,
    text: keptOf(text, reader),
    metadata: metadata && value ? withValue(metadata, '') : metadata,
    apart: addFile(text, value, files),
  };
}

/** Like `detachResult`, for any box. */
export function detachText<Box extends NewBox>(box: Box, files: Map<string, Buffer>): Box {
  if (box.contents.length + box.hiddenContents.length <= SCRIPT_CHARS) return box;
  const reader = isInsideScript(box) ? 'script' : 'model';
  if (box.type === TOOL_RESULT) {
    const tool = readToolBox(box);
    const stored = tool?.kind === 'result' ? detachResult(tool, reader, files) : tool;
    // The fields of `tool` are slices, each of which keeps the whole box in memory. A clone does not.
    return stored && stored !== tool ? { ...box, ...structuredClone(writeToolBox(stored)) } : box;
  }
  const file = box.type === TOOL_ATTACHMENT || box.type === SCRIPT_ATTACHMENT ? readAttachment(box) : undefined;
  if (file?.kind !== 'text' || !isLong(file.text, reader)) return box;
  const empty = { ...box, contents: box.contents.slice(0, -file.text.length) };
  const reference = addFile(file.text, '', files);
  return { ...box, ...structuredClone(writeShortened({ empty, kept: keptOf(file.text, reader), reference })) };
}

/** The box as it was before `detachText`. `stored` is the file that it refers to. */
export function withText<Box extends NewBox>(box: Box, stored: string): Box {
  const shortened = readShortened(box);
  if (!shortened) return box;
  const { empty, reference } = shortened;
  const { text, value } = splitFile(reference, stored);
  const tool = readToolBox(empty);
  if (tool?.kind !== 'result') return Object.freeze({ ...box, ...empty, contents: empty.contents + text });
  const metadata = tool.metadata && value ? withValue(tool.metadata, value) : tool.metadata;
  return Object.freeze({ ...box, ...writeToolBox({ ...tool, text, metadata }) });
}

export function splitFile({ textChars }: TextReference, stored: string): { text: string; value: string } {
  return { text: stored.slice(0, textChars), value: stored.slice(textChars) };
}

/** A text is hashed as JSON, because UTF-8 would give every lone surrogate the same bytes. */
export function digestOfJson(json: string | Buffer): string {
  return createHash('sha256').update(json).digest('hex');
}

function isLong(text: string, reader: Reader): boolean {
  return text.length > (reader === 'model' ? 2 * KEPT_CHARS : SCRIPT_CHARS);
}

function keptOf(text: string, reader: Reader): string {
  if (!isLong(text, reader)) return text;
  // A slice keeps the whole string in memory, and a clone does not.
  return reader === 'model' ? structuredClone(text.slice(0, KEPT_CHARS) + text.slice(-KEPT_CHARS)) : '';
}

function addFile(text: string, value: string, files: Map<string, Buffer>): TextReference {
  const json = Buffer.from(JSON.stringify(text + value));
  const digest = digestOfJson(json);
  files.set(digest, json);
  return { digest, textChars: text.length, valueChars: value.length };
}

/** The `value` of a script's failed call, if it is long and can be put back exactly. Imported JSON can have any layout. */
function longValueOf(result: Result): string {
  const { status, metadata } = result;
  if (status === 'ok' || !metadata || metadata.contents.length <= SCRIPT_CHARS) return '';
  const { value = '' } = readCallEnd(result);
  return value.length > SCRIPT_CHARS && withValue(metadata, value).contents === metadata.contents ? value : '';
}

function withValue({ type, contents }: ResultMetadata, value: string): ResultMetadata {
  return { type, contents: JSON.stringify({ ...(JSON.parse(contents) as object), value }) };
}
