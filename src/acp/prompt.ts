import { fileURLToPath } from 'node:url';
import type { ContentBlock } from '@agentclientprotocol/sdk';
import { MeanwhileError } from '../base/errors.js';
import type { Attachment } from '../boxes/attachment.js';
import { imageType } from '../boxes/pictures.js';

const MAX_NAME_CHARS = 255;

export interface Message {
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

/** A prompt as one message. A file is named in the text where the user mentioned it, and is attached if it was embedded. */
export function messageOfPrompt(prompt: readonly ContentBlock[]): Message {
  const parts = prompt.map(readBlock);
  const text = parts.reduce((before, { text = '' }) => {
    const touches = before.slice(-1).trim() && text.charAt(0).trim();
    return before + (touches ? '\n' : '') + text;
  }, '');
  return { text, attachments: parts.flatMap(({ attachment }) => attachment ?? []) };
}

function readBlock(block: ContentBlock): { text?: string; attachment?: Attachment } {
  switch (block.type) {
    case 'text':
      return { text: block.text };
    case 'image': {
      const data = Buffer.from(block.data, 'base64');
      if (imageType(data)) return { attachment: { name: nameOf(addressOf(block.uri ?? '')) || 'image', data } };
      throw new MeanwhileError('invalid_argument', 'An image must be a PNG, JPEG, GIF or WebP file, in base64.');
    }
    case 'resource_link':
      return { text: `[${block.name}](${addressOf(block.uri)})` };
    case 'resource': {
      const { resource } = block;
      const address = addressOf(resource.uri);
      const data = 'text' in resource ? resource.text : Buffer.from(resource.blob, 'base64');
      return { text: `[attached](${address})`, attachment: { name: nameOf(address) || 'file', data } };
    }
    default:
      throw new MeanwhileError('invalid_argument', `A prompt cannot hold ${block.type}.`);
  }
}

/** A local file's path, since that is what the file tools take. Its fragment stays, because it names the selected lines. */
function addressOf(uri: string): string {
  try {
    return fileURLToPath(uri) + new URL(uri).hash;
  } catch {
    return uri;
  }
}

/** A long address keeps its end, which holds the file's name. */
function nameOf(address: string): string {
  return address
    .slice(-MAX_NAME_CHARS)
    .replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')
    .toWellFormed();
}
