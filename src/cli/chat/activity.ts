import type { ConversationEvent, ConversationStatus, OpenCall } from '../../index.js';
import { readToolBox } from '../../state/index.js';
import { briefArguments, callLabel, callNumber } from '../call-text.js';
import { oneLine } from '../terminal.js';
import { count, duration, hang, prose } from './layout.js';
import { bold, cyan, dim, green, red, yellow } from './style.js';

export const FRAME_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** What is known of a call until its result is in the log. */
interface Watched {
  label?: string;
  about?: string;
  latest?: string;
  /** Its result is stored, and waits for the model to finish writing. */
  ended?: 'ok' | 'error';
}

/** What is going on just now: the model, each open call, queued messages, and a stall. */
export class Activity {
  readonly #calls = new Map<string, Watched>();
  readonly #queued = new Set<string>();
  #status: ConversationStatus;

  constructor(status: ConversationStatus) {
    this.#status = status;
  }

  /** Whether anything on show moves with time. */
  get moving(): boolean {
    return this.#status.state === 'running' || this.#status.calls.some(({ approval }) => !approval);
  }

  show(event: ConversationEvent): void {
    if (event.type === 'status') this.#status = event.status;
    if (event.type === 'output') this.#update(event.callId, { latest: lastLine(event.text) });
    if (event.type !== 'box' && event.type !== 'queued') return;
    const tool = readToolBox(event.box);
    if (tool?.kind === 'call') {
      this.#update(tool.callId, { label: callLabel(tool.name, tool.callId), about: briefArguments(tool.arguments) });
    } else if (tool?.kind === 'message') {
      // A message that was queued comes again as a box, by when it may not be the latest.
      if (event.type === 'queued' || !this.#queued.delete(`${tool.callId}/${tool.index}`)) {
        this.#update(tool.callId, { latest: lastLine(tool.message) });
      }
      if (event.type === 'queued') this.#queued.add(`${tool.callId}/${tool.index}`);
    } else if (tool && event.type === 'queued') {
      this.#update(tool.callId, { ended: tool.status });
    } else if (tool) {
      this.#calls.delete(tool.callId);
    }
  }

  /** At most about `height` lines: what moves must stay on the screen, or each frame would redraw the whole log. */
  render(width: number, height: number, now: number): string[] {
    const { state, stall, calls, queued } = this.#status;
    const spinner = cyan(SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length));
    const items = [
      ...calls.filter(({ approval }) => approval).map(question),
      ...queued.map((text) => [dim(`› queued: ${oneLine(text, width) || '(attachments)'}`)]),
      ...calls.filter(({ approval }) => !approval).map((call) => this.#running(call, spinner, now)),
      ...[...this.#calls.values()].flatMap(({ ended, label = 'call' }) =>
        ended ? [[`${ended === 'ok' ? green('✓') : red('✗')} ${bold(label)}`]] : [],
      ),
    ];
    const lines = state === 'running' ? [`${spinner} ${dim('Working')}`] : [];
    for (const [index, item] of items.entries()) {
      if (lines.length + item.length >= height) {
        lines.push(dim(`… and ${items.length - index} more (/calls lists ${count(calls.length, 'open call')})`));
        break;
      }
      lines.push(...item);
    }
    if (!stall) return lines;
    const remedy = `Stalled (${stall.code}). Nothing is lost: /retry, or send a message.`;
    return [...lines, ...hang(red('! '), prose(remedy, red))(width)];
  }

  #running({ callId, name, calledAt }: OpenCall, spinner: string, now: number): string[] {
    const { about = '', latest } = this.#calls.get(callId) ?? {};
    const head = `${spinner} ${bold(callLabel(name, callId))} ${cyan(duration(now - calledAt))} ${about}`;
    return latest ? [head, dim(`  ${latest}`)] : [head];
  }

  #update(callId: string, news: Watched): void {
    this.#calls.set(callId, { ...this.#calls.get(callId), ...news });
  }
}

function question({ callId, name }: OpenCall): string[] {
  const number = callNumber(callId);
  return [
    yellow(`? ${bold(callLabel(name, callId))} waits for you`),
    `  ${bold(`/approve ${number}`)} or ${bold(`/deny ${number}`)} ${dim(`[reason] · /show ${number} prints it again`)}`,
  ];
}

/** A progress bar redraws itself after a carriage return, so that starts a line too. */
function lastLine(text: string): string {
  return oneLine(
    text
      .trimEnd()
      .split(/[\r\n]/)
      .at(-1) ?? '',
    300,
  );
}
