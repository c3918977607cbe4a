import { MeanwhileError } from '../base/errors.js';
import type { Attachment, StoredAttachment } from '../boxes/attachment.js';
import { checkFileName, imageType, textOfFile } from '../boxes/file-contents.js';

export { type Attachment, imageType };

export function readFileData(attachment: Attachment, maxBytes: number): StoredAttachment {
  const { name, data } = attachment ?? {};
  checkFileName(name);
  if (typeof data !== 'string' && !(data instanceof Uint8Array)) {
    throw new MeanwhileError('invalid_argument', `The data of ${name} must be a string or a Uint8Array.`);
  }
  if (Buffer.byteLength(data) > maxBytes) {
    throw new MeanwhileError('limit_exceeded', `${name} is larger than the limit attachmentBytes of ${maxBytes}.`);
  }
  if (typeof data === 'string') return { kind: 'text', name, mediaType: 'text/plain', text: data };

  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const mediaType = imageType(bytes);
  if (mediaType) return { kind: 'image', name, mediaType, base64: bytes.toString('base64') };
  return { kind: 'text', name, mediaType: 'text/plain', text: textOfFile(name, bytes).replace(/^\uFEFF/, '') };
}
