import type { UIMessage } from 'ai';
import type { OpenStreams } from './open-streams.js';
import { chunksOf, DISCARDED, type WrittenPart } from './parts.js';

/** The text or the reasoning that the model is writing, as a part of a message. */
export class Draft {
  readonly #type: WrittenPart['type'];
  readonly #streams: OpenStreams;
  #open: { readonly reply: UIMessage; readonly part: WrittenPart; readonly id: string } | undefined;
  /** How much of the part the events have confirmed. They repeat a draft from its start after each reconnection. */
  #confirmed = 0;

  constructor(type: WrittenPart['type'], streams: OpenStreams) {
    this.#type = type;
    this.#streams = streams;
  }

  /** What is shown stays for now, because the same text may come again. */
  restart(): void {
    this.#confirmed = 0;
  }

  add(reply: UIMessage, text: string): void {
    const shown = this.#open?.part.text ?? '';
    const ahead = this.#confirmed < shown.length ? shown.slice(this.#confirmed, this.#confirmed + text.length) : '';
    if (!text.startsWith(ahead)) this.settle(reply);
    else if (ahead) {
      this.#confirmed += ahead.length;
      this.#append(reply, text.slice(ahead.length));
      return;
    }
    this.#append(reply, text);
  }

  /** No more of what is shown will be confirmed. If some of it is not, a new part takes the place of this one. */
  settle(reply: UIMessage): void {
    if (!this.#open || this.#confirmed === this.#open.part.text.length) return;
    const kept = this.#open.part.text.slice(0, this.#confirmed);
    this.end(DISCARDED);
    this.#append(reply, kept);
  }

  end(providerMetadata?: typeof DISCARDED): void {
    if (!this.#open) return;
    const { reply, part, id } = this.#open;
    this.#open = undefined;
    this.#confirmed = 0;
    Object.assign(part, { state: 'done' }, providerMetadata && { providerMetadata });
    this.#streams.write(reply, [{ type: `${this.#type}-end`, id, providerMetadata }]);
  }

  #append(reply: UIMessage, text: string): void {
    if (!text) return;
    this.#confirmed += text.length;
    if (this.#open) {
      this.#open.part.text += text;
      this.#streams.write(this.#open.reply, [{ type: `${this.#type}-delta`, id: this.#open.id, delta: text }]);
      return;
    }
    const part: WrittenPart = { type: this.#type, text, state: 'streaming' };
    const index = reply.parts.push(part) - 1;
    this.#open = { reply, part, id: `${index}` };
    this.#streams.write(reply, chunksOf(part, index));
  }
}
