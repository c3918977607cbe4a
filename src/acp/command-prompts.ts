import { MeanwhileError, messageOf } from '../base/errors.js';
import { parseCallId } from '../boxes/call-id.js';
import type { Conversation } from '../runtime/api/conversation.js';
import { type Call, revealHidden } from '../view/index.js';
import type { Editor } from './editor.js';

const INPUT = /^\s*\/input(?:\s+#?(\d+)(?:\s(.*))?$|\s|$)/is;
const FORM = { type: 'object', properties: { text: { type: 'string', title: 'Input (not stored)' } } } as const;

/**
 * Puts a command's prompt to the editor's user once the model has left it unanswered: in a form, or else as a message that says
 * how to use `/input`. The answer goes to the command, and not into the conversation.
 */
export class CommandPrompts {
  readonly #chat: Conversation;
  readonly #editor: Editor;
  readonly #say: (text: string) => void;
  readonly #shown = new Map<string, { readonly prompt: string; readonly withdrawal: AbortController }>();
  #said = false;

  constructor(chat: Conversation, editor: Editor, say: (text: string) => void) {
    this.#chat = chat;
    this.#editor = editor;
    this.#say = say;
  }

  /** Whether the user has been told, since their last message, to answer with `/input`. */
  get awaitsPrompt(): boolean {
    return this.#said;
  }

  /** Call it after each status, with the calls that are open. */
  review(calls: Iterable<Call>, isModelAtWork: boolean): void {
    const prompts = new Map([...calls].map(({ callId, terminal }) => [callId, terminal?.prompt]));
    for (const [callId, { prompt, withdrawal }] of this.#shown) {
      if (prompts.get(callId) !== prompt && this.#shown.delete(callId)) withdrawal.abort();
    }
    this.#said &&= this.#shown.size > 0;
    for (const [callId, prompt] of isModelAtWork ? [] : prompts) {
      if (prompt === undefined || this.#shown.has(callId)) continue;
      const withdrawal = new AbortController();
      this.#shown.set(callId, { prompt, withdrawal });
      this.#ask(callId, prompt, withdrawal.signal).catch((error) => this.#say(messageOf(error)));
    }
  }

  /** Returns false if the text is not `/input N TEXT`. Rejects if that command takes no input. */
  async takePrompt(text: string): Promise<boolean> {
    this.#said = false;
    const [command, number, typed = ''] = INPUT.exec(text) ?? [];
    const callId = `${this.#chat.session}/${number}`;
    // A prompt that this text leaves open is told again, which ends the turn, so that the user can send `/input`.
    for (const other of this.#editor.showForm ? [] : this.#shown.keys())
      if (other !== callId) this.#shown.delete(other);
    if (command === undefined) return false;
    if (!number) throw new MeanwhileError('invalid_argument', 'Name the command by its number: /input N TEXT');
    await this.#chat.input(callId, typed.trimEnd());
    return true;
  }

  withdrawAll(): void {
    this.review([], true);
  }

  async #ask(callId: string, prompt: string, signal: AbortSignal): Promise<void> {
    const message = `A command waits for input:\n${revealHidden(prompt)}`;
    if (!this.#editor.showForm) {
      this.#said = true;
      return this.#say(`${message}\nTo answer it, send: /input ${parseCallId(callId)?.sequence} TEXT`);
    }
    const response = await this.#editor.showForm({ message, requestedSchema: FORM }, signal).catch(() => undefined);
    if (signal.aborted || response?.action !== 'accept') return;
    await this.#chat.input(callId, String(Object(response.content).text ?? ''));
  }
}
