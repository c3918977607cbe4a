import { setTimeout as sleep } from 'node:timers/promises';
import { type Component, Editor, isKeyRelease, matchesKey, type TUI, visibleWidth } from '@earendil-works/pi-tui';
import { messageOf } from '../../boxes/errors.js';
import type { Attachment, Conversation, ConversationEvent } from '../../index.js';
import { USER_MESSAGE } from '../../state/index.js';
import { callNumber } from '../call-text.js';
import { oneLine } from '../terminal.js';
import { Activity, FRAME_MS } from './activity.js';
import { completion } from './completion.js';
import { clip, safe } from './layout.js';
import type { Log } from './log.js';
import { commandIn, type Desk } from './slash-commands.js';
import { dim, editorTheme, yellow } from './style.js';

/** How long leaving waits for a line that is still being acted on. */
const LEAVE_WITHIN_MS = 2000;

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** One conversation on the screen: its log, what is going on, the input line and a footer. */
export class View implements Component, Desk {
  readonly chat: Conversation;
  readonly log: Log;
  readonly attachments: Attachment[] = [];
  readonly #tui: TUI;
  readonly #editor: Editor;
  readonly #activity: Activity;
  readonly #left = new AbortController();
  /** Lines are acted on in the order typed, so a message never overtakes the file attached before it. */
  #acting: Promise<unknown> = Promise.resolve();
  #warnedOfLeaving = false;
  #stallShown: string | undefined;

  constructor(tui: TUI, chat: Conversation, log: Log) {
    this.chat = chat;
    this.log = log;
    this.#tui = tui;
    this.#activity = new Activity(chat.status());
    this.#editor = new Editor(tui, editorTheme, { paddingX: 2, autocompleteMaxVisible: 6 });
    this.#editor.setAutocompleteProvider(completion());
    this.#editor.onSubmit = (line) => this.submit(line);
    tui.addChild(this);
    tui.setFocus(this.#editor);
    tui.addInputListener((key) => (this.#press(key) ? { consume: true } : undefined));
  }

  /** Shows the conversation from box `after` on, until the user leaves or the runtime closes. */
  async run(after: number): Promise<void> {
    const frames = setInterval(() => this.#activity.moving && this.#tui.requestRender(), FRAME_MS);
    try {
      for await (const event of this.chat.events({ after, signal: this.#left.signal })) this.#show(event);
    } finally {
      clearInterval(frames);
      this.leave();
    }
  }

  submit(line: string): void {
    const command = commandIn(line);
    this.#act(async () => {
      try {
        await (command ? command(this) : this.#send(line.replace(/^\/(?=\/[a-z]+(\s|$))/i, '')));
      } catch (error) {
        // A message that is refused is given back, to be mended and not typed again.
        if (!command && !this.#editor.getText()) this.#editor.setText(safe(line));
        throw error;
      }
    });
  }

  leave(): void {
    this.#left.abort();
    this.#tui.requestRender();
  }

  render(width: number): string[] {
    const log = this.log.render(width);
    if (this.#left.signal.aborted) return log.slice(0, -1);
    const input = [
      ...this.attachments.map(({ name }) => dim(`+ ${oneLine(name)} goes with your next message`)),
      ...this.#editor.render(Math.max(width, 10)),
      this.#footer(width),
    ];
    const activity = this.#activity.render(width, this.#tui.terminal.rows - input.length - 4, Date.now());
    return log.concat([...activity, ...input].map((line) => clip(line, width)));
  }

  invalidate(): void {
    this.#editor.invalidate();
  }

  #show(event: ConversationEvent): void {
    this.log.show(event);
    this.#activity.show(event);
    if (event.type === 'box' && event.box.type === USER_MESSAGE) this.#editor.addToHistory(safe(event.box.contents));
    if (event.type === 'status') {
      const message = event.status.stall?.message;
      if (message && message !== this.#stallShown) this.log.error(message);
      this.#stallShown = message;
    }
    this.#tui.requestRender();
  }

  async #send(text: string): Promise<void> {
    if (!text && this.attachments.length === 0) return;
    await this.chat.send(text, { attachments: this.attachments });
    this.attachments.length = 0;
  }

  #act(action: () => Promise<void>): void {
    this.#acting = this.#acting
      .then(action)
      .catch((error) => this.log.error(messageOf(error)))
      .then(() => this.#tui.requestRender());
  }

  /** Returns whether the key is dealt with, and so is not for the input line. */
  #press(key: string): boolean {
    if (isKeyRelease(key)) return true;
    const warned = this.#warnedOfLeaving;
    this.#warnedOfLeaving = false;
    this.#tui.requestRender();
    const empty = this.#editor.getText() === '';
    if (matchesKey(key, 'escape') && !this.#editor.isShowingAutocomplete()) {
      if (this.#busy) this.#act(() => this.chat.stop().then(() => this.log.note('Stopped.')));
    } else if (matchesKey(key, 'ctrl+c') && !empty) {
      this.#editor.setText('');
    } else if (matchesKey(key, 'ctrl+c') || (matchesKey(key, 'ctrl+d') && empty)) {
      if (this.#busy && !warned) this.#warnedOfLeaving = true;
      else void Promise.race([this.#acting, sleep(LEAVE_WITHIN_MS)]).then(() => this.leave());
    } else {
      return false;
    }
    return true;
  }

  get #busy(): boolean {
    const { state, calls } = this.chat.status();
    return state === 'running' || calls.length > 0;
  }

  #footer(width: number): string {
    if (this.#warnedOfLeaving) return yellow('  Leaving interrupts the work. Press it again to leave.');
    const { usage, calls } = this.chat.status();
    const first = calls.find(({ approval }) => !approval);
    const hints = [this.#busy && 'Esc stops', first && `/cancel ${callNumber(first.callId)}`, '/help'];
    const left = `  ${hints.filter(Boolean).join(' · ')}`;
    const cached = usage.cachedInputTokens > 0 ? ` (${compact.format(usage.cachedInputTokens)} cached)` : '';
    const right = `tokens: ${compact.format(usage.inputTokens)} in${cached}, ${compact.format(usage.outputTokens)} out`;
    return dim(`${left}${' '.repeat(Math.max(2, width - visibleWidth(left + right) - 2))}${right}`);
  }
}
