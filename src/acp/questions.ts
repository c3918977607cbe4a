import { randomUUID } from 'node:crypto';
import type { CreateElicitationResponse, ElicitationSchema } from '@agentclientprotocol/sdk';
import { hasCode, messageOf } from '../base/errors.js';
import type { Question } from '../boxes/question.js';
import type { Conversation } from '../runtime/api/conversation.js';
import { DECLINED, questionLines, typedAnswer } from '../view/form.js';
import { type Call, revealHidden } from '../view/index.js';
import { OpenRequests } from '../view/open-requests.js';
import type { Editor } from './editor.js';
import { titleOf } from './tool-call.js';

/**
 * Puts each question to the editor's user, as the editor's own form or request to open a page. Of the questions that
 * the editor cannot show so, the oldest is a message, and the next prompt answers it.
 */
export class Questions {
  readonly #chat: Conversation;
  readonly #editor: Editor;
  readonly #say: (text: string) => void;
  readonly #open = new OpenRequests('question');
  /** A parent's status lists a child's question for a moment after it is answered. */
  readonly #answered = new WeakSet<Question>();
  #said: { readonly call: Call; readonly question: Question } | undefined;

  constructor(chat: Conversation, editor: Editor, say: (text: string) => void) {
    this.#chat = chat;
    this.#editor = editor;
    this.#say = say;
  }

  /** Whether the user has been told of a question that their next prompt is to answer. */
  get awaitsPrompt(): boolean {
    return this.#said !== undefined;
  }

  ask(call: Call, question: Question): void {
    const signal = this.#open.add(call);
    // It fails only when the call or the session has ended, and those are reported elsewhere.
    if (this.#editorShows(question)) this.#askInEditor(call, question, signal).catch(() => undefined);
  }

  /** Closes the forms of calls that no longer ask, and tells of the next question. Call it after each status. */
  review(isModelAtWork: boolean): void {
    this.#open.review();
    if (this.#said?.call.question !== this.#said?.question) this.#said = undefined;
    if (this.#said || isModelAtWork) return;
    const call = this.#open.calls.find(
      ({ question }) => question && !this.#editorShows(question) && !this.#answered.has(question),
    );
    if (!call?.question) return;
    this.#said = { call, question: call.question };
    this.#say(`${askerOf(call)} asks: ${revealHidden(questionLines(call.question).join('\n'))}`);
    this.#say('Your next message is the answer.');
  }

  /** Returns false if no question waits for this text. Rejects if the answer is refused. */
  async takePrompt(text: string): Promise<boolean> {
    if (!this.#said) return false;
    const { call, question } = this.#said;
    const isTaken = await this.#chat.resolve(
      call.callId,
      { result: typedAnswer(question, text.trim()) },
      { repeat: question.repeat ?? 0 },
    );
    this.#answered.add(question);
    if (this.#said?.question === question) this.#said = undefined;
    return isTaken;
  }

  /** Closes the forms, and leaves the questions open. The next prompt still answers one that was put as a message. */
  withdrawAll(): void {
    this.#open.withdrawAll();
  }

  /** An editor opens a link at one click, so it gets only those of web pages. */
  #editorShows({ url }: Question): boolean {
    return Boolean(url === undefined ? this.#editor.showForm : this.#editor.showLink && /^https?:\/\//i.test(url));
  }

  async #askInEditor(call: Call, question: Question, signal: AbortSignal): Promise<void> {
    const { text, url, repeat = 0 } = question;
    for (let refusal = ''; ; ) {
      const message = refusal + revealHidden(`${askerOf(call)} asks: ${text}`);
      const asking =
        url === undefined
          ? this.#editor.showForm?.({ message, requestedSchema: schemaOf(question) }, signal)
          : this.#editor.showLink?.({ message, url, elicitationId: randomUUID() }, signal);
      const response = await asking?.catch(() => undefined);
      // A question stays open when the editor closes, and is asked again when the session is loaded.
      if (signal.aborted || this.#editor.gone.aborted) return;
      try {
        return void (await this.#chat.resolve(call.callId, outcomeOf(question, response), { repeat }));
      } catch (error) {
        if (!hasCode(error, 'invalid_argument') && !hasCode(error, 'limit_exceeded')) throw error;
        refusal = `${messageOf(error)}\n`;
      }
    }
  }
}

function askerOf({ name = 'A tool', conversationId, parent }: Call): string {
  const origin = conversationId === undefined ? parent && 'a script' : 'a sub-agent';
  return titleOf(name) + (origin ? `, in ${origin},` : '');
}

function schemaOf({ schema, choices }: Question): ElicitationSchema {
  if (schema) return schema as ElicitationSchema;
  if (!choices)
    return { type: 'object', properties: { answer: { type: 'string', title: 'Answer' } }, required: ['answer'] };
  const choice = { type: 'string' as const, title: 'Answer', enum: [...choices] };
  return {
    type: 'object',
    properties: { choice, answer: { type: 'string', title: 'Another answer, or more to say' } },
  };
}

function outcomeOf({ schema, url }: Question, response: CreateElicitationResponse | undefined) {
  if (response?.action !== 'accept') return { error: response ? DECLINED : 'The editor gave no answer.' };
  const content = Object(response.content) as Record<string, unknown>;
  if (schema || url !== undefined) return { result: content };
  const result = [content.choice, content.answer].filter(Boolean).join('\n');
  return result ? { result } : { error: DECLINED };
}
