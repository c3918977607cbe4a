import type { ConversationEvent } from '../../index.js';
import { type Call, type Change, ConversationView, type Entry } from '../../view/index.js';
import { callNumber } from './call-text.js';
import { retryText } from './report.js';
import { note, oneLine, plain } from './terminal.js';

/** Shows events as plain text: the model's words on stdout, and its tools on stderr. */
export class Transcript {
  readonly #view = new ConversationView();
  readonly #howToRetry: string | undefined;
  /** What was queued, until it can be printed without breaking into a reply and the status has named the calls. */
  readonly #held: Change[] = [];
  #streamed = '';
  #midLine = false;

  /** `howToRetry` is a sentence that tells the user how to end the wait after a failed turn. */
  constructor(howToRetry?: string) {
    this.#howToRetry = howToRetry;
  }

  show(event: ConversationEvent): void {
    const changes = this.#view.apply(event);
    if (event.type === 'queued') this.#held.push(...changes);
    else for (const change of changes) this.#print(change);
    if (this.#view.status && !this.#streamed) for (const change of this.#held.splice(0)) this.#print(change);
  }

  #print(change: Change): void {
    switch (change.type) {
      case 'draft':
        this.#streamed += change.text;
        this.#write(change.text);
        break;
      case 'discard':
        this.#discard();
        break;
      case 'entry':
        this.#printEntry(change.entry);
        break;
      case 'progress':
        note(`  ${labelOf(change.call)}: ${oneLine(change.text)}`);
        break;
      case 'ended': {
        const { call, result } = change;
        const took = call.startedAt === undefined ? '' : ` (${((result.at - call.startedAt) / 1000).toFixed(1)} s)`;
        note(`${result.status === 'ok' ? '✓' : '✗'} ${labelOf(call)}${took}: ${oneLine(result.text)}`);
        break;
      }
      case 'retry':
        note(`! ${oneLine(change.retry.message, 500)}\n  ${retryText(change.retry, Date.now())}`);
        if (this.#howToRetry) note(`  ${this.#howToRetry}`);
    }
  }

  #printEntry(entry: Entry): void {
    if (entry.kind === 'checkpoint') note('· older history was summarised');
    if (entry.kind === 'call') note(`▶ ${labelOf(entry.call)} ${oneLine(entry.call.arguments)}`);
    if (entry.kind !== 'agent') return;
    this.#write(entry.box.contents.slice(this.#streamed.length));
    this.#endReply();
  }

  #write(text: string): void {
    if (text) this.#midLine = !text.endsWith('\n');
    process.stdout.write(plain(text));
  }

  #discard(): void {
    const blank = !this.#streamed.trim();
    this.#endReply();
    if (!blank) note('· the text above was cut off, and is not a part of the conversation');
  }

  #endReply(): void {
    if (this.#midLine) this.#write('\n');
    this.#streamed = '';
  }
}

function labelOf({ name = 'call', callId }: Call): string {
  return `${oneLine(name, 40)} #${callNumber(callId)}`;
}
