import { type Call, type CallResult, durationOf, type Entry, resultText, stateOf } from '../../../view/index.js';
import type { FoldedChange } from '../../../view/script-folding.js';
import { countsText } from '../../../view/script-summary.js';
import {
  approvalLabel,
  briefArguments,
  callLabel,
  callNumber,
  endingText,
  isFileTool,
  questionText,
} from '../../output/call-text.js';
import { approvalRows, diffRows } from '../../output/diff.js';
import { overflowText, SCRIPT_DIFFS } from '../../output/script-text.js';
import { bold, cyan, dim, green, red, yellow } from '../../output/style.js';
import { count, duration, oneLine } from '../../output/terminal.js';
import { clip, type Draw, markdown, marked, prefixed, prose, safe } from './layout.js';
import { scriptCode } from './script.js';

const RESULT_LINES = 4;
const DIFF_LINES = 40;
const MESSAGE_CHARS = 4000;

/** One thing in the log. It is laid out again only when it or the width changes. */
interface Block {
  draw: Draw;
  drawn?: { width: number; lines: string[] };
}

/** What has been said and done, oldest first. It only grows at its end, so it can scroll into the terminal's history. */
export class Log {
  readonly #blocks: Block[] = [];
  /** How many calls of each script have changed files. */
  readonly #diffs = new WeakMap<Call, number>();
  #draft: { block: Block; text: string } | undefined;

  show(change: FoldedChange): void {
    if (change.type === 'entry') this.#addEntry(change.entry);
    if (change.type === 'draft') this.#setDraft((this.#draft?.text ?? '') + change.text);
    if (change.type === 'discard') this.#removeDraft();
    if (change.type === 'stall') this.error(change.stall.message);
    if (change.type === 'retry') this.error(change.retry.message);
    if (change.type === 'overflow') this.note(overflowText(change.script));
    if (change.type === 'step') this.#addStep(change.call, change.result, change.script);
    if (change.type === 'question')
      this.add(frame(`${approvalLabel(change.call)} asks`, prose(questionText(change.question)), yellow));
    if (change.type === 'approval') {
      const { call } = change;
      const rows = approvalRows(call.name, { ...call.approval, arguments: change.arguments });
      this.add(frame(`${approvalLabel(call)} needs your approval`, marked(rows), yellow));
    }
  }

  add(draw: Draw): void {
    this.#blocks.push({ draw });
  }

  note(text: string): void {
    this.add(prefixed(dim('· '), prose(text, dim)));
  }

  error(text: string): void {
    this.add(prefixed(red('! '), prose(text, red)));
  }

  render(width: number): string[] {
    return this.#blocks.flatMap((block) => {
      if (block.drawn?.width !== width) {
        block.drawn = { width, lines: [...block.draw(width).map((line) => clip(line, width)), ''] };
      }
      return block.drawn.lines;
    });
  }

  #addEntry(entry: Entry): void {
    const { type, contents } = entry.box;
    switch (entry.kind) {
      case 'user':
        this.add(prefixed(cyan('› '), prose(abridged(contents), bold)));
        break;
      case 'agent':
        // The stored text takes the place of what was streamed.
        this.#setDraft(contents);
        this.#draft = undefined;
        break;
      case 'call':
        this.add(callOf(entry.call));
        break;
      case 'result':
        this.add(resultOf(entry.call, entry.result));
        break;
      case 'file':
        this.note(`${entry.call ? `#${callNumber(entry.call)} returned` : 'Attached'} ${entry.file.name}`);
        break;
      case 'checkpoint':
        this.note('Older history was summarised for the model.');
        break;
      case 'search':
        this.note(`Web search: ${abridged(contents)}`);
        break;
      case 'note':
        this.note(`${type}: ${abridged(contents)}`);
    }
  }

  /** Of a script's calls, the log has only those that change files. */
  #addStep(call: Call, result: CallResult, script: Call): void {
    if (!result.changes?.length) return;
    const place = (this.#diffs.get(script) ?? 0) + 1;
    this.#diffs.set(script, place);
    if (place <= SCRIPT_DIFFS) this.add(prefixed('  ', resultOf(call, result)));
    if (place === SCRIPT_DIFFS + 1) this.note(`${callLabel(script)} changes more files (/show ${callNumber(script)}).`);
  }

  #setDraft(text: string): void {
    const block: Block = { draw: prefixed('• ', markdown(text)) };
    if (this.#draft) this.#blocks[this.#blocks.lastIndexOf(this.#draft.block)] = block;
    else this.#blocks.push(block);
    this.#draft = { block, text };
  }

  #removeDraft(): void {
    if (this.#draft) this.#blocks.splice(this.#blocks.lastIndexOf(this.#draft.block), 1);
    this.#draft = undefined;
  }
}

export function boldLabel(call: Call): string {
  return bold(callLabel(call));
}

/** The line that says how a call ended. */
export function endedLine(call: Call): string {
  const ending = call.result && endingText(call.result);
  return `${stateOf(call) === 'ok' ? green('✓') : red('✗')} ${boldLabel(call)}${ending ? ` ${ending}` : ''}`;
}

/** Draws a whole text with a bar in the first column. Replies and results are indented, so they cannot imitate it. */
export function frame(title: string, body: Draw, style = dim): Draw {
  return (width) => [
    style(`┌ ${bold(title)}`),
    ...body(Math.max(2, width - 2)).map((line) => `${style('│')} ${line}`),
    style('└'),
  ];
}

function callOf(call: Call): Draw {
  const head = `${cyan('▸')} ${boldLabel(call)}`;
  const code = scriptCode(call);
  return (width) => (code ? [head, ...code(width)] : [`${head} ${briefArguments(call)}`]);
}

function resultOf(call: Call, result: CallResult): Draw {
  const { status, script, changes = [] } = result;
  const ms = durationOf(call) ?? 0;
  const head =
    endedLine(call) +
    (ms >= 1000 ? dim(` ${duration(ms)}`) : '') +
    (script ? dim(` · ${countsText(script, call.script)}`) : '');
  const diffIsEnough = status === 'ok' && changes.length > 0 && isFileTool(call.name);
  // A script's first line says only that it threw, and its second what the error was.
  const firstLines = script && status === 'error' ? 2 : 1;
  const body = prefixed('  ', excerpt(diffIsEnough ? '' : resultText(result).trim(), callNumber(call), firstLines));
  const limit = { lines: DIFF_LINES, hint: `/show ${callNumber(call)}` };
  const diff = prefixed('  ', marked(diffRows(changes, { limit })));
  return (width) => [head, ...body(width).map(dim), ...diff(width)];
}

function abridged(text: string): string {
  const left = text.length - MESSAGE_CHARS;
  return left > 0 ? `${text.slice(0, MESSAGE_CHARS).toWellFormed()}… (${count(left, 'more character')})` : text;
}

/** Draws a short result whole. Of a long one it draws the first lines and the last few, which usually hold the outcome. */
function excerpt(text: string, number: string, firstLines: number): Draw {
  const lines = text ? text.split('\n') : [];
  const hint = `/show ${number}`;
  if (lines.length > RESULT_LINES + 1) {
    const row = (line: string) => safe(line.slice(0, 500));
    const gap = `… ${count(lines.length - RESULT_LINES, 'more line')} (${hint})`;
    const rows = [...lines.slice(0, firstLines).map(row), gap, ...lines.slice(firstLines - RESULT_LINES).map(row)];
    return () => rows;
  }
  if (text.length > 400) return prose(`${oneLine(text, 300)} (${hint})`);
  return text ? prose(text) : () => [];
}
