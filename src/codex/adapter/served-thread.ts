// What a thread does differently when its model is not OpenAI's.
import { isJsonObject } from '../../base/json-text.js';
import type { Usage } from '../../view/usage.js';
import { CodexError } from '../errors.js';
import type { ServedModel } from '../local/served-model.js';
import type { Input, NativeTool, ThreadOptions } from '../provider.js';
import { failure } from './failures.js';
import type { ThreadHooks } from './native-turn.js';
import { ThreadPictures } from './thread-pictures.js';
import { partsOf } from './wire.js';

const NO_PICTURES = '\n(The picture is left out, because this model cannot see pictures.)';
const REFUSED_PICTURE = "\n(The picture is left out, because this model's server refuses it.)";
const ABOUT_PICTURES = /\b(?:image|vision|multi-?modal)/i;
const NAMED_WINDOW = /(?:"n_ctx": ?|maximum context length is |context length of only )(\d{3,})/;

/** The share of the window that a prompt may fill, so that the response has room. */
const PROMPT_SHARE = 0.9;
const PICTURE_TOKENS = 768;
/** About one token of a local model, whose vocabulary has each digit by itself. Data takes up to a token for each byte. */
const TOKEN = /[A-Z]?[a-z]{1,6}|[A-Z]{1,3}|[!-/:-@[-`{-~]{1,2}|\s{2,16}| (?=\d)|\p{sc=Cyrillic}{1,2}|[^ ]/gu;

function roughTokens(text: string): number {
  let count = 0;
  for (const _ of text.matchAll(TOKEN)) count += 1;
  return count;
}

/**
 * Codex sorts a schema's keys, and llama.cpp's grammar makes the model write the required ones in that order, followed by
 * the others. So `arguments` is made optional, or the model would have to write them before it has named the tool.
 */
function nameFirst(schema: unknown): unknown {
  if (!isJsonObject(schema)) return schema;
  const copy = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, nameFirst(value)]));
  const { required, properties } = copy;
  const isCall = Array.isArray(required) && required.includes('name') && required.includes('arguments');
  if (!isCall || !isJsonObject(properties) || !isJsonObject(properties.arguments)) return copy;
  return {
    ...copy,
    properties: { ...properties, arguments: { ...properties.arguments, description: 'Always give it; {} for none.' } },
    required: required.filter((key) => key !== 'arguments'),
  };
}

export class ServedThread implements ThreadHooks {
  /** What Codex is given in place of the thread's own options. */
  readonly instructions: string;
  readonly tools: readonly NativeTool[];
  readonly #model: ServedModel;
  readonly #pictures: ThreadPictures;
  /** A server may tell the window only once the thread's first request has loaded the model. */
  readonly #window: () => number;
  readonly #explain: ThreadHooks['explain'];
  /** Instructions that go at the start of the first user message, which every chat template shows. */
  #opening: string;
  /** What the server last reported, and an estimate of the input since. */
  #tokens: number;
  /** The part of that estimate that was sent during the current response, whose usage leaves it out. */
  #steered = 0;
  #hasResponded = false;

  constructor(model: ServedModel, options: ThreadOptions, window: () => number, explain: ThreadHooks['explain']) {
    const { program } = model;
    this.#model = model;
    this.#pictures = new ThreadPictures(model.pictures);
    this.#window = window;
    this.#explain = explain;
    this.instructions = program?.dropsInstructions ? '' : options.instructions;
    this.#opening = program?.dropsInstructions ? `${options.instructions}\n\n` : '';
    this.tools = options.tools.map((tool) =>
      program ? { ...tool, inputSchema: nameFirst(tool.inputSchema) as object } : tool,
    );
    this.#tokens = roughTokens(JSON.stringify(this.tools));
  }

  /** Throws `context_overflow` on behalf of a server that would cut the prompt in silence. */
  input(input: Input, duringResponse = false): Input {
    const parts: (string | { readonly image: string })[] = [];
    for (const part of [this.#opening, ...partsOf(input)]) {
      const shown = typeof part === 'string' ? part : this.#picture(part, duringResponse);
      const last = parts.at(-1);
      if (typeof shown === 'string' && typeof last === 'string') parts[parts.length - 1] = last + shown;
      else if (shown) parts.push(shown);
    }
    if (this.#model.program?.truncates) this.#count(parts, duringResponse);
    this.#opening = '';
    return parts;
  }

  responseEnded({ inputTokens, outputTokens }: Usage): void {
    if (inputTokens > 0) this.#tokens = inputTokens + outputTokens + this.#steered;
    this.#steered = 0;
    this.#pictures.responseEnded();
    this.#hasResponded = true;
    this.#model.responded();
  }

  explain(error: CodexError): CodexError {
    const { program } = this.#model;
    const { code, message } = error;
    if (code === 'context_overflow') {
      const window = NAMED_WINDOW.exec(message)?.[1];
      if (window) this.#model.windowNamed(Number(window));
    } else if (error.withoutReason) {
      this.#pictures.failedWithoutReason();
      const server = program?.name ?? 'The provider';
      return new CodexError(code, `${server} answered with HTTP 500. Codex drops the reason, so see the server's log.`);
    } else if (this.#isAboutPictures(error) && this.#pictures.blame()) {
      // The next thread leaves them out.
      return new CodexError(code, message, { transient: true });
    } else if (program && code === 'provider_refused' && this.#hasResponded) {
      // Some chat templates refuse a user's message after a tool's output. On the next thread the two roles take turns.
      return new CodexError(code, message, { transient: true });
    }
    return this.#explain(error);
  }

  /** No server has a code for this. Some answer 404, and an error may quote a name such as `llama3.2-vision`. */
  #isAboutPictures({ code, message }: CodexError): boolean {
    const isRefusal = code === 'provider_refused' || code === 'unknown_model';
    return isRefusal && ABOUT_PICTURES.test(message.replaceAll(this.#model.name, ''));
  }

  #picture(picture: { readonly image: string }, duringResponse: boolean): string | { readonly image: string } {
    if (this.#model.facts?.seesPictures === false) return NO_PICTURES;
    return this.#pictures.admit(picture.image, duringResponse) ? picture : REFUSED_PICTURE;
  }

  #count(input: Input, duringResponse: boolean): void {
    for (const part of partsOf(input)) {
      const tokens = typeof part === 'string' ? roughTokens(part) : PICTURE_TOKENS;
      this.#tokens += tokens;
      if (duringResponse) this.#steered += tokens;
    }
    const window = this.#window();
    if (this.#tokens <= window * PROMPT_SHARE) return;
    const { message } = failure('context_overflow');
    const sizes = `The prompt would take about ${this.#tokens} of the window's ${window} tokens.`;
    throw new CodexError('context_overflow', `${message} ${sizes}`);
  }
}
