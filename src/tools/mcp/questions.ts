import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import type { ElicitRequestParams, ElicitResult } from '@modelcontextprotocol/client';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { messageOf } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import type { JsonSchema } from '../schema.js';
import type { ToolContext } from '../tool.js';
import { type McpAnswer, type McpOptions, type McpQuestion, serverLabel } from './config.js';

/** A question that nobody is there to answer must not hold its call open for ever. */
const ANSWER_MINUTES = 15;

const NO_ANSWER = { action: 'cancel' } as const;

/** Over streamable HTTP a question comes in the response to its call, so it is handled in that call's async context. */
const currentCall = new AsyncLocalStorage<ToolContext>();

interface OpenQuestion {
  readonly question: McpQuestion;
  /** The open calls that may have asked it. They all belong to one conversation. */
  readonly calls: Set<ToolContext>;
  end(result: ElicitResult): void;
}

/** One server's questions for the user, which MCP calls elicitations. */
export class Questions {
  readonly #server: string;
  readonly #onQuestion: McpOptions['onQuestion'];
  readonly #answerTool: () => string;
  readonly #calls = new Set<ToolContext>();
  readonly #open = new Map<string, OpenQuestion>();

  constructor(server: string, onQuestion: McpOptions['onQuestion'], answerTool: () => string) {
    this.#server = server;
    this.#onQuestion = onQuestion;
    this.#answerTool = answerTool;
  }

  /** Runs a request during which the server may ask. Its questions end with it. */
  async during<T>(call: ToolContext, request: () => Promise<T>): Promise<T> {
    this.#calls.add(call);
    try {
      return await currentCall.run(call, request);
    } finally {
      this.#calls.delete(call);
      for (const { calls, end } of this.#open.values()) if (calls.delete(call) && calls.size === 0) end(NO_ANSWER);
    }
  }

  /** Resolves with what to tell the server. `withdrawn` is aborted if the server stops waiting. */
  async ask(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const calls = this.#possibleAskers();
    const [first] = calls;
    if (!first || withdrawn.aborted) return NO_ANSWER;
    const id = randomBytes(4).toString('hex');
    const ended = new AbortController();
    const question: McpQuestion = {
      server: this.#server,
      message: params.message,
      ...(params.mode === 'url' ? { url: params.url } : { schema: params.requestedSchema }),
      conversationId: first.conversationId,
      context: first.context,
      signal: ended.signal,
    };
    const answered = new Promise<ElicitResult>((end) => this.#open.set(id, { question, calls, end }));
    const giveUp = (why: string) => {
      if (ended.signal.aborted) return;
      [...calls].at(-1)?.progress(`The question ${id} was cancelled: ${why}`);
      this.#open.get(id)?.end(NO_ANSWER);
    };
    const timer = setTimeout(giveUp, ANSWER_MINUTES * 60_000, `it had no answer in ${ANSWER_MINUTES} minutes.`);
    withdrawn.addEventListener('abort', () => giveUp('the server stopped waiting.'), { signal: ended.signal });
    try {
      this.#present(id, question, [...calls].at(-1) ?? first).catch((error) => giveUp(messageOf(error)));
      return await answered;
    } finally {
      clearTimeout(timer);
      this.#open.delete(id);
      ended.abort();
    }
  }

  /** Throws if the answer does not fit, and leaves the question open. */
  answer(id: string, answer: McpAnswer, conversationId: string): void {
    const open = this.#open.get(id);
    if (!open || open.question.conversationId !== conversationId) {
      throw new Error(`There is no open question ${JSON.stringify(id)}. It may have been answered or cancelled.`);
    }
    open.end(checkedAnswer(open.question, answer));
    this.#open.delete(id);
  }

  async #present(id: string, question: McpQuestion, call: ToolContext): Promise<void> {
    if (this.#onQuestion) return this.answer(id, await this.#onQuestion(question), question.conversationId);
    const { message, schema, url } = question;
    const lines = [
      `${serverLabel(this.#server)} has a question for the user: ${message}`,
      url === undefined ? `The answer's schema: ${JSON.stringify(schema)}` : `It wants the user to open ${url}`,
      `This call waits until their answer is given to ${this.#answerTool()}, with the question "${id}".`,
    ];
    call.notify(lines.join('\n'));
  }

  /** Empty if the question could be for more than one conversation, since a guess might show it to the wrong user. */
  #possibleAskers(): Set<ToolContext> {
    const known = currentCall.getStore();
    const calls = [...this.#calls].filter((call) => !known || call === known);
    if (new Set(calls.map(({ conversationId }) => conversationId)).size <= 1) return new Set(calls);
    for (const call of calls) {
      call.progress('The server asked a question without saying for which call, so the question was cancelled.');
    }
    return new Set();
  }
}

function checkedAnswer({ schema }: McpQuestion, answer: McpAnswer): ElicitResult {
  const action = answer?.action;
  if (action === 'decline' || action === 'cancel') return { action };
  if (action !== 'accept') throw new Error('An answer needs an action: accept, decline or cancel.');
  if (!schema) return { action };

  const defaults = fieldsOf(schema).map(([name, field]) => [name, field.default] as const);
  const given = Object.entries(isJsonObject(answer.content) ? answer.content : {});
  const content = Object.fromEntries([...defaults, ...given].filter(([, value]) => value != null));
  const problem = problemWith(schema, content, schema.required ?? []);
  if (problem) throw new Error(`The answer was not sent, because it does not fit the question: ${problem}.`);
  return { action, content: content as ElicitResult['content'] };
}

/** Why these values do not fit a question's schema, or undefined if they do. */
export function problemWith(schema: JsonSchema, content: object, required: unknown): string | undefined {
  // A pattern can take for ever to match, so the server is left to check its own.
  const properties = Object.fromEntries(
    fieldsOf(schema).map(([name, { pattern: _pattern, ...field }]) => [name, field]),
  );
  const unknown = Object.keys(content).filter((name) => !Object.hasOwn(properties, name));
  if (unknown.length > 0) return `nothing is asked about ${unknown.join(', ')}`;
  return new AjvJsonSchemaValidator().getValidator({ properties, required } as object)(content).errorMessage;
}

function fieldsOf(schema: JsonSchema) {
  return Object.entries(schema.properties as Record<string, Record<string, unknown>>);
}
