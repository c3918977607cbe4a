import { createHash } from 'node:crypto';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { writeAttachment } from '../../boxes/attachment.js';
import { type NewBox, newBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import { type Attachment, readFileData } from '../../tools/attachment.js';
import type { SendOptions } from '../../view/options.js';
import type { Command } from '../actor/commands.js';
import { Name, parseArgument } from '../shared/arguments.js';
import type { Limits } from '../shared/limits.js';

const Options = z.strictObject({
  key: Name.optional(),
  attachments: z.array(z.custom<Attachment>()).default([]),
  role: z.enum(['user', 'system']).default('user'),
});

/** Checks a message against the limits and makes its boxes, with `extra` ones after them. */
export function sendCommand(
  text: string,
  options: SendOptions,
  limits: Limits,
  extra: readonly NewBox[] = [],
): Extract<Command, { type: 'send' }> {
  const { key, attachments, role } = parseArgument('options', Options, options);
  if (!parseArgument('message', z.string(), text).trim() && attachments.length === 0) {
    throw new MeanwhileError('invalid_argument', 'The message is empty.');
  }
  if (attachments.length > limits.attachments) {
    throw new MeanwhileError('limit_exceeded', `The message is over the limit attachments of ${limits.attachments}.`);
  }
  const files = attachments.map((attachment) => readFileData(attachment, limits.attachmentBytes));
  const chars = files.reduce((sum, file) => sum + (file.kind === 'text' ? file.text.length : 0), text.length);
  if (chars > limits.messageChars) {
    const problem = `The message has ${chars} characters, over the limit messageChars of ${limits.messageChars}.`;
    throw new MeanwhileError('limit_exceeded', problem);
  }
  const boxes = [newBox(role === 'user' ? USER_MESSAGE : SYSTEM_MESSAGE, text), ...files.map(writeAttachment)];
  const command = { type: 'send', boxes: [...boxes, ...extra] } as const;
  if (key === undefined) return command;
  // Digests are stored, so what goes into them is a part of the storage format.
  const fields = boxes.map(({ type, contents, hiddenContents }) => [type, contents, hiddenContents]);
  return { ...command, key: { name: key, digest: createHash('sha256').update(JSON.stringify(fields)).digest('hex') } };
}
