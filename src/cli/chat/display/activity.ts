import type { ConversationStatus } from '../../../client/index.js';
import { type Call, type ConversationView, isThinking, lastLine, latestThought, stateOf } from '../../../view/index.js';
import { type FoldedChange, requestGroup } from '../../../view/script-folding.js';
import { countsText } from '../../../view/script-summary.js';
import { briefArguments, callNumber, runTime } from '../../output/call-text.js';
import { retryText } from '../../output/report.js';
import { bold, cyan, dim, red, yellow } from '../../output/style.js';
import { count, oneLine } from '../../output/terminal.js';
import { plainQuestion } from '../slash/answers.js';
import { prefixed, prose } from './layout.js';
import { boldLabel, endedLine } from './log.js';
import { foldedLines } from './script.js';

export const FRAME_MS = 100;
/** How many rows of a reasoning summary are shown, and enough text to fill them on any screen. */
const THOUGHT_ROWS = 3;
const THOUGHT_CHARS = 2000;
/** How many of a script's calls are shown beneath it. */
const SCRIPT_ROWS = 4;
const PROMPT_ROWS = 6;
/** A script's boxes add nothing to the log, so a chat that reads more than this many says that it is still reading. */
const LONG_HISTORY = 1000;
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
    return (
      status !== undefined &&
      (status.state === 'running' || status.calls.some(({ approval, question }) => !approval && !question))
    );
  }

  show(change: FoldedChange): void {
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
    if (!status)
      return this.#view.boxes.length > LONG_HISTORY
        ? [dim(`Reading the history: ${this.#view.boxes.length} boxes…`)]
        : [];
    const spinner = cyan(SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length));
    // A script with no name ended before the log's first box, and is known only through calls that have outlived it.
    const calls = [...pendingCalls].flatMap((call) => (call.script && !call.name ? [...call.script.open] : call));
    const requests = groupedRequests(calls);
    const plain = plainQuestion(status.calls);
    // Each is drawn only if there is room for it, since thousands of calls can outlive a script.
    const items = [
      ...requests.map(
        ({ call, others }) =>
          () =>
            call.question
              ? questionLines(call, others, call.callId === plain?.callId)
              : askingLines(call, others, this.#rules.get(call)),
      ),
      ...status.queued.map((text) => () => [dim(`› queued: ${oneLine(text, width) || '(attachments)'}`)]),
      ...calls
        .filter((call) => stateOf(call) === 'running')
        .map((call) => (room: number) => this.#runningLines(call, spinner, now, room)),
      ...calls.filter(({ result }) => result).map((call) => () => [endedLine(call)]),
    ];
    const thinking = isThinking(status) ? thinkingLines(spinner, draft ? '' : reasoning, width) : [];
    // On a low screen, the calls matter more than the reasoning.
    const lines = thinking.slice(0, Math.max(1, Math.floor(height / 3)));
    const failure = failureLines(status, width, now);
    for (const [index, draw] of items.entries()) {
      // A script's calls give way to the first line of whatever follows it.
      const item = draw(height - lines.length - failure.length - (items.length - index));
      if (lines.length + item.length + failure.length >= height) {
        lines.push(dim(`… and ${items.length - index} more (/jobs lists ${count(status.calls.length, 'open call')})`));
        break;
      }
      lines.push(...item);
    }
    return [...lines, ...failure];
  }

  #runningLines(call: Call, spinner: string, now: number, room: number): string[] {
    const age = cyan(runTime(call.startedAt ?? now, call, now));
    const { script } = call;
    const head = `${spinner} ${boldLabel(call)} ${age} ${script ? countsText(script.counts, script) : (this.#briefs.get(call) ?? '')}`;
    const latest = this.#latest.get(call);
    const lines = call.terminal?.prompt
      ? [head, ...promptLines(call, call.terminal.prompt, room - 1)]
      : latest
        ? [head, dim(`  ${latest}`)]
        : [head];
    return script ? [...lines, ...foldedLines(script, Math.min(SCRIPT_ROWS, room - lines.length))] : lines;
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

/** The calls that wait for a person. Of a script's calls to one tool, the first stands for the others. */
function groupedRequests(calls: readonly Call[]): { call: Call; others: number }[] {
  const groups = new Map<string, { call: Call; others: number }>();
  for (const call of calls.filter((each) => stateOf(each) === 'asking')) {
    const group = groups.get(requestGroup(call));
    if (group) group.others += 1;
    else groups.set(requestGroup(call), { call, others: 0 });
  }
  return [...groups.values()];
}

function askingLines(call: Call, others: number, rule: string | undefined): string[] {
  const number = callNumber(call);
  const forAll = `${bold(`/approve all ${number}`)} or ${bold(`/deny all ${number}`)}`;
  return [
    yellow(`? ${boldLabel(call)} waits for you${others > 0 ? `, and ${others} more after it` : ''}`),
    `  ${bold(`/approve ${number}`)} or ${bold(`/deny ${number}`)} ${dim(`[reason] · /show ${number} prints it again · /edit ${number}`)}`,
    ...(call.parent === undefined ? [] : [`  ${forAll} ${dim("for all of its script's calls to this tool")}`]),
    ...(rule === undefined
      ? []
      : [`  ${bold(`/always ${number}`)} ${dim('always allows in this project:')} ${oneLine(rule)}`]),
  ];
}

/** With `isPlain`, a line that is no command answers it. */
function questionLines(call: Call, others: number, isPlain: boolean): string[] {
  const number = callNumber(call);
  const { text = '', schema, url } = call.question ?? {};
  const command = bold(`/answer ${number}${schema || url ? '' : ' TEXT'}`);
  return [
    yellow(`? ${boldLabel(call)} asks${others > 0 ? `, and ${others} more after it` : ''}: ${oneLine(text)}`),
    `  ${isPlain ? 'Type your answer' : command}, or ${bold(`/decline ${number}`)}`,
  ];
}

/** The end of a command's prompt, and how to answer it. */
function promptLines(call: Call, prompt: string, room: number): string[] {
  const rows = prompt.split('\n').slice(-Math.max(1, Math.min(PROMPT_ROWS, room - 2)));
  const command = `/input ${callNumber(call)}`;
  return [
    ...rows.map((row) => yellow(`  ${oneLine(row, 300)}`)),
    `  ${bold(`${command} TEXT`)} ${dim(`answers it · ${command} hides what you type`)}`,
  ];
}

function failureLines({ stall, retry }: ConversationStatus, width: number, now: number): string[] {
  const draw = (text: string, colour: typeof red) => prefixed(colour('! '), prose(text, colour))(width);
  if (stall?.code === 'restored') return draw('Stalled (restored). Check what has happened since, then /retry.', red);
  const remedy = stall?.code === 'budget_exceeded' ? '/budget TOKENS sets a larger one' : '/retry, or send a message';
  if (stall) return draw(`Stalled (${stall.code}). Nothing is lost: ${remedy}.`, red);
  return retry ? draw(`${retryText(retry, now)} /retry tries now.`, yellow) : [];
}
