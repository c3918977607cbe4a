import { homedir } from 'node:os';
import { hasCode } from '../../base/errors.js';
import type { ConversationEvent, ConversationStatus } from '../../client/index.js';
import { type Call, ConversationView } from '../../view/index.js';
import { type FoldedChange, ScriptFolding } from '../../view/script-folding.js';
import { activeSchedules } from '../detached/store-queries.js';
import { schedulesText } from '../output/schedules-text.js';
import { bold, dim } from '../output/style.js';
import { shellWord } from '../output/terminal.js';
import { Bell } from './bell.js';
import { Activity } from './display/activity.js';
import { Header } from './display/header.js';
import { prefixed, prose } from './display/layout.js';
import type { Log } from './display/log.js';
import { firstShown } from './first-shown.js';
import { Follower, type Watcher } from './follower.js';
import { leavingText } from './leaving.js';
import type { Link } from './link.js';
import { modelText } from './slash/model.js';
import { ruleToOffer } from './slash/rules.js';

/** What a conversation needs of the screen that shows it. */
export interface Display {
  redraw(): void;
  ring(): void;
  /** A message of the user has come, which Up can then recall. */
  remember(message: string): void;
  /** Runs `action` after the lines that were entered so far, and before any later one. */
  act(action: () => Promise<void>): void;
}

/** The conversation that a chat shows: it follows the events, and keeps the log and the lines beneath it up to date. */
export class ShownConversation {
  readonly view: ConversationView;
  readonly activity: Activity;
  readonly header: Header;
  readonly #log: Log;
  readonly #follower: Follower;
  readonly #folding: ScriptFolding;
  readonly #bell = new Bell();
  readonly #left = new AbortController();
  #connected = true;
  #state: ConversationStatus['state'] | undefined;

  /** The log starts after box `after`. */
  private constructor(link: Link, log: Log, after: number) {
    this.#follower = new Follower(link);
    this.#log = log;
    this.view = new ConversationView({ after });
    this.#folding = new ScriptFolding(this.view);
    this.activity = new Activity(this.view);
    this.header = new Header((current) => log.note(`From its next turn, the conversation uses ${modelText(current)}.`));
  }

  /** If this rejects, it has detached. */
  static async open(link: Link, log: Log): Promise<ShownConversation> {
    try {
      return new ShownConversation(link, log, await firstShown(link.runtime, link.info.id, link.info.boxCount));
    } catch (error) {
      await link.detach();
      throw error;
    }
  }

  get link(): Link {
    return this.#follower.link;
  }

  /** False while the host or the server is away, and what the screen shows may be out of date. */
  get connected(): boolean {
    return this.#connected;
  }

  /** Adds the conversation's heading to the log. */
  introduce(): void {
    const { info, workspace, madeOfFlags, warnings, server } = this.link;
    const folder = workspace?.replace(`${homedir()}/`, '~/') ?? 'no workspace';
    const about = [info.id, madeOfFlags ? folder : `agent ${info.agent}`, server && new URL(server).host];
    this.#log.add(prefixed(`${bold('Meanwhile')} `, prose(about.filter(Boolean).join(' · '), dim)));
    for (const warning of warnings) this.#log.error(warning);
    const whole = server ? '' : ` \`meanwhile export ${shellWord(info.id)}\` prints all of it.`;
    if (this.view.lastBoxId > 0) this.#log.note(`Older history is not shown.${whole}`);
  }

  /** Shows the events until `leave` is called or `signal` aborts. */
  async follow(display: Display, signal: AbortSignal): Promise<void> {
    const watcher: Watcher = {
      lastBoxId: () => this.view.lastBoxId,
      onEvent: (event) => this.#take(event, display),
      onConnection: (connected) => {
        this.#connected = connected;
        display.redraw();
      },
      onLost: (back) => this.#awaitHost(back, display),
    };
    try {
      await this.#follower.follow(watcher, AbortSignal.any([signal, this.#left.signal]));
    } catch (error) {
      // A conversation that was deleted is an answer, and any other failure is the lack of one.
      this.#connected = hasCode(error, 'not_found');
      throw error;
    }
  }

  /** Ends no work. Returns what goes on and how to come back, unless there is nothing to come back to. */
  async leave(): Promise<string | undefined> {
    this.#left.abort();
    this.#log.show({ type: 'discard' });
    const { link } = this;
    const status = this.#connected ? link.chat.status() : undefined;
    // Detaching would otherwise spend its retries on a server that is known to be away.
    if (!this.#connected) await link.runtime.close();
    const scheduled = await activeSchedules(link.runtime, link.chat.id).catch(() => []);
    const { kept } = await link.detach();
    const text = kept ? leavingText(status, this.view, link.attachCommand, Date.now()) : undefined;
    const hostStays = link.server === undefined && status !== undefined;
    return scheduled.length > 0 ? `${schedulesText(scheduled, { hostStays })}\n${text ?? ''}`.trimEnd() : text;
  }

  #take(event: ConversationEvent, display: Display): void {
    if (this.#left.signal.aborted) return;
    const before = this.view.status;
    const changes = this.#folding.apply(event);
    this.#show(changes, display);
    if (event.type === 'reset') this.#log.error('The server has gone back to a backup. What it has now follows.');
    if (this.#bell.rings(this.view, changes, Date.now())) display.ring();
    const status = 'status' in event ? event.status : undefined;
    const switched = status && (status.model !== before?.model || status.effort !== before?.effort);
    // No event tells of a rate limit, which changes as a turn starts, responds or ends.
    const state = status?.state ?? this.#state;
    if (event.type === 'status' || event.type === 'usage' || switched || state !== this.#state) {
      // The chat works without the header's facts, and /model tells why they cannot be had.
      this.header.read(this.link.chat).then(display.redraw, () => undefined);
    }
    this.#state = state;
  }

  #show(changes: readonly FoldedChange[], display: Display): void {
    for (const change of changes) {
      this.#log.show(change);
      this.activity.show(change);
      // Without the offer, the call can still be decided.
      if (change.type === 'approval') this.#offerRule(change.call).then(display.redraw, () => undefined);
      if (change.type === 'entry' && change.entry.kind === 'user') display.remember(change.entry.box.contents);
    }
    display.redraw();
  }

  async #offerRule(call: Call): Promise<void> {
    const rule = await ruleToOffer(call);
    if (rule !== undefined && (await this.link.rules())) this.activity.offerRule(call, rule);
  }

  #awaitHost(back: Promise<unknown>, display: Display): void {
    this.#connected = false;
    this.#show(this.view.resume(), display);
    this.#log.error('The host was lost, and the jobs that ran in it with it. Starting another…');
    // What is typed meanwhile waits for the new host. If there is none, `follow` rejects with the reason.
    display.act(async () => {
      await back;
      this.#connected = true;
      this.#log.note('Attached again.');
      for (const warning of this.link.warnings) this.#log.error(warning);
    });
  }
}
