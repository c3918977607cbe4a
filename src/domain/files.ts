import { createHash } from 'node:crypto';
import { ATTACHMENT_V1, REFERENCE_V1, readAttachment, readFileReference } from '../boxes/attachment.js';
import type { NewBox } from '../boxes/box.js';
import { encodeFields } from '../boxes/fields.js';
import { imageBytes, imageTokens } from './image-tokens.js';

// A picture is stored apart from its box, so that a loaded conversation holds only a short reference to it. Users never
// see a reference: a box that leaves the runtime has its picture put back.

/**
 * The hidden contents of attachment boxes, by their digests. Each is JSON, because a picture's name can be any text, and
 * in bytes, because one message can hold more of them than the heap has room for.
 */
export type Files = ReadonlyMap<string, Buffer>;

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

/** The box as it was before `detachFile`. */
export async function restoreFile<Box extends NewBox>(
  box: Box,
  read: (digest: string) => Promise<string | undefined>,
): Promise<Box> {
  const reference = readFileReference(box);
  const hiddenContents = reference && (await read(reference.digest));
  return hiddenContents === undefined ? box : withFileContents(box, hiddenContents);
}

export function withFileContents<Box extends NewBox>(box: Box, hiddenContents: string): Box {
  return Object.freeze({ ...box, hiddenType: ATTACHMENT_V1, hiddenContents });
}
