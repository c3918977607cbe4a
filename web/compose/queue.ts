import { readAttachment } from '../../src/boxes/attachment.js';
import { USER_ATTACHMENT, USER_MESSAGE } from '../../src/boxes/box.js';
import { readMessageId } from '../../src/boxes/message.js';
import type { ConversationEvent } from '../../src/client/index.js';

export interface QueuedMessage {
  /** Absent if the message cannot be withdrawn by itself. */
  readonly id?: string;
  readonly text: string;
  readonly fileNames: string[];
}

/** The User Messages in a conversation's inbox. The status has only their texts, and the events have their IDs and files. */
export class Queue {
  messages: QueuedMessage[] = [];
  /** The ID of every message that has been in it. */
  readonly known = new Set<string>();
  /** The message that the next file belongs to, unless that is a System Message. */
  #latest: QueuedMessage | undefined;

  apply(event: ConversationEvent): void {
    if (event.type === 'withdrawn') this.messages = this.messages.filter(({ id }) => id !== event.messageId);
    if (event.type === 'box' && event.box.type === USER_MESSAGE) {
      const id = readMessageId(event.box);
      const index = this.messages.findIndex((each) => (each.id ? each.id === id : each.text === event.box.contents));
      if (index >= 0) this.messages.splice(index, 1);
    }
    if (event.type !== 'queued') return;
    const { box } = event;
    if (box.type === USER_ATTACHMENT) return void this.#latest?.fileNames.push(readAttachment(box)?.name ?? 'A file');
    this.#latest =
      box.type === USER_MESSAGE ? { id: readMessageId(box), text: box.contents, fileNames: [] } : undefined;
    if (this.#latest) this.messages.push(this.#latest);
    if (this.#latest?.id) this.known.add(this.#latest.id);
  }

  /** Before a new stream, which gives the whole inbox again. */
  clear(): void {
    this.messages = [];
  }
}
