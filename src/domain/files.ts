import { createHash } from 'node:crypto';
import { ATTACHMENT_V1, readAttachment } from '../boxes/attachment.js';
import type { NewBox } from '../boxes/box.js';
import { decodeFields, encodeFields } from '../boxes/fields.js';
import { imageBytes, imageTokens } from './image-tokens.js';

// A picture is stored apart from its box, so that a loaded conversation holds only a short reference to it. Users never
// see a reference: a box that leaves the runtime has its picture put back.

const REFERENCE_V1 = 'meanwhile.attachment-reference/v1';

/**
 * The hidden contents of attachment boxes, by their digests. Each is JSON, because a picture's name can be any text, and
 * in bytes, because one message can hold more of them than the heap has room for.
 */
export type Files = ReadonlyMap<string, Buffer>;

export interface FileReference {
  readonly digest: string;
  /** What the picture is estimated to cost the model. */
  readonly tokens: number;
  /** The most that it can add to a request. */
  readonly bytes: number;
}

/** Returns the box to store, having moved its picture, if it has one, into `files`. */
export function detachFile<Box extends NewBox>(box: Box, files: Map<string, Buffer>): Box {
  const file = readAttachment(box);
  if (file?.kind !== 'image') return box;
  const digest = digestOfFile(box.hiddenContents);
  files.set(digest, Buffer.from(JSON.stringify(box.hiddenContents)));
  const url = `data:${file.mediaType};base64,${file.base64}`;
  const hiddenContents = encodeFields([digest, `${imageTokens(url)}`, `${imageBytes(url)}`]);
  return { ...box, hiddenType: REFERENCE_V1, hiddenContents };
}

export function digestOfFile(hiddenContents: string): string {
  return createHash('sha256').update(hiddenContents).digest('hex');
}

export function readFileReference({ hiddenType, hiddenContents }: NewBox): FileReference | undefined {
  const [digest, tokens, bytes] = (hiddenType === REFERENCE_V1 && decodeFields(hiddenContents)) || [];
  return digest === undefined ? undefined : { digest, tokens: Number(tokens) || 0, bytes: Number(bytes) || 0 };
}

/** The box as it was before `detachFile`. */
export async function restoreFile<Box extends NewBox>(
  box: Box,
  read: (digest: string) => Promise<string | undefined>,
): Promise<Box> {
  const reference = readFileReference(box);
  const hiddenContents = reference && (await read(reference.digest));
  return hiddenContents === undefined ? box : Object.freeze({ ...box, hiddenType: ATTACHMENT_V1, hiddenContents });
}
