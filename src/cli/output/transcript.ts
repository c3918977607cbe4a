import type { ConversationEvent } from '../../index.js';
import { type Call, ConversationView, durationOf, type Entry, type WholeCall } from '../../view/index.js';
import { type FoldedChange, ScriptFolding } from '../../view/script-folding.js';
import { countsText } from '../../view/script-summary.js';
import { callLabel, endingText, resultSuffix } from './call-text.js';
import { diffRows, stderrLines } from './diff.js';
import { retryText } from './report.js';
import { ScriptLines } from './script-lines.js';
import { codeExcerpt, overflowText } from './script-text.js';
import { note, oneLine, plain } from './terminal.js';

/** Shows events as plain text: the model's words on stdout, and its tools on stderr. */
export class Transcript {
  readonly #view = new ConversationView();
  readonly #folding = new ScriptFolding(this.#view);
  readonly #scripts = new WeakMap<Call, ScriptLines>();
  readonly #howToRetry: string | undefined;
  /** Changes from boxes in the inbox. They wait until no reply is being printed, and a status has given the calls' names. */
  readonly #held: FoldedChange[] = [];
  #streamed = '';
  #midLine = false;

  /** `howToRetry` is a sentence that tells the user how to end the wait after a failed turn. */
  constructor(howToRetry?: string) {
    this.#howToRetry = howToRetry;
  }

  show(event: ConversationEvent): void {
    const changes = this.#folding.apply(event);
    for (const change of changes) {
      // A script goes on while the model writes, and its counts can wait for their next change.
      if (change.type === 'script' && this.#streamed) continue;
      if (event.type === 'queued') this.#held.push(change);
      else this.#print(change);
    }
    if (this.#view.status && !this.#streamed) for (const change of this.#held.splice(0)) this.#print(change);
  }

  #print(change: FoldedChange): void {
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
        const counts = result.script && `[${countsText(result.script, call.script)}]`;
        const words = [result.status === 'ok' ? '✓' : '✗', callLabel(call), endingText(result), took, counts];
        note(words.filter(Boolean).join(' ') + resultSuffix(result));
        if (result.changes) process.stderr.write(stderrLines(diffRows(result.changes), '  '));
        break;
      }
      case 'step':
        this.#linesOf(change.script).step(change.call, change.result);
        break;
      case 'script':
        this.#linesOf(change.call).count();
        break;
      case 'overflow':
        note(`· ${overflowText(change.script)}`);
        break;
      case 'retry':
        note(`! ${oneLine(change.retry.message, 500)}\n  ${retryText(change.retry, Date.now())}`);
        if (this.#howToRetry) note(`  ${this.#howToRetry}`);
    }
  }

  #printEntry(entry: Entry): void {
    if (entry.kind === 'checkpoint') note('· older history was summarised');
    if (entry.kind === 'search') note(`· web search: ${oneLine(entry.box.contents)}`);
    if (entry.kind === 'call') note(callText(entry.call));
    if (entry.kind !== 'agent') return;
    this.#write(entry.box.contents.slice(this.#streamed.length));
    this.#endReply();
  }

  #linesOf(script: Call): ScriptLines {
    const lines = this.#scripts.get(script) ?? new ScriptLines(script);
    this.#scripts.set(script, lines);
    return lines;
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

function callText(call: WholeCall): string {
  const excerpt = codeExcerpt(call);
  if (!excerpt) return `▶ ${callLabel(call)} ${oneLine(call.arguments)}`;
  // The bar keeps a line of the code from passing for one of the transcript's own.
  const lines = excerpt.code.split('\n').map((line) => `  │ ${line}`);
  return [`▶ ${callLabel(call)}`, ...lines, ...(excerpt.rest ? [`  ${excerpt.rest}`] : [])].join('\n');
}
