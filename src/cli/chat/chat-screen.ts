import { setTimeout as sleep } from 'node:timers/promises';
import { type Component, Editor, isKeyRelease, matchesKey, type TUI, visibleWidth } from '@earendil-works/pi-tui';
import { messageOf } from '../../base/errors.js';
import type { Attachment, Conversation, ConversationEvent } from '../../index.js';
import { ConversationView, isBusy } from '../../view/index.js';
import { callNumber } from '../output/call-text.js';
import { oneLine } from '../output/terminal.js';
import { Activity, FRAME_MS } from './activity.js';
import { completion } from './completion.js';
import { clip, safe } from './layout.js';
import type { Log } from './log.js';
import { type CommandContext, commandIn } from './slash-commands.js';
import { dim, editorTheme, yellow } from './style.js';

/** How long leaving waits for a line that is still being acted on. */
const LEAVE_WITHIN_MS = 2000;

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** One conversation on the screen: its log, what is going on, the input line and a footer. */
export class ChatScreen implements Component, CommandContext {
  readonly chat: Conversation;
  readonly log: Log;
  readonly attachments: Attachment[] = [];
  readonly #tui: TUI;
  readonly #editor: Editor;
  readonly #view: ConversationView;
  readonly #activity: Activity;
  readonly #left = new AbortController();
  /** Lines are acted on in the order typed, so a message never overtakes the file attached before it. */
  #acting: Promise<unknown> = Promise.resolve();
  #warnedOfLeaving = false;

  /** The log starts after box `after`. */
  constructor(tui: TUI, chat: Conversation, log: Log, after: number) {
    this.chat = chat;
    this.log = log;
    this.#tui = tui;
    this.#view = new ConversationView({ after });
    this.#activity = new Activity(this.#view);
    this.#editor = new Editor(tui, editorTheme, { paddingX: 2, autocompleteMaxVisible: 6 });
    this.#editor.setAutocompleteProvider(completion());
    this.#editor.onSubmit = (line) => this.submit(line);
    tui.addChild(this);
    tui.setFocus(this.#editor);
    tui.addInputListener((key) => (this.#press(key) ? { consume: true } : undefined));
  }

  /** Shows the conversation until the user leaves or the runtime closes. */
  async run(): Promise<void> {
    const after = this.#view.lastBoxId;
    const frames = setInterval(() => this.#activity.animated && this.#tui.requestRender(), FRAME_MS);
    try {
      for await (const event of this.chat.events({ after, changes: true, signal: this.#left.signal }))
        this.#show(event);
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
        // A refused message goes back into the input line, so that the user need not type it again.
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
    for (const change of this.#view.apply(event)) {
      this.log.show(change);
      this.#activity.show(change);
      if (change.type === 'entry' && change.entry.kind === 'user') {
        this.#editor.addToHistory(safe(change.entry.box.contents));
      }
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

  /** Returns true if the key is handled here, and false if it should go to the input line. */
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
    return isBusy(this.chat.status());
  }

  #footer(width: number): string {
    if (this.#warnedOfLeaving) return yellow('  Leaving interrupts the work. Press it again to leave.');
    const { usage, calls } = this.#view.status ?? this.chat.status();
    const first = calls.find(({ approval }) => !approval);
    const hints = [this.#busy && 'Esc stops', first && `/cancel ${callNumber(first)}`, '/help'];
    const left = `  ${hints.filter(Boolean).join(' · ')}`;
    const cached = usage.cachedInputTokens > 0 ? ` (${compact.format(usage.cachedInputTokens)} cached)` : '';
    const right = `tokens: ${compact.format(usage.inputTokens)} in${cached}, ${compact.format(usage.outputTokens)} out`;
    return dim(`${left}${' '.repeat(Math.max(2, width - visibleWidth(left + right) - 2))}${right}`);
  }
}
