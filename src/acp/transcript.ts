import { randomUUID } from 'node:crypto';
import type { ContentBlock, SessionUpdate } from '@agentclientprotocol/sdk';
import { AGENT_RESPONSE, USER_MESSAGE, wasStopped } from '../boxes/box.js';
import { readMessageId } from '../boxes/message.js';
import { Throttle } from '../client/throttle.js';
import type { ConversationEvent } from '../view/events.js';
import type { Call, Entry } from '../view/index.js';
import type { FoldedChange } from '../view/script-folding.js';
import { remark } from './markdown.js';
import { callProgress, describeCall, fileContent, titleOf } from './tool-call.js';

type Chunk = 'user_message_chunk' | 'agent_message_chunk' | 'agent_thought_chunk';

/** A script's calls can end thousands of times in a second, and each update repeats its code. */
const SCRIPT_UPDATE_MS = 250;

/** Turns a view's changes into a session's updates. */
export class Transcript {
  readonly #send: (update: SessionUpdate) => void;
  readonly #folder: string | undefined;
  readonly #scripts = new Throttle<Call>(SCRIPT_UPDATE_MS, (call) => this.#update(call));
  /** The calls of scripts that the editor shows by themselves. */
  readonly #unfolded = new WeakSet<Call>();
  /** The IDs of the editor's own messages that are not in history yet. */
  readonly #typed = new Set<string | undefined>();
  /** Whether the editor sent the last User Message, and so shows it and its files already. */
  #editorHasMessage = false;
  /** How many characters of the next Agent Response have been sent. */
  #drafted = 0;
  /** Whether the last thing in the editor's log is a reply. */
  #endsWithReply = false;
  #message: { readonly kind: Chunk; readonly id: string } | undefined;

  constructor(send: (update: SessionUpdate) => void, folder: string | undefined) {
    this.#send = send;
    this.#folder = folder;
  }

  /** Keeps a message that the editor has sent from being sent back to it. */
  expect(messageId: string): void {
    this.#typed.add(messageId);
  }

  show(event: ConversationEvent, changes: readonly FoldedChange[]): void {
    if (event.type === 'box' && event.box.type === USER_MESSAGE) {
      this.#editorHasMessage = this.#typed.delete(readMessageId(event.box));
      this.#endsWithReply = false;
      if (this.#drafted === 0) this.#message = undefined;
    }
    if (event.type === 'reasoning') this.#text('agent_thought_chunk', event.text);
    for (const change of changes) this.#change(change);
  }

  /** Sends the updates of scripts that have been held back. */
  flush(): void {
    this.#scripts.flush();
  }

  /** Sends a call's present state, if the editor shows that call. */
  showAgain(call: Call): void {
    if (call.conversationId === undefined && !this.#isFolded(call)) this.#update(call);
  }

  /** Says something in Meanwhile's own voice, as a message of its own. */
  note(text: string): void {
    this.#message = undefined;
    this.#chunk('agent_message_chunk', { type: 'text', text: remark(text) });
    this.#message = undefined;
    this.#endsWithReply = false;
  }

  #change(change: FoldedChange): void {
    switch (change.type) {
      case 'entry':
        this.#entry(change.entry);
        break;
      case 'draft':
        this.#drafted += change.text.length;
        this.#text('agent_message_chunk', change.text);
        break;
      case 'discard':
        // The protocol cannot take text back.
        if (this.#drafted > 0) this.note('The unfinished reply above was discarded. The model will not remember it.');
        this.#drafted = 0;
        break;
      case 'approval':
        // The request itself tells the editor of the call.
        this.#unfolded.add(change.call);
        break;
      case 'script':
      case 'progress':
      case 'output':
        if (change.call.script) this.#scripts.add(change.call);
        else if (!this.#isFolded(change.call)) this.#update(change.call);
        break;
      case 'step':
        if (!this.#isFolded(change.call)) this.#update(change.call);
        break;
      case 'ended':
        this.#update(change.call);
        break;
      case 'overflow':
        this.note("Further messages and late results from a script's calls are not shown.");
        break;
      case 'stall': {
        const { code, message } = change.stall;
        const remedy =
          code === 'restored' ? 'Use `meanwhile stop` for that.' : 'Nothing is lost: any message tries again.';
        this.note(`${message} (${code}) ${remedy}`);
        break;
      }
      case 'retry':
        this.note(
          `The ${change.retry.code === 'store_failed' ? 'write' : 'turn'} failed (${change.retry.code}), and will be tried again.`,
        );
        break;
    }
  }

  #isFolded(call: Call): boolean {
    return call.parent !== undefined && !this.#unfolded.has(call);
  }

  /** A script's call is new to the editor if it has outlived the script, or the script shows its picture. */
  #update(call: Call): void {
    this.#scripts.delete(call);
    const progress = callProgress(call, this.#folder);
    if (this.#isFolded(call))
      this.#send({ sessionUpdate: 'tool_call', ...describeCall(call, this.#folder), ...progress });
    else this.#send({ sessionUpdate: 'tool_call_update', ...progress });
    this.#unfolded.add(call);
  }

  #entry(entry: Entry): void {
    const { contents, id } = entry.box;
    switch (entry.kind) {
      case 'user':
        if (!this.#editorHasMessage) this.#text('user_message_chunk', contents);
        break;
      case 'agent':
        this.#agentText(entry);
        break;
      case 'file':
        if (entry.call) this.#update(entry.call);
        else if (!this.#editorHasMessage) this.#chunk('user_message_chunk', fileContent(entry.file));
        break;
      case 'call':
        this.#endsWithReply = false;
        this.#send({ sessionUpdate: 'tool_call', ...describeCall(entry.call, this.#folder), status: 'in_progress' });
        break;
      case 'search': {
        const search = { toolCallId: `search/${id}`, title: titleOf(`Web search: ${contents}`) };
        this.#send({ sessionUpdate: 'tool_call', ...search, kind: 'fetch', status: 'completed' });
        break;
      }
      case 'checkpoint':
        this.note('The history so far was summarised, to fit the context window.');
        break;
      case 'note':
        this.note(`${entry.box.type}: ${contents}`);
        break;
    }
  }

  #agentText({ box }: Entry): void {
    if (box.type === AGENT_RESPONSE) {
      this.#text('agent_message_chunk', box.contents.slice(this.#drafted));
      this.#drafted = 0;
      if (wasStopped(box)) this.note('The reply above was stopped before its end.');
    } else {
      this.#message = undefined;
      this.#text('agent_message_chunk', box.contents);
    }
    this.#message = undefined;
  }

  #text(kind: Chunk, text: string): void {
    if (!text) return;
    const isReply = kind === 'agent_message_chunk';
    // An editor that ignores `messageId` would run two replies together.
    const gap = isReply && this.#endsWithReply && !this.#message ? '\n\n' : '';
    this.#endsWithReply = isReply;
    this.#chunk(kind, { type: 'text', text: gap + text });
  }

  #chunk(kind: Chunk, content: ContentBlock): void {
    if (this.#message?.kind !== kind) this.#message = { kind, id: randomUUID() };
    this.#send({ sessionUpdate: kind, content, messageId: this.#message.id });
  }
}
