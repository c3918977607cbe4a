import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Component, Editor, isKeyRelease, matchesKey, type TUI } from '@earendil-works/pi-tui';
import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.js';
import type { Attachment, ConversationApi, OpenCall } from '../../client/index.js';
import type { ConversationView } from '../../view/index.js';
import { outsideScripts } from '../output/script-text.js';
import { dim, yellow } from '../output/style.js';
import { count, oneLine } from '../output/terminal.js';
import { FRAME_MS } from './display/activity.js';
import { footer } from './display/footer.js';
import type { Header } from './display/header.js';
import { HiddenLine } from './display/hidden-line.js';
import { clip, safe } from './display/layout.js';
import type { Log } from './display/log.js';
import { type Choice, Picker } from './display/picker.js';
import { editorTheme } from './display/theme.js';
import type { Link } from './link.js';
import { mentionedFiles } from './mentions.js';
import { OwnCommands, ownCommandIn } from './own-commands.js';
import { type Display, ShownConversation } from './shown-conversation.js';
import { answerWith, plainQuestion } from './slash/answers.js';
import { asTyped, commandIn, messageIn, readFiles } from './slash/commands.js';
import { completion } from './slash/completion.js';
import type { CommandContext } from './slash/context.js';
import { inputIn, prepareInput } from './slash/input.js';

/** How long leaving waits for a line that is still being acted on. */
const LEAVE_WITHIN_MS = 2000;
const UNSENT_ROWS = 3;

/** The chat's screen: the log, what is going on, the input line and a footer. It acts on what the user types. */
export class ChatScreen implements Component, CommandContext {
  readonly log: Log;
  readonly ownCommands: OwnCommands;
  readonly attachments: Attachment[] = [];
  /** The messages that were entered, and are not yet known to be stored. */
  readonly unsent: string[] = [];
  readonly #tui: TUI;
  readonly #editor: Editor;
  readonly #display: Display;
  readonly #left = new AbortController();
  /** Lines are acted on in the order typed, so a message never overtakes the file attached before it. */
  readonly #inOrder = pLimit(1);
  #shown: ShownConversation;
  /** Resolves once the last conversation has been left, and the log is ready for the present one. */
  #switched = Promise.resolve();
  /** What takes the keys in place of the input line. */
  #picker: Picker | HiddenLine | undefined;
  /** The question that was on the screen when the user began to type the present line. */
  #answering: OpenCall | undefined;

  constructor(tui: TUI, shown: ShownConversation, log: Log) {
    this.#shown = shown;
    this.log = log;
    this.#tui = tui;
    this.#editor = new Editor(tui, editorTheme, { paddingX: 2, autocompleteMaxVisible: 6 });
    this.#editor.setAutocompleteProvider(completion(this));
    this.#editor.onSubmit = (line) => this.submit(line, 'typed');
    this.#display = {
      redraw: () => tui.requestRender(),
      ring: () => tui.terminal.write('\x07'),
      remember: (message) => this.#editor.addToHistory(safe(asTyped(message))),
      act: (action) => this.#act(action),
    };
    this.ownCommands = new OwnCommands(log, this.#display.redraw);
    tui.addChild(this);
    tui.setFocus(this.#editor);
    tui.addInputListener((key) => (this.#press(key) ? { consume: true } : undefined));
  }

  get shown(): ShownConversation {
    return this.#shown;
  }

  get link(): Link {
    return this.#shown.link;
  }

  get chat(): ConversationApi {
    return this.link.chat;
  }

  get view(): ConversationView {
    return this.#shown.view;
  }

  get header(): Header {
    return this.#shown.header;
  }

  get workspace(): string | undefined {
    return this.link.workspace;
  }

  get folder(): string {
    return this.workspace ?? process.cwd();
  }

  /** Shows conversations until the user leaves or `interrupted` aborts. */
  async run(interrupted: AbortSignal): Promise<void> {
    const isAnimated = () => this.#shown.activity.animated || this.ownCommands.running;
    const frames = setInterval(() => isAnimated() && this.#tui.requestRender(), FRAME_MS);
    const signal = AbortSignal.any([interrupted, this.#left.signal]);
    try {
      for (let followed: ShownConversation | undefined; followed !== this.#shown; await this.#switched) {
        followed = this.#shown;
        await followed.follow(this.#display, signal);
      }
    } finally {
      clearInterval(frames);
      this.leave();
      await this.ownCommands.end();
    }
  }

  /** The command's argument may come from another program, so `!` and `@` mean nothing in it. */
  submit(line: string, source: 'typed' | 'argument'): void {
    const own = source === 'typed' ? ownCommandIn(line) : undefined;
    if (own) {
      this.#editor.addToHistory(safe(line));
      this.#act(() => this.ownCommands.start(own.command, this.folder, own.shared));
      return;
    }
    const input = inputIn(line);
    // This does not wait for earlier lines, or a password that is typed next would be sent as a message.
    if (input !== undefined) {
      this.#act(prepareInput(this, input));
      return;
    }
    const command = commandIn(line);
    const isMessage = !command && line !== '';
    const answers = isMessage && this.attachments.length === 0 ? this.#answering : undefined;
    this.#answering = undefined;
    if (isMessage) this.unsent.push(line);
    this.#act(async () => {
      try {
        const mentioned = () => (source === 'typed' ? mentionedFiles(line, this.folder) : Promise.resolve([]));
        if (command) await command(this, mentioned);
        else if (answers) await answerWith(this, answers, messageIn(line));
        else await this.send(messageIn(line), await mentioned());
      } catch (error) {
        if (isMessage) this.fill(line);
        throw error;
      } finally {
        if (isMessage) this.unsent.shift();
      }
    });
  }

  async send(text: string, mentioned: readonly string[], more: readonly Attachment[] = []): Promise<void> {
    const commands = this.ownCommands.forMessage();
    const files = await readFiles(mentioned.map((path) => join(this.folder, path)));
    const named = files.map((file, at) => ({ ...file, name: mentioned[at] ?? file.name }));
    const attachments = [...commands.attachments, ...this.attachments, ...more, ...named];
    if (!text && attachments.length === 0) return;
    await this.chat.send(text, { attachments });
    this.attachments.length = 0;
    commands.sent();
  }

  async switchTo(link: Link): Promise<void> {
    const next = await ShownConversation.open(link, this.log);
    if (this.#left.signal.aborted) return void (await next.leave());
    const last = this.#shown;
    this.#shown = next;
    this.#switched = last.leave().then((leaving) => {
      if (leaving) this.log.note(leaving);
      next.introduce();
    });
    await this.#switched;
  }

  async pick(choice: Choice): Promise<string | undefined> {
    this.#picker = new Picker(choice, this.#display.redraw);
    this.#tui.requestRender();
    const { value, laterKeys } = await this.#picker.picked;
    this.#picker = undefined;
    for (const key of laterKeys) if (!this.#press(key)) this.#editor.handleInput(key);
    return value;
  }

  /** If the input line is taken, Up recalls the line. */
  fill(line: string): void {
    if (this.#editor.getText()) this.#editor.addToHistory(safe(line));
    else this.#editor.setText(safe(line));
  }

  askHidden(title: string): Promise<string | undefined> {
    const line = new HiddenLine(title, () => {
      this.#picker = undefined;
    });
    this.#picker = line;
    return line.entered;
  }

  leave(): void {
    this.#left.abort();
    this.#picker?.close();
    this.#tui.requestRender();
  }

  render(width: number): string[] {
    const log = this.log.render(width);
    if (this.#left.signal.aborted) return log.slice(0, -1);
    const now = Date.now();
    const input = this.#picker?.render(width) ?? this.#inputLines(width, now);
    const activity = this.#shown.activity.render(width, this.#tui.terminal.rows - input.length - 4, now);
    return log.concat([...activity, ...input].map((line) => clip(line, width)));
  }

  invalidate(): void {
    this.#editor.invalidate();
  }

  #inputLines(width: number, now: number): string[] {
    const { status } = this.view;
    const { connected } = this.#shown;
    const [border = '', ...editor] = this.#editor.render(Math.max(width, 10));
    return [
      ...(connected ? [] : this.unsent.slice(-UNSENT_ROWS).map((text) => dim(`› not sent yet: ${oneLine(text)}`))),
      ...this.ownCommands.render(now),
      ...this.attachments.map(({ name }) => dim(`+ ${oneLine(name)} goes with your next message`)),
      // The editor's own border is kept while it says that the text is scrolled.
      border.includes('↑') ? border : this.header.render(width, status?.contextTokens, now),
      ...editor,
      connected ? footer(status, width) : yellow('  Not connected. Trying again…'),
    ];
  }

  /** The jobs go on, and their results wake the model. */
  async #stopModel(): Promise<void> {
    const { state, calls } = this.chat.status();
    if (state === 'running') await this.chat.stop({ calls: false });
    const jobs = outsideScripts(this.chat.status().calls).length;
    const stillRunning = jobs > 0 ? ` ${count(jobs, 'job')} still running: /cancel N ends one, and /stop all.` : '';
    if (state === 'running') this.log.note(`Stopped the model.${stillRunning}`);
    else if (calls.length > 0) this.log.note(`The model is not at work.${stillRunning}`);
  }

  #act(action: () => Promise<void>): void {
    void this.#inOrder(action)
      .catch((error) => this.log.error(messageOf(error)))
      .then(() => this.#tui.requestRender());
  }

  /** Returns true if the key is handled here, and false if it should go to the input line. */
  #press(key: string): boolean {
    if (isKeyRelease(key)) return true;
    this.#tui.requestRender();
    const empty = this.#editor.getText() === '';
    if (empty) this.#answering = plainQuestion(this.view.status?.calls ?? []);
    const escapes = matchesKey(key, 'escape') && !this.#editor.isShowingAutocomplete();
    if (this.#picker) {
      this.#picker.press(key);
    } else if (this.ownCommands.running && (escapes || (matchesKey(key, 'ctrl+c') && empty))) {
      void this.ownCommands.end();
    } else if (escapes) {
      this.#act(() => this.#stopModel());
    } else if (matchesKey(key, 'ctrl+c') && !empty) {
      this.#editor.setText('');
    } else if (matchesKey(key, 'ctrl+c') || (matchesKey(key, 'ctrl+d') && empty)) {
      const acted = this.#inOrder(() => {});
      void Promise.race([acted, sleep(LEAVE_WITHIN_MS, undefined, { ref: false })]).then(() => this.leave());
    } else {
      return false;
    }
    return true;
  }
}
