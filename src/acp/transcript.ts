import { randomUUID } from 'node:crypto';
import type { ContentBlock, SessionUpdate } from '@agentclientprotocol/sdk';
import { AGENT_RESPONSE, USER_MESSAGE, wasStopped } from '../boxes/box.js';
import type { ConversationEvent } from '../view/events.js';
import type { Change, Entry } from '../view/index.js';
import { remark } from './markdown.js';
import { callProgress, describeCall, fileContent, titleOf } from './tool-call.js';

type Chunk = 'user_message_chunk' | 'agent_message_chunk' | 'agent_thought_chunk';

/** Turns a view's changes into a session's updates. */
export class Transcript {
  readonly #send: (update: SessionUpdate) => void;
  readonly #folder: string | undefined;
  /** The editor's own messages that are not in history yet. */
  readonly #typed: string[] = [];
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

  /** Keeps a message that the editor has sent from being sent back to it. The returned function undoes that. */
  expect(text: string): () => void {
    this.#typed.push(text.toWellFormed());
    return () => void this.#takeTyped(text);
  }

  show(event: ConversationEvent, changes: readonly Change[]): void {
    if (event.type === 'box' && event.box.type === USER_MESSAGE) {
      this.#editorHasMessage = this.#takeTyped(event.box.contents);
      this.#endsWithReply = false;
      if (this.#drafted === 0) this.#message = undefined;
    }
    if (event.type === 'reasoning') this.#text('agent_thought_chunk', event.text);
    for (const change of changes) this.#change(change);
  }

  /** Says something in Meanwhile's own voice, as a message of its own. */
  note(text: string): void {
    this.#message = undefined;
    this.#chunk('agent_message_chunk', { type: 'text', text: remark(text) });
    this.#message = undefined;
    this.#endsWithReply = false;
  }

  #change(change: Change): void {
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
      case 'progress':
      case 'output':
      case 'ended':
        this.#send({ sessionUpdate: 'tool_call_update', ...callProgress(change.call, this.#folder) });
        break;
      case 'stall':
        this.note(`${change.stall.message} (${change.stall.code}) Nothing is lost: any message tries again.`);
        break;
      case 'retry':
        this.note(
          `The ${change.retry.code === 'store_failed' ? 'write' : 'turn'} failed (${change.retry.code}), and will be tried again.`,
        );
        break;
    }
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
        if (entry.call) this.#send({ sessionUpdate: 'tool_call_update', ...callProgress(entry.call, this.#folder) });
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

  #takeTyped(text: string): boolean {
    const index = this.#typed.indexOf(text.toWellFormed());
    if (index >= 0) this.#typed.splice(index, 1);
    return index >= 0;
  }
}
