import type { ConversationStatus } from '../../../client/index.js';
import {
  type Call,
  type Change,
  type ConversationView,
  isThinking,
  lastLine,
  latestThought,
  stateOf,
} from '../../../view/index.js';
import { briefArguments, callNumber } from '../../output/call-text.js';
import { retryText } from '../../output/report.js';
import { bold, cyan, dim, red, yellow } from '../../output/style.js';
import { count, duration, oneLine } from '../../output/terminal.js';
import { prefixed, prose } from './layout.js';
import { boldLabel, endedLine } from './log.js';

export const FRAME_MS = 100;
/** How many rows of a reasoning summary are shown, and enough text to fill them on any screen. */
const THOUGHT_ROWS = 3;
const THOUGHT_CHARS = 2000;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** The lines under the log, which say what is going on now: the model, each call, the inbox, and a failure. */
export class Activity {
  readonly #view: ConversationView;
  /** The newest line from each call, whether it came as progress or as output. */
  readonly #latest = new WeakMap<Call, string>();
  /** Parsing a call's arguments again for every frame would be slow when they are large. */
  readonly #briefs = new WeakMap<Call, string>();
  /** The rule that `/always` would keep, for the calls that have one. */
  readonly #rules = new WeakMap<Call, string | undefined>();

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
      this.#briefs.set(change.entry.call, briefArguments(change.entry.call));
    }
  }

  offerRule(call: Call, rule: string | undefined): void {
    this.#rules.set(call, rule);
  }

  /** At most about `height` lines. If an animated line scrolled off the screen, every frame would redraw the whole log. */
  render(width: number, height: number, now: number): string[] {
    const { status, draft, reasoning, pendingCalls } = this.#view;
    if (!status) return [];
    const spinner = cyan(SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length));
    const calls = [...pendingCalls];
    const items = [
      ...calls.filter((call) => stateOf(call) === 'asking').map((call) => askingLines(call, this.#rules.get(call))),
      ...status.queued.map((text) => [dim(`› queued: ${oneLine(text, width) || '(attachments)'}`)]),
      ...calls.filter((call) => stateOf(call) === 'running').map((call) => this.#runningLines(call, spinner, now)),
      ...calls.filter(({ result }) => result).map((call) => [endedLine(call)]),
    ];
    const thinking = isThinking(status) ? thinkingLines(spinner, draft ? '' : reasoning, width) : [];
    // On a low screen, the calls matter more than the reasoning.
    const lines = thinking.slice(0, Math.max(1, Math.floor(height / 3)));
    const failure = failureLines(status, width, now);
    for (const [index, item] of items.entries()) {
      if (lines.length + item.length + failure.length >= height) {
        lines.push(dim(`… and ${items.length - index} more (/jobs lists ${count(status.calls.length, 'open call')})`));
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

/** The newest heading of the model's summary of its reasoning, and the end of what follows that heading. */
function thinkingLines(spinner: string, reasoning: string, width: number): string[] {
  const recent = reasoning.slice(-THOUGHT_CHARS).toWellFormed();
  const heading = [...recent.matchAll(/^\*\*[^*\n]*\**$/gm)].at(-1);
  const title = oneLine(latestThought(heading?.[0] ?? ''), width);
  const body = recent
    .slice(heading ? heading.index + heading[0].length : 0)
    .replace(/\s+/g, ' ')
    .trim();
  const rows = body ? prefixed('  ', prose(body, dim))(width).slice(-THOUGHT_ROWS) : [];
  return [`${spinner} ${dim(title ? `Working: ${title}` : 'Working')}`, ...rows];
}

function askingLines(call: Call, rule: string | undefined): string[] {
  const number = callNumber(call);
  return [
    yellow(`? ${boldLabel(call)} waits for you`),
    `  ${bold(`/approve ${number}`)} or ${bold(`/deny ${number}`)} ${dim(`[reason] · /show ${number} prints it again`)}`,
    ...(rule === undefined
      ? []
      : [`  ${bold(`/always ${number}`)} ${dim('always allows in this project:')} ${oneLine(rule)}`]),
  ];
}

function failureLines({ stall, retry }: ConversationStatus, width: number, now: number): string[] {
  const draw = (text: string, colour: typeof red) => prefixed(colour('! '), prose(text, colour))(width);
  const remedy = stall?.code === 'budget_exceeded' ? '/budget TOKENS sets a larger one' : '/retry, or send a message';
  if (stall) return draw(`Stalled (${stall.code}). Nothing is lost: ${remedy}.`, red);
  return retry ? draw(`${retryText(retry, now)} /retry tries now.`, yellow) : [];
}
