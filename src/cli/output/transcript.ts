import type { ConversationEvent } from '../../index.js';
import { type Change, ConversationView, durationOf, type Entry } from '../../view/index.js';
import { callLabel, endingText } from './call-text.js';
import { diffRows, stderrLines } from './diff.js';
import { retryText } from './report.js';
import { note, oneLine, plain } from './terminal.js';

/** Shows events as plain text: the model's words on stdout, and its tools on stderr. */
export class Transcript {
  readonly #view = new ConversationView();
  readonly #howToRetry: string | undefined;
  /** Changes from boxes in the inbox. They wait until no reply is being printed, and a status has given the calls' names. */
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
        note(`  ${callLabel(change.call)}: ${oneLine(change.text)}`);
        break;
      case 'ended': {
        const { call, result } = change;
        const ms = durationOf(call);
        const took = ms === undefined ? '' : `(${(ms / 1000).toFixed(1)} s)`;
        const words = [result.status === 'ok' ? '✓' : '✗', callLabel(call), endingText(result), took];
        note(`${words.filter(Boolean).join(' ')}: ${oneLine(result.text)}`);
        if (result.changes) process.stderr.write(stderrLines(diffRows(result.changes), '  '));
        break;
      }
      case 'retry':
        note(`! ${oneLine(change.retry.message, 500)}\n  ${retryText(change.retry, Date.now())}`);
        if (this.#howToRetry) note(`  ${this.#howToRetry}`);
    }
  }

  #printEntry(entry: Entry): void {
    if (entry.kind === 'checkpoint') note('· older history was summarised');
    if (entry.kind === 'search') note(`· web search: ${oneLine(entry.box.contents)}`);
    if (entry.kind === 'call') note(`▶ ${callLabel(entry.call)} ${oneLine(entry.call.arguments)}`);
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
