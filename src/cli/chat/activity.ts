import type { ConversationStatus } from '../../index.js';
import {
  type Call,
  type Change,
  type ConversationView,
  isThinking,
  lastLine,
  latestThought,
  stateOf,
} from '../../view/index.js';
import { briefArguments, callNumber } from '../output/call-text.js';
import { retryText } from '../output/report.js';
import { duration, oneLine } from '../output/terminal.js';
import { count, prefixed, prose } from './layout.js';
import { boldLabel, endedLine } from './log.js';
import { bold, cyan, dim, red, yellow } from './style.js';

export const FRAME_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** The lines under the log, which say what is going on now: the model, each call, queued messages, and a failure. */
export class Activity {
  readonly #view: ConversationView;
  /** The newest line from each call, whether it came as progress or as output. */
  readonly #latest = new WeakMap<Call, string>();
  /** Parsing a call's arguments again for every frame would be slow when they are large. */
  readonly #briefs = new WeakMap<Call, string>();

  constructor(view: ConversationView) {
    this.#view = view;
  }

  /** Whether a spinner or a timer is shown, so that the lines must be drawn again for every frame. */
  get animated(): boolean {
    const { status } = this.#view;
    return status !== undefined && (status.state === 'running' || status.calls.some(({ approval }) => !approval));
  }

  show(change: Change): void {
    if (change.type === 'progress' || change.type === 'output') {
      this.#latest.set(change.call, oneLine(lastLine(change.text), 300));
    } else if (change.type === 'entry' && change.entry.kind === 'call') {
      this.#briefs.set(change.entry.call, briefArguments(change.entry.call.arguments));
    }
  }

  /** At most about `height` lines. If an animated line scrolled off the screen, every frame would redraw the whole log. */
  render(width: number, height: number, now: number): string[] {
    const { status, draft, reasoning, pendingCalls } = this.#view;
    if (!status) return [];
    const spinner = cyan(SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length));
    const calls = [...pendingCalls];
    const items = [
      ...calls.filter((call) => stateOf(call) === 'asking').map(askingLines),
      ...status.queued.map((text) => [dim(`› queued: ${oneLine(text, width) || '(attachments)'}`)]),
      ...calls.filter((call) => stateOf(call) === 'running').map((call) => this.#runningLines(call, spinner, now)),
      ...calls.filter(({ result }) => result).map((call) => [endedLine(call)]),
    ];
    const thought = draft ? '' : oneLine(latestThought(reasoning), width);
    const lines = isThinking(status) ? [`${spinner} ${dim(thought ? `Working: ${thought}` : 'Working')}`] : [];
    const failure = failureLines(status, width, now);
    for (const [index, item] of items.entries()) {
      if (lines.length + item.length + failure.length >= height) {
        lines.push(dim(`… and ${items.length - index} more (/calls lists ${count(status.calls.length, 'open call')})`));
        break;
      }
      lines.push(...item);
    }
    return [...lines, ...failure];
  }

  #runningLines(call: Call, spinner: string, now: number): string[] {
    const age = cyan(duration(now - (call.startedAt ?? now)));
    const head = `${spinner} ${boldLabel(call)} ${age} ${this.#briefs.get(call) ?? ''}`;
    const latest = this.#latest.get(call);
    return latest ? [head, dim(`  ${latest}`)] : [head];
  }
}

function askingLines(call: Call): string[] {
  const number = callNumber(call);
  return [
    yellow(`? ${boldLabel(call)} waits for you`),
    `  ${bold(`/approve ${number}`)} or ${bold(`/deny ${number}`)} ${dim(`[reason] · /show ${number} prints it again`)}`,
  ];
}

function failureLines({ stall, retry }: ConversationStatus, width: number, now: number): string[] {
  const draw = (text: string, colour: typeof red) => prefixed(colour('! '), prose(text, colour))(width);
  const remedy = stall?.code === 'budget_exceeded' ? '/budget TOKENS sets a larger one' : '/retry, or send a message';
  if (stall) return draw(`Stalled (${stall.code}). Nothing is lost: ${remedy}.`, red);
  return retry ? draw(`${retryText(retry, now)} /retry tries now.`, yellow) : [];
}
