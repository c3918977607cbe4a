import { EventEmitter, once } from 'node:events';
import { messageOf } from '../base/errors.js';
import { USER_MESSAGE } from '../boxes/box.js';
import type { Sent } from '../interface/options.js';
import type { Conversation } from '../runtime/api/conversation.js';
import { ConversationView } from '../view/index.js';
import { ScriptFolding } from '../view/script-folding.js';
import { CommandPrompts } from './command-prompts.js';
import type { Editor } from './editor.js';
import { Permissions } from './permissions.js';
import { Questions } from './questions.js';
import { Transcript } from './transcript.js';

/** A conversation that is open with one session's tools. */
export interface OpenConversation {
  readonly chat: Conversation;
  /** The workspace, if the agent has the standard tools in the session's folder. */
  readonly folder?: string;
  /** Who decides its approvals. */
  readonly user?: string;
  /** What the user should know about its tools, such as an MCP server that was left out. */
  readonly warnings: readonly string[];
  boxCount(): Promise<number>;
  /** Ends its tools and its processes. Unfinished work resumes when it is next opened. */
  close(): Promise<void>;
}

/** One pass over a conversation's events, from its first box on. */
export class Follower {
  readonly transcript: Transcript;
  readonly permissions: Permissions;
  readonly questions: Questions;
  readonly commandPrompts: CommandPrompts;
  readonly #view = new ConversationView();
  readonly #folding = new ScriptFolding(this.#view);
  readonly #progress = new EventEmitter().setMaxListeners(0);
  readonly #ending = new AbortController();
  readonly #source: OpenConversation;
  #sending: Promise<void> | undefined;

  constructor(source: OpenConversation, editor: Editor) {
    const { chat, folder, user } = source;
    this.#source = source;
    this.transcript = new Transcript((update) => editor.update(update), folder);
    this.permissions = new Permissions(chat, editor, { folder, user });
    this.questions = new Questions(chat, editor, (text) => this.transcript.note(text));
    this.commandPrompts = new CommandPrompts(chat, editor, (text) => this.transcript.note(text));
    void this.#follow()
      .catch((error) => this.transcript.note(`Load this session again to see more of it. ${messageOf(error)}`))
      .finally(() => this.end());
  }

  /** The editor shows the message that is being sent, so it is not sent back. Its box can come before its ID is known. */
  expect(sending: Promise<Sent>): void {
    this.#sending = sending.then(
      ({ id }) => this.transcript.expect(id),
      () => undefined,
    );
  }

  /** Resolves once the editor has been sent all that has happened so far. */
  async caughtUp(): Promise<void> {
    const boxCount = await this.#source.boxCount();
    const { signal } = this.#ending;
    const isBehind = () =>
      this.#view.lastBoxId < boxCount || this.#view.status?.state !== this.#source.chat.status().state;
    while (!signal.aborted && isBehind()) await once(this.#progress, 'event');
    this.transcript.flush();
  }

  /** Resolves once a question waits for the user's next prompt. It rejects if `signal` aborts. */
  async untilAsked(signal: AbortSignal): Promise<void> {
    while (!this.questions.awaitsPrompt && !this.commandPrompts.awaitsPrompt)
      await once(this.#progress, 'event', { signal });
  }

  /** Calls `listener` after each event, until the returned function is called. */
  onEvent(listener: () => void): () => void {
    this.#progress.on('event', listener);
    return () => this.#progress.off('event', listener);
  }

  /** Closes what the editor shows of approvals and questions, and leaves their calls open. */
  withdrawRequests(): void {
    this.permissions.withdrawAll();
    this.questions.withdrawAll();
    this.commandPrompts.withdrawAll();
  }

  /** Shows the open calls and their requests again, after a cancel at which the editor has marked them all as cancelled. */
  showOpenCalls(): void {
    for (const call of this.#view.pendingCalls) {
      if (call.approval) this.permissions.ask(call, call.approval.arguments);
      else this.transcript.showAgain(call);
      if (call.question) this.questions.ask(call, call.question);
    }
    this.commandPrompts.review(this.#view.pendingCalls, this.#view.status?.state === 'running');
  }

  end(): void {
    this.#ending.abort();
    this.transcript.flush();
    this.withdrawRequests();
    this.#progress.emit('event');
  }

  async #follow(): Promise<void> {
    for await (const event of this.#source.chat.events({ changes: true, signal: this.#ending.signal })) {
      if (event.type === 'box' && event.box.type === USER_MESSAGE) await this.#sending;
      const changes = this.#folding.apply(event);
      this.transcript.show(event, changes);
      for (const change of changes) {
        if (change.type === 'approval') this.permissions.ask(change.call, change.arguments);
        if (change.type === 'question') this.questions.ask(change.call, change.question);
      }
      if (event.type === 'status' || event.type === 'statusChange') {
        this.permissions.review();
        this.commandPrompts.review(this.#view.pendingCalls, event.status.state === 'running');
        this.questions.review(event.status.state === 'running');
      }
      this.#progress.emit('event');
    }
  }
}
