import type { ChatBox, ConversationEvent } from '../index.js';
import { AGENT_MESSAGE, AGENT_RESPONSE, readCheckpoint, readToolBox } from '../state/index.js';
import { callNumber } from './call-text.js';
import { note, oneLine, plain } from './terminal.js';

/** Shows events as plain text: the model's words on stdout, and its tools on stderr. */
export class Transcript {
  readonly #calls = new Map<string, { name: string; calledAt: number }>();
  #streamed = '';
  #midLine = false;

  show(event: ConversationEvent): void {
    if (event.type === 'delta') {
      this.#streamed += event.text;
      this.#write(event.text);
    } else if (event.type === 'discard') {
      this.#discard();
    } else if (event.type === 'status') {
      for (const { callId, name, calledAt } of event.status.calls) this.#calls.set(callId, { name, calledAt });
    } else if (event.type === 'box') {
      this.#box(event.box, event.time.from);
    }
  }

  #box(box: ChatBox, at: number): void {
    if (box.type === AGENT_RESPONSE || box.type === AGENT_MESSAGE) {
      if (!box.contents.startsWith(this.#streamed)) this.#discard();
      this.#write(box.contents.slice(this.#streamed.length));
      this.#endLine();
      return;
    }
    if (readCheckpoint(box)) note('· older history was summarised');
    const tool = readToolBox(box);
    if (tool?.kind === 'call') this.#calls.set(tool.callId, { name: tool.name, calledAt: at });
    if (!tool) return;
    const call = this.#calls.get(tool.callId);
    const label = `${oneLine(call?.name ?? 'call', 40)} #${callNumber(tool.callId)}`;
    if (tool.kind === 'call') note(`▶ ${label} ${oneLine(tool.arguments)}`);
    if (tool.kind === 'message') note(`  ${label}: ${oneLine(tool.message)}`);
    if (tool.kind !== 'result') return;
    const took = call ? ` (${((at - call.calledAt) / 1000).toFixed(1)} s)` : '';
    note(`${tool.status === 'ok' ? '✓' : '✗'} ${label}${took}: ${oneLine(tool.text)}`);
    this.#calls.delete(tool.callId);
  }

  #discard(): void {
    if (!this.#streamed) return;
    this.#endLine();
    note('· the text above was cut off, and is not a part of the conversation');
  }

  #write(text: string): void {
    if (text) this.#midLine = !text.endsWith('\n');
    process.stdout.write(plain(text));
  }

  #endLine(): void {
    if (this.#midLine) this.#write('\n');
    this.#streamed = '';
  }
}
