import { createHash } from 'node:crypto';
import { ATTACHMENT_V1, REFERENCE_V1, readAttachment, readFileReference } from '../boxes/attachment.js';
import type { NewBox } from '../boxes/box.js';
import { encodeFields } from '../boxes/fields.js';
import { readShortened } from '../boxes/shortened.js';
import { imageBytes, imageTokens } from './image-tokens.js';
import { detachText, withText } from './long-texts.js';

// A picture is stored apart from its box, so that a loaded conversation holds only a short reference to it. Users never
// see a reference: a box that leaves the runtime has its picture put back. `long-texts.ts` does the same for long texts.

/**
 * Long texts, and the hidden contents of picture boxes, by their digests. Each is JSON, because it can be any text, and
 * in bytes, because one write can hold more of them than the heap has room for.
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

/** Returns the box to store, having moved its picture or its long text into `files`. */
export function detachContents<Box extends NewBox>(box: Box, files: Map<string, Buffer>): Box {
  return detachText(detachFile(box, files), files);
}

export function digestOfFile(hiddenContents: string): string {
  return createHash('sha256').update(hiddenContents).digest('hex');
}

/** The digest of the stored file that the box needs to be whole, if it needs one. */
export function referredDigest(box: NewBox): string | undefined {
  return (readFileReference(box) ?? readShortened(box)?.reference)?.digest;
}

/** The box as it was before `detachContents`. It comes back unchanged if its file is missing. */
export async function restoreFile<Box extends NewBox>(
  box: Box,
  read: (digest: string) => Promise<string | undefined>,
): Promise<Box> {
  const digest = referredDigest(box);
  const stored = digest === undefined ? undefined : await read(digest);
  if (stored === undefined) return box;
  return readFileReference(box) ? withFileContents(box, stored) : withText(box, stored);
}

export function withFileContents<Box extends NewBox>(box: Box, hiddenContents: string): Box {
  return Object.freeze({ ...box, hiddenType: ATTACHMENT_V1, hiddenContents });
}
