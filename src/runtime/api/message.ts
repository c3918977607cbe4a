import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { writeAttachment } from '../../boxes/attachment.js';
import { type NewBox, newBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import { withMessageId } from '../../boxes/message.js';
import type { SendCommand } from '../../domain/commands.js';
import { detachFile } from '../../domain/files.js';
import { MessageDigest } from '../../domain/message-digest.js';
import type { SendOptions } from '../../interface/options.js';
import { type Attachment, readFileData } from '../../tools/attachment.js';
import { Name, parseArgument } from '../arguments.js';
import type { Limits } from '../limits.js';

const Options = z.strictObject({
  key: Name.optional(),
  attachments: z.array(z.custom<Attachment>()).default([]),
  role: z.enum(['user', 'system']).default('user'),
});

/** Checks a message against the limits, gives it an ID and makes its boxes, with `extra` ones after them. */
export function sendCommand(
  text: string,
  options: SendOptions,
  limits: Limits,
  extra: readonly NewBox[] = [],
): { readonly id: string; readonly command: SendCommand } {
  const { key, attachments, role } = parseArgument('options', Options, options);
  if (!parseArgument('message', z.string(), text).trim() && attachments.length === 0) {
    throw new MeanwhileError('invalid_argument', 'The message is empty.');
  }
  if (attachments.length > limits.attachments) {
    throw new MeanwhileError('limit_exceeded', `The message is over the limit attachments of ${limits.attachments}.`);
  }
  let chars = 0;
  const count = ({ length }: string) => {
    chars += length;
    if (chars <= limits.messageChars) return;
    const problem = `The message has at least ${chars} characters, over the limit messageChars of ${limits.messageChars}.`;
    throw new MeanwhileError('limit_exceeded', problem);
  };
  count(text);
  const id = randomUUID();
  const message = withMessageId(newBox(role === 'user' ? USER_MESSAGE : SYSTEM_MESSAGE, text), id);
  const digest = key === undefined ? undefined : new MessageDigest(message);
  const boxes = [message];
  const files = new Map<string, Buffer>();
  // One at a time, so that the heap never holds two of them.
  for (const attachment of attachments) {
    const file = readFileData(attachment, limits.attachmentBytes);
    if (file.kind === 'text') count(file.text);
    const box = writeAttachment(file);
    digest?.add(box);
    boxes.push(detachFile(box, files));
  }
  const keyed = key !== undefined &&
    digest && { key: { name: key, message: { digest: digest.finish(), messageId: id } } };
  return { id, command: { type: 'send', boxes: [...boxes, ...extra], files, ...keyed } };
}
