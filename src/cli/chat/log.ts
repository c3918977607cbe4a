import type { ChatBox, ConversationEvent } from '../../index.js';
import {
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  readAttachment,
  readCheckpoint,
  readToolBox,
  type ToolBox,
  USER_MESSAGE,
} from '../../state/index.js';
import { briefArguments, callLabel, callNumber, wholeArguments } from '../call-text.js';
import { oneLine } from '../terminal.js';
import { clip, count, type Draw, duration, hang, markdown, prose, safe, verbatim } from './layout.js';
import { bold, cyan, dim, green, red, yellow } from './style.js';

const RESULT_LINES = 4;
const MESSAGE_CHARS = 4000;

/** One thing in the log. It is laid out again only when it or the width changes. */
interface Entry {
  draw: Draw;
  drawn?: { width: number; lines: string[] };
}

/** What has been said and done, oldest first. It only grows at its end, so it can scroll into the terminal's history. */
export class Log {
  readonly #entries: Entry[] = [];
  readonly #calls = new Map<string, { name: string; calledAt: number }>();
  #draft: { entry: Entry; text: string } | undefined;

  show(event: ConversationEvent): void {
    if (event.type === 'box') this.#box(event.box, event.time.from);
    if (event.type === 'delta') this.#write((this.#draft?.text ?? '') + event.text);
    if (event.type === 'discard') this.#finish('');
    if (event.type === 'approval') {
      const title = `${callLabel(event.name, event.callId)} needs your approval`;
      this.add(frame(title, wholeArguments(event.arguments), yellow));
    }
    if (event.type === 'status') for (const call of event.status.calls) this.#calls.set(call.callId, call);
  }

  add(draw: Draw): void {
    this.#entries.push({ draw });
  }

  note(text: string): void {
    this.add(hang(dim('· '), prose(text, dim)));
  }

  error(text: string): void {
    this.add(hang(red('! '), prose(text, red)));
  }

  render(width: number): string[] {
    return this.#entries.flatMap((entry) => {
      if (entry.drawn?.width !== width) {
        entry.drawn = { width, lines: [...entry.draw(width).map((line) => clip(line, width)), ''] };
      }
      return entry.drawn.lines;
    });
  }

  #box(box: ChatBox, at: number): void {
    const tool = readToolBox(box);
    const file = readAttachment(box);
    if (tool) this.#tool(tool, at);
    else if (file) this.note(`${file.callId ? `#${callNumber(file.callId)} returned` : 'Attached'} ${file.name}`);
    else if (readCheckpoint(box)) this.note('Older history was summarised for the model.');
    else if (box.type === AGENT_RESPONSE) this.#finish(box.contents);
    else if (!box.contents.trim()) return;
    else if (box.type === AGENT_MESSAGE) this.add(reply(box.contents));
    else if (box.type === USER_MESSAGE) this.add(hang(cyan('› '), prose(abridged(box.contents), bold)));
    else this.note(`${box.type}: ${abridged(box.contents)}`);
  }

  #tool(tool: ToolBox, at: number): void {
    if (tool.kind === 'call') this.#calls.set(tool.callId, { name: tool.name, calledAt: at });
    const call = this.#calls.get(tool.callId);
    const label = bold(callLabel(call?.name ?? 'call', tool.callId));
    if (tool.kind === 'call') this.add(() => [`${cyan('▸')} ${label} ${briefArguments(tool.arguments)}`]);
    if (tool.kind !== 'result') return;
    const took = call && at - call.calledAt >= 1000 ? dim(` ${duration(at - call.calledAt)}`) : '';
    const head = `${tool.status === 'ok' ? green('✓') : red('✗')} ${label}${took}`;
    const body = hang('  ', excerpt(tool.text.trim(), callNumber(tool.callId)));
    this.add((width) => [head, ...body(width).map(dim)]);
    this.#calls.delete(tool.callId);
  }

  #write(text: string): void {
    const entry: Entry = { draw: reply(text) };
    if (this.#draft) this.#entries[this.#entries.lastIndexOf(this.#draft.entry)] = entry;
    else this.#entries.push(entry);
    this.#draft = { entry, text };
  }

  /** The stored text takes the place of what was streamed. */
  #finish(text: string): void {
    if (text.trim()) this.#write(text);
    else if (this.#draft) this.#entries.splice(this.#entries.lastIndexOf(this.#draft.entry), 1);
    this.#draft = undefined;
  }
}

/** All of a text, behind a bar that starts in the first column, which no reply or result can reach. */
export function frame(title: string, text: string, style = dim): Draw {
  return (width) => [
    style(`┌ ${bold(title)}`),
    ...verbatim(text)(Math.max(2, width - 2)).map((line) => `${style('│')} ${line}`),
    style('└'),
  ];
}

function reply(text: string): Draw {
  return hang('• ', markdown(text));
}

function abridged(text: string): string {
  const left = text.length - MESSAGE_CHARS;
  return left > 0 ? `${text.slice(0, MESSAGE_CHARS).toWellFormed()}… (${count(left, 'more character')})` : text;
}

/** A short result whole; of a long one, the first line and the last few, where a command tends to say how it went. */
function excerpt(text: string, number: string): Draw {
  const lines = text ? text.split('\n') : [];
  const hint = `/show ${number}`;
  if (lines.length > RESULT_LINES + 1) {
    const row = (line: string) => safe(line.slice(0, 500));
    const gap = `… ${count(lines.length - RESULT_LINES, 'more line')} (${hint})`;
    const rows = [...lines.slice(0, 1).map(row), gap, ...lines.slice(1 - RESULT_LINES).map(row)];
    return () => rows;
  }
  if (text.length > 400) return prose(`${oneLine(text, 300)} (${hint})`);
  return text ? prose(text) : () => [];
}
