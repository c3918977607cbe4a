import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { type StoredAttachment, writeAttachment } from '../../boxes/attachment.js';
import { type NewBox, newBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import { withMessageId } from '../../boxes/message.js';
import type { SendCommand } from '../../domain/commands.js';
import { detachFile } from '../../domain/files.js';
import { MessageDigest } from '../../domain/message-digest.js';
import type { SendOptions } from '../../interface/options.js';
import { type Attachment, readFileData, readPdf, type UnreadPdf } from '../../tools/attachment.js';
import { Name, parseArgument } from '../arguments.js';
import type { Limits } from '../limits.js';

const Options = z.strictObject({
  key: Name.optional(),
  attachments: z.array(z.custom<Attachment>()).default([]),
  role: z.enum(['user', 'system']).default('user'),
});

export interface Message {
  readonly id: string;
  readonly command: SendCommand;
}

/** For each conversation with a message that waits for a PDF: when its latest message will have been made. */
const unmade = new WeakMap<object, Promise<unknown>>();

/**
 * Checks a message against the limits, gives it an ID and makes its boxes, with `extra` ones after them. It returns a
 * promise only if the message has a PDF, or must wait so as not to overtake one of the same `conversation` that has.
 */
export function makeMessage(
  conversation: object,
  text: string,
  options: SendOptions,
  limits: Limits,
  extra: readonly NewBox[] = [],
): Message | Promise<Message> {
  const made = boxed(text, options, limits, extra);
  const earlier = unmade.get(conversation);
  if (!earlier && !(made instanceof Promise)) return made;
  const inOrder = Promise.allSettled([earlier, made]).then(() => made);
  const done = Promise.allSettled([inOrder]).then(() => {
    if (unmade.get(conversation) === done) unmade.delete(conversation);
  });
  unmade.set(conversation, done);
  return inOrder;
}

function boxed(text: string, options: SendOptions, limits: Limits, extra: readonly NewBox[]) {
  const { key, attachments, role } = parseArgument('options', Options, options);
  if (!parseArgument('message', z.string(), text).trim() && attachments.length === 0) {
    throw new MeanwhileError('invalid_argument', 'The message is empty.');
  }
  if (attachments.length > limits.attachments) {
    throw new MeanwhileError('limit_exceeded', `The message is over the limit attachments of ${limits.attachments}.`);
  }
  const limit = `the limit messageChars of ${limits.messageChars}`;
  let chars = 0;
  const count = ({ length }: string) => {
    chars += length;
    if (chars > limits.messageChars)
      throw new MeanwhileError('limit_exceeded', `The message has at least ${chars} characters, over ${limit}.`);
  };
  count(text);
  const id = randomUUID();
  const message = withMessageId(newBox(role === 'user' ? USER_MESSAGE : SYSTEM_MESSAGE, text), id);
  const digest = key === undefined ? undefined : new MessageDigest(message);
  const boxes = [message];
  const files = new Map<string, Buffer>();
  const add = (file: StoredAttachment) => {
    if (file.kind === 'text') count(file.text);
    const box = writeAttachment(file);
    digest?.add(box);
    boxes.push(detachFile(box, files));
  };
  const addPdf = async (pdf: UnreadPdf) => add(await readPdf(pdf, { maxChars: limits.messageChars - chars, limit }));
  // One at a time, so that the heap never holds two of them.
  const addFrom = (first: number): Message | Promise<Message> => {
    for (const [index, attachment] of attachments.slice(first).entries()) {
      const file = readFileData(attachment, limits.attachmentBytes);
      if (file.kind === 'pdf') return addPdf(file).then(() => addFrom(first + index + 1));
      add(file);
    }
    const keyed = key !== undefined &&
      digest && { key: { name: key, message: { digest: digest.finish(), messageId: id } } };
    return { id, command: { type: 'send', boxes: [...boxes, ...extra], files, ...keyed } };
  };
  return addFrom(0);
}
