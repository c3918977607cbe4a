import { AsyncLocalStorage } from 'node:async_hooks';
import type { ElicitRequestParams, ElicitResult } from '@modelcontextprotocol/client';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { messageOf } from '../../base/errors.js';
import { hasUnsafeNumber, isJsonObject } from '../../base/json-text.js';
import { formOf, typedValue } from '../../view/form.js';
import type { Answer, AskingContext } from '../asking.js';
import type { JsonSchema } from '../schema.js';
import type { ToolContext } from '../tool.js';
import type { McpAnswer, McpOptions, McpQuestion } from './config.js';

/** A question that nobody is there to answer must not hold its call open for ever. */
const ANSWER_MINUTES = 15;

/** A question is a part of every status while it is open. */
const FORM_CHARS = 50_000;

const NO_ANSWER = { action: 'cancel' } as const;

/** Over streamable HTTP a question comes in the response to its call, so it is handled in that call's async context. */
const currentCall = new AsyncLocalStorage<ToolContext>();

interface OpenQuestion {
  /** The open calls that may have asked it. They all belong to one conversation. */
  readonly calls: Set<AskingContext>;
  end(result: ElicitResult): void;
}

/** One server's questions for the user, which MCP calls elicitations. */
export class Questions {
  readonly #server: string;
  readonly #onQuestion: McpOptions['onQuestion'];
  readonly #calls = new Set<ToolContext>();
  readonly #open = new Set<OpenQuestion>();

  constructor(server: string, onQuestion: McpOptions['onQuestion']) {
    this.#server = server;
    this.#onQuestion = onQuestion;
  }

  /** Runs a request during which the server may ask. Its questions end with it. */
  async during<T>(call: ToolContext, request: () => Promise<T>): Promise<T> {
    this.#calls.add(call);
    try {
      return await currentCall.run(call, request);
    } finally {
      this.#calls.delete(call);
      for (const { calls, end } of this.#open) if (calls.delete(call) && calls.size === 0) end(NO_ANSWER);
    }
  }

  /** Resolves with what to tell the server. `withdrawn` is aborted if the server stops waiting. */
  async ask(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const calls = this.#possibleAskers();
    const [first] = calls;
    if (!first || withdrawn.aborted) return NO_ANSWER;
    const ended = new AbortController();
    const question: McpQuestion = {
      server: this.#server,
      message: params.message,
      ...(params.mode === 'url' ? { url: params.url } : { schema: params.requestedSchema }),
      conversationId: first.conversationId,
      context: first.context,
      signal: ended.signal,
    };
    const open: OpenQuestion = { calls, end: () => {} };
    const answered = new Promise<ElicitResult>((end) => this.#open.add(Object.assign(open, { end })));
    const giveUp = (why: string) => {
      if (ended.signal.aborted) return;
      [...calls].at(-1)?.progress(`The server's question was cancelled: ${why}`);
      open.end(NO_ANSWER);
    };
    const timer = setTimeout(giveUp, ANSWER_MINUTES * 60_000, `it had no answer in ${ANSWER_MINUTES} minutes.`);
    withdrawn.addEventListener('abort', () => giveUp('the server stopped waiting.'), { signal: ended.signal });
    try {
      this.#present(question, calls).then(open.end, (error) => giveUp(messageOf(error)));
      return await answered;
    } finally {
      clearTimeout(timer);
      this.#open.delete(open);
      ended.abort();
    }
  }

  async #present(asked: McpQuestion, calls: ReadonlySet<AskingContext>): Promise<ElicitResult> {
    if (this.#onQuestion) return checkedAnswer(asked, await this.#onQuestion(asked));
    const { message: text, schema, url, signal } = asked;
    const question = { text, schema, url };
    if (JSON.stringify(question).length > FORM_CHARS) throw new Error(`it has over ${FORM_CHARS} characters.`);
    // The question is shown with the newest call that may have asked it, and with the one before if that call ends.
    for (const call of [...calls].reverse()) {
      if (!call.askPerson) throw new Error('a tool on a worker cannot ask, unless mcpTools is given onQuestion.');
      const read = (answer: Answer) => checkedAnswer(asked, mcpAnswerOf(asked, answer));
      const result = await call.askPerson({ question, signal, read });
      if (result) return result;
    }
    return NO_ANSWER;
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

/** Text answers a form if it is the JSON of an object, or if the form has only one field. */
function mcpAnswerOf({ schema }: McpQuestion, answer: Answer): McpAnswer {
  if ('error' in answer) return { action: 'decline' };
  const fields = schema ? formOf(schema) : [];
  const { result } = answer;
  const [only] = fields;
  if (!only) return { action: 'accept' };
  const content = typeof result === 'string' ? (objectIn(result) ?? result) : result;
  if (isJsonObject(content)) return { action: 'accept', content };
  if (fields.length > 1)
    throw new Error(
      `The answer must be a JSON object with the form's fields: ${fields.map(({ name }) => name).join(', ')}.`,
    );
  return {
    action: 'accept',
    content: { [only.name]: typeof content === 'string' ? typedValue(only, content.trim()) : content },
  };
}

function objectIn(text: string): unknown {
  try {
    return /^\s*\{/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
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
  const problem = hasUnsafeNumber(content)
    ? 'a number that large would be rounded'
    : problemWith(schema, content, schema.required ?? []);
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
  return new AjvJsonSchemaValidator()
    .getValidator({ properties, required } as object)(content)
    .errorMessage?.replaceAll('data/', '');
}

function fieldsOf(schema: JsonSchema) {
  return Object.entries(schema.properties as Record<string, Record<string, unknown>>);
}
