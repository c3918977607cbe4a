import type { TurnEvent } from '../provider.js';

/** What a viewer should do to keep its live text equal to what will be stored. */
export type DraftChange = { readonly type: 'delta'; readonly text: string } | { readonly type: 'discard' };

/** The model's text since the last wave. Several messages are set apart by a blank line. */
export class Draft {
  #finished = '';
  #streamed = '';
  #phase: 'commentary' | 'final' | undefined;

  /** The text of whole messages. Deltas never count. */
  get finished(): string {
    return this.#finished;
  }

  /** What has been streamed of the next message, with the gap before it. */
  get unfinished(): string {
    return this.#streamed && this.#gap() + this.#streamed;
  }

  /** The phase of the last whole message. */
  get phase(): 'commentary' | 'final' | undefined {
    return this.#phase;
  }

  take(): string {
    this.#phase = undefined;
    const text = this.#finished;
    this.#finished = '';
    this.#streamed = '';
    return text;
  }

  apply(event: Extract<TurnEvent, { type: 'delta' | 'text' | 'discard' }>): DraftChange[] {
    if (event.type === 'delta') return this.#stream(event.text);
    const text = event.type === 'text' ? event.text : '';
    const changes = text.startsWith(this.#streamed) ? [] : this.#rewind();
    changes.push(...this.#stream(text.slice(this.#streamed.length)));
    if (text) this.#finished += this.#gap() + text;
    if (event.type === 'text' && text) this.#phase = event.phase;
    this.#streamed = '';
    return changes;
  }

  #stream(text: string): DraftChange[] {
    if (!text) return [];
    const gap = this.#streamed ? '' : this.#gap();
    this.#streamed += text;
    return [{ type: 'delta', text: gap + text }];
  }

  #rewind(): DraftChange[] {
    this.#streamed = '';
    return this.#finished ? [{ type: 'discard' }, { type: 'delta', text: this.#finished }] : [{ type: 'discard' }];
  }

  #gap(): string {
    return this.#finished && '\n\n';
  }
}
