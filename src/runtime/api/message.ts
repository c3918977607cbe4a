import { createHash } from 'node:crypto';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { writeAttachment } from '../../boxes/attachment.js';
import { type NewBox, newBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import { detachFile } from '../../domain/files.js';
import type { SendOptions } from '../../interface/options.js';
import { type Attachment, readFileData } from '../../tools/attachment.js';
import type { Command } from '../actor/commands.js';
import { Name, parseArgument } from '../arguments.js';
import type { Limits } from '../limits.js';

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
  let chars = 0;
  const count = ({ length }: string) => {
    chars += length;
    if (chars <= limits.messageChars) return;
    const problem = `The message has at least ${chars} characters, over the limit messageChars of ${limits.messageChars}.`;
    throw new MeanwhileError('limit_exceeded', problem);
  };
  const boxes: NewBox[] = [];
  const files = new Map<string, Buffer>();
  // Digests are stored, so what goes into them is a part of the storage format: the JSON of a list of these triples.
  const hash = key === undefined ? undefined : createHash('sha256');
  const add = (box: NewBox) => {
    hash?.update(boxes.length === 0 ? '[' : ',').update(JSON.stringify([box.type, box.contents, box.hiddenContents]));
    boxes.push(detachFile(box, files));
  };
  count(text);
  add(newBox(role === 'user' ? USER_MESSAGE : SYSTEM_MESSAGE, text));
  // One at a time, so that the heap never holds two of them.
  for (const attachment of attachments) {
    const file = readFileData(attachment, limits.attachmentBytes);
    if (file.kind === 'text') count(file.text);
    add(writeAttachment(file));
  }
  const command = { type: 'send', boxes: [...boxes, ...extra], files } as const;
  return key !== undefined && hash
    ? { ...command, key: { name: key, digest: hash.update(']').digest('hex') } }
    : command;
}
