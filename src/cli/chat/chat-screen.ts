import { setTimeout as sleep } from 'node:timers/promises';
import { type Component, Editor, isKeyRelease, matchesKey, type TUI } from '@earendil-works/pi-tui';
import pLimit from 'p-limit';
import { hasCode, messageOf } from '../../base/errors.js';
import type { Attachment, ConversationApi, ConversationEvent, ConversationStatus } from '../../client/index.js';
import { type Call, ConversationView } from '../../view/index.js';
import { type FoldedChange, ScriptFolding } from '../../view/script-folding.js';
import { outsideScripts } from '../output/script-text.js';
import { dim, yellow } from '../output/style.js';
import { count, oneLine } from '../output/terminal.js';
import { Bell } from './bell.js';
import { Activity, FRAME_MS } from './display/activity.js';
import { footer } from './display/footer.js';
import { Header } from './display/header.js';
import { clip, safe } from './display/layout.js';
import type { Log } from './display/log.js';
import { editorTheme } from './display/theme.js';
import type { Follower, Watcher } from './follower.js';
import { commandIn } from './slash/commands.js';
import { completion } from './slash/completion.js';
import type { CommandContext } from './slash/context.js';
import { ruleToOffer } from './slash/rules.js';

/** How long leaving waits for a line that is still being acted on. */
const LEAVE_WITHIN_MS = 2000;
const UNSENT_ROWS = 3;

/** One conversation on the screen: its log, what is going on, the input line and a footer. */
export class ChatScreen implements Component, CommandContext {
  readonly view: ConversationView;
  readonly header = new Header();
  readonly log: Log;
  readonly attachments: Attachment[] = [];
  /** The messages that were entered, and are not yet known to be stored. */
  readonly unsent: string[] = [];
  readonly #tui: TUI;
  readonly #editor: Editor;
  readonly #follower: Follower;
  readonly #folding: ScriptFolding;
  readonly #bell = new Bell();
  readonly #activity: Activity;
  readonly #left = new AbortController();
  /** Lines are acted on in the order typed, so a message never overtakes the file attached before it. */
  readonly #inOrder = pLimit(1);
  #connected = true;
  #state: ConversationStatus['state'] | undefined;

  /** The log starts after box `after`. */
  constructor(tui: TUI, follower: Follower, log: Log, after: number) {
    this.#follower = follower;
    this.log = log;
    this.#tui = tui;
    this.view = new ConversationView({ after });
    this.#folding = new ScriptFolding(this.view);
    this.#activity = new Activity(this.view);
    this.#editor = new Editor(tui, editorTheme, { paddingX: 2, autocompleteMaxVisible: 6 });
    this.#editor.setAutocompleteProvider(completion());
    this.#editor.onSubmit = (line) => this.submit(line);
    tui.addChild(this);
    tui.setFocus(this.#editor);
    tui.addInputListener((key) => (this.#press(key) ? { consume: true } : undefined));
  }

  get chat(): ConversationApi {
    return this.#follower.link.chat;
  }

  get workspace(): string | undefined {
    return this.#follower.link.workspace;
  }

  /** False while the host or the server is away, and what the screen shows may be out of date. */
  get connected(): boolean {
    return this.#connected;
  }

  /** Shows the conversation until the user leaves or `interrupted` aborts. */
  async run(interrupted: AbortSignal): Promise<void> {
    const frames = setInterval(() => this.#activity.animated && this.#tui.requestRender(), FRAME_MS);
    const watcher: Watcher = {
      lastBoxId: () => this.view.lastBoxId,
      onEvent: (event) => this.#take(event),
      onConnection: (connected) => this.#setConnected(connected),
      onLost: (back) => this.#awaitHost(back),
    };
    try {
      await this.#follower.follow(watcher, AbortSignal.any([interrupted, this.#left.signal]));
    } catch (error) {
      // A conversation that was deleted is an answer, and any other failure is the lack of one.
      this.#connected = hasCode(error, 'not_found');
      throw error;
    } finally {
      clearInterval(frames);
      this.leave();
    }
  }

  submit(line: string): void {
    const command = commandIn(line);
    const isMessage = !command && line !== '';
    if (isMessage) this.unsent.push(line);
    this.#act(async () => {
      try {
        await (command ? command(this) : this.#send(line.replace(/^\/(?=\/[a-z]+(\s|$))/i, '')));
      } catch (error) {
        if (isMessage) this.#giveBack(line);
        throw error;
      } finally {
        if (isMessage) this.unsent.shift();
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
    const { status } = this.view;
    const [border = '', ...editor] = this.#editor.render(Math.max(width, 10));
    const input = [
      ...(this.#connected
        ? []
        : this.unsent.slice(-UNSENT_ROWS).map((text) => dim(`› not sent yet: ${oneLine(text)}`))),
      ...this.attachments.map(({ name }) => dim(`+ ${oneLine(name)} goes with your next message`)),
      // The editor's own border is kept while it says that the text is scrolled.
      border.includes('↑') ? border : this.header.render(width, status?.contextTokens, Date.now()),
      ...editor,
      this.#connected ? footer(status, width) : yellow('  Not connected. Trying again…'),
    ];
    const activity = this.#activity.render(width, this.#tui.terminal.rows - input.length - 4, Date.now());
    return log.concat([...activity, ...input].map((line) => clip(line, width)));
  }

  invalidate(): void {
    this.#editor.invalidate();
  }

  #take(event: ConversationEvent): void {
    const changes = this.#folding.apply(event);
    this.#show(changes);
    if (event.type === 'reset') this.log.error('The server has gone back to a backup. What it has now follows.');
    if (this.#bell.rings(this.view, changes, Date.now())) this.#tui.terminal.write('\x07');
    // No event tells of a switch of model or of a rate limit. Both take effect as a turn starts, responds or ends.
    const state = 'status' in event ? event.status.state : this.#state;
    if (event.type === 'status' || event.type === 'usage' || state !== this.#state) void this.#readModels();
    this.#state = state;
  }

  #show(changes: readonly FoldedChange[]): void {
    for (const change of changes) {
      this.log.show(change);
      this.#activity.show(change);
      if (change.type === 'approval' && this.workspace !== undefined) void this.#offerRule(change.call);
      if (change.type === 'entry' && change.entry.kind === 'user') {
        this.#editor.addToHistory(safe(change.entry.box.contents));
      }
    }
    this.#tui.requestRender();
  }

  async #offerRule(call: Call): Promise<void> {
    this.#activity.offerRule(call, await ruleToOffer(call));
    this.#tui.requestRender();
  }

  async #readModels(): Promise<void> {
    // The chat works without the header's facts, and /model tells why they cannot be had.
    await this.header.read(this.chat).catch(() => undefined);
    this.#tui.requestRender();
  }

  #setConnected(connected: boolean): void {
    this.#connected = connected;
    this.#tui.requestRender();
  }

  #awaitHost(back: Promise<unknown>): void {
    this.#setConnected(false);
    this.#show(this.view.resume());
    this.log.error('The host was lost, and the jobs that ran in it with it. Starting another…');
    // What is typed meanwhile waits for the new host. If there is none, `run` rejects with the reason.
    this.#act(async () => {
      await back;
      this.#setConnected(true);
      this.log.note('Attached again.');
      for (const warning of this.#follower.link.warnings) this.log.error(warning);
    });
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

  async #send(text: string): Promise<void> {
    if (!text && this.attachments.length === 0) return;
    await this.chat.send(text, { attachments: this.attachments });
    this.attachments.length = 0;
  }

  /** A refused message need not be typed again: it is in the input line, or if that is taken, Up recalls it. */
  #giveBack(line: string): void {
    if (this.#editor.getText()) this.#editor.addToHistory(safe(line));
    else this.#editor.setText(safe(line));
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
    if (matchesKey(key, 'escape') && !this.#editor.isShowingAutocomplete()) {
      this.#act(() => this.#stopModel());
    } else if (matchesKey(key, 'ctrl+c') && !empty) {
      this.#editor.setText('');
    } else if (matchesKey(key, 'ctrl+c') || (matchesKey(key, 'ctrl+d') && empty)) {
      const acted = this.#inOrder(() => {});
      void Promise.race([acted, sleep(LEAVE_WITHIN_MS, undefined, { ref: false })]).then(() => this.leave());
    } else {
      // Another terminal may have switched the model, and the user should know before they send.
      if (empty && this.#connected) void this.#readModels();
      return false;
    }
    return true;
  }
}
