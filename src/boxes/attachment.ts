import { type NewBox, newBox, TOOL_ATTACHMENT, USER_ATTACHMENT } from './box.js';
import type { ToolCallId } from './call-id.js';
import { decodeFields, encodeFields } from './fields.js';
import { PDF_TYPE } from './file-contents.js';

export const ATTACHMENT_V1 = 'meanwhile.attachment/v1';
/** An attachment whose picture is stored apart. Users never see this type. */
export const REFERENCE_V1 = 'meanwhile.attachment-reference/v1';

/** A file for the model: a PNG, JPEG, GIF or WebP image, a PDF or a text file. Only the text of a PDF is kept. */
export interface Attachment {
  /** The file's name, which the model and viewers see. */
  readonly name: string;
  /**
   * The file's contents, from which its kind is told. A string is always text. Text in bytes must be UTF-8, or UTF-16
   * with a byte order mark.
   */
  readonly data: Uint8Array | string;
}

/**
 * A file as history holds it: an image in `base64`, or a `text`. Every box that Meanwhile gives out has its file
 * inside.
 */
export type StoredAttachment = {
  /** The file's name. */
  readonly name: string;
  /** The media type of the file that was given. With `application/pdf`, `text` is the PDF's text by page. */
  readonly mediaType: string;
  /** For a Tool Attachment, the call that returned the file. */
  readonly callId?: ToolCallId;
} & ({ readonly kind: 'image'; readonly base64: string } | { readonly kind: 'text'; readonly text: string });

/** The name under which a stored file is saved. No program could open a PDF's text as a PDF. */
export function savedName({ name, mediaType }: StoredAttachment): string {
  return mediaType === PDF_TYPE ? `${name}.txt` : name;
}

function headOf(name: string, mediaType: string, callId: string): string {
  return `${callId && `Call ID: ${callId}\n`}Name: ${name}\nMedia Type: ${mediaType}\n`;
}

export function writeAttachment(file: StoredAttachment): NewBox {
  const { name, mediaType, callId = '' } = file;
  return newBox(
    callId ? TOOL_ATTACHMENT : USER_ATTACHMENT,
    headOf(name, mediaType, callId) + (file.kind === 'text' ? file.text : ''),
    ATTACHMENT_V1,
    encodeFields([file.kind, name, mediaType, callId, file.kind === 'image' ? file.base64 : '']),
  );
}

/** Returns the file in an attachment box, or `undefined` for any other box. */
export function readAttachment(box: NewBox): StoredAttachment | undefined {
  if (box.hiddenType !== ATTACHMENT_V1) return undefined;
  const [kind, name = '', mediaType = '', callId = '', base64] = decodeFields(box.hiddenContents) ?? [];
  if (base64 === undefined) return undefined;
  const common = { name, mediaType, ...(callId && { callId }) };
  if (kind === 'image') return { ...common, kind, base64 };
  if (kind === 'text') return { ...common, kind, text: box.contents.slice(headOf(name, mediaType, callId).length) };
  return undefined;
}

export interface FileReference {
  readonly digest: string;
  /** What the picture is estimated to cost the model. */
  readonly tokens: number;
  /** The most that it can add to a request. */
  readonly bytes: number;
}

export function readFileReference({ hiddenType, hiddenContents }: NewBox): FileReference | undefined {
  const [digest, tokens, bytes] = (hiddenType === REFERENCE_V1 && decodeFields(hiddenContents)) || [];
  return digest === undefined ? undefined : { digest, tokens: Number(tokens) || 0, bytes: Number(bytes) || 0 };
}
