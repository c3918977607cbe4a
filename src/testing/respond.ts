import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { isJsonObject } from '../base/json-text.js';
import { imageTokens } from '../domain/image-tokens.js';
import { FAULTS } from './faults.js';
import { LIVE_MESSAGE_ID, type ModelRequest } from './request.js';
import type { SearchEndpoint } from './search-endpoint.js';
import { type Fault, type Reply, type Step, say } from './steps.js';

type StepOf<Kind> = Extract<Step, { kind: Kind }>;

const PHASES = { commentary: 'commentary', final: 'final_answer' };

/** Plays a reply as the Responses API would send it. It ends early if Codex hangs up. */
export async function respond(
  response: ServerResponse,
  reply: Reply,
  request: ModelRequest,
  searches?: SearchEndpoint,
): Promise<void> {
  const stream = new ResponseStream(response, request, searches);
  for (const step of [reply ?? []].flat()) {
    if (stream.over) return;
    await stream.play(typeof step === 'string' ? say(step) : step);
  }
  if (!stream.over) stream.complete();
}

class ResponseStream {
  readonly #response: ServerResponse;
  readonly #id = `resp_${randomUUID()}`;
  readonly #hangUp = new AbortController();
  readonly #closed: Promise<void>;
  readonly #wantsSummary: boolean;
  readonly #tools: readonly string[];
  readonly #searches: SearchEndpoint | undefined;
  #usage: StepOf<'usage'>;
  #outputTokens = 0;
  #endTurn: false | undefined;

  constructor(response: ServerResponse, { bytes, body, tools, images }: ModelRequest, searches?: SearchEndpoint) {
    this.#tools = tools;
    this.#searches = searches;
    this.#response = response;
    this.#closed = once(response, 'close').then(() => this.#hangUp.abort());
    this.#wantsSummary = isJsonObject(body.reasoning) && Boolean(body.reasoning.summary);
    // A real model prices a picture by its pixels.
    const tokens = images.reduce((sum, url) => sum + imageTokens(url) - url.length / 4, bytes / 4);
    this.#usage = { kind: 'usage', inputTokens: Math.ceil(tokens) };
  }

  get over(): boolean {
    return this.#response.destroyed || this.#response.writableEnded;
  }

  async play(step: Step): Promise<void> {
    switch (step.kind) {
      case 'text':
        return this.#say(step);
      case 'call':
        return this.#call(step);
      case 'search':
        return this.#search(step);
      case 'reasoning':
        return this.#think(this.#wantsSummary ? step.parts : []);
      case 'refusal':
        return this.#refuse(step.text);
      case 'fault':
        return this.#fail(step.fault);
      case 'pause':
        return this.#wait(step.until);
      case 'usage':
        this.#usage = step;
        return;
      case 'keepGoing':
        this.#endTurn = false;
    }
  }

  complete(): void {
    const { inputTokens, details: { cached = 0, cacheWrite = 0, output, reasoning = 0 } = {} } = this.#usage;
    const outputTokens = (output ?? this.#outputTokens) + reasoning;
    const usage = {
      input_tokens: inputTokens,
      input_tokens_details: { cached_tokens: cached, cache_write_tokens: cacheWrite },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: reasoning },
      total_tokens: inputTokens + outputTokens,
    };
    this.#send('response.completed', { response: { id: this.#id, usage, end_turn: this.#endTurn } });
    this.#response.end();
  }

  async #say({ text, phase, wordDelayMs, finished }: StepOf<'text'>): Promise<void> {
    const item = this.#openMessage(phase && PHASES[phase]);
    for (const delta of wordDelayMs ? text.split(/(?<=\s)(?=\S)/) : [text]) {
      this.#send('response.output_text.delta', { item_id: item.id, delta });
      if (wordDelayMs) await this.#wait(wordDelayMs);
    }
    if (finished) this.#done({ ...item, content: [{ type: 'output_text', text }] });
    this.#count(text);
  }

  #refuse(refusal: string): void {
    const item = this.#openMessage();
    this.#send('response.refusal.delta', { item_id: item.id, delta: refusal });
    this.#done({ ...item, content: [{ type: 'refusal', refusal }] });
    this.#count(refusal);
  }

  #call({ name, namespace, arguments: text }: StepOf<'call'>): void {
    this.#done({ type: 'function_call', call_id: `call_${randomUUID()}`, name, namespace, arguments: text });
    this.#count(text);
  }

  #search({ query, result }: StepOf<'search'>): void {
    if (this.#tools.includes('web.run')) {
      this.#searches?.expect(query, result);
      const commands = JSON.stringify({ search_query: [{ q: query }] });
      this.#call({ kind: 'call', namespace: 'web', name: 'run', arguments: commands });
    } else if (this.#tools.includes('web_search')) {
      const item = { type: 'web_search_call', id: `ws_${randomUUID()}` };
      this.#send('response.output_item.added', { item: { ...item, status: 'in_progress' } });
      this.#done({ ...item, status: 'completed', action: { type: 'search', query } });
      this.#count(query);
    } else {
      throw new Error('search() needs a request that offers web search. Give the agent `webSearch: true`.');
    }
  }

  #think(parts: readonly string[]): void {
    const item = { type: 'reasoning', id: `rs_${randomUUID()}`, summary: [] };
    this.#send('response.output_item.added', { item });
    for (const [index, delta] of parts.entries()) {
      const place = { item_id: item.id, summary_index: index };
      this.#send('response.reasoning_summary_part.added', place);
      this.#send('response.reasoning_summary_text.delta', { ...place, delta });
      this.#send('response.reasoning_summary_text.done', { ...place, text: delta });
    }
    this.#done({ ...item, summary: parts.map((text) => ({ type: 'summary_text', text })) });
  }

  #fail(fault: Fault): void {
    const form = FAULTS[fault]();
    if ('event' in form) this.#send(form.event, { response: { id: this.#id, ...form.fields } });
    else if (this.#response.headersSent) throw new Error(`fail('${fault}') cannot follow text or calls.`);
    else this.#response.writeHead(form.status, form.headers).write(form.body);
    this.#response.end();
  }

  async #wait(until: number | PromiseLike<unknown>): Promise<void> {
    await Promise.race([
      this.#closed,
      typeof until === 'number' ? sleep(until, 0, this.#hangUp).catch(() => 0) : until,
    ]);
  }

  #openMessage(phase?: string) {
    const item = { type: 'message', role: 'assistant', id: `${LIVE_MESSAGE_ID}${randomUUID()}`, phase, content: [] };
    this.#send('response.output_item.added', { item });
    return item;
  }

  #done(item: object): void {
    this.#send('response.output_item.done', { item });
  }

  #count(text: string): void {
    this.#outputTokens += Math.ceil(text.length / 4);
  }

  #send(type: string, fields: object): void {
    if (!this.#response.headersSent) {
      this.#response.writeHead(200, { 'content-type': 'text/event-stream' });
      this.#send('response.created', { response: { id: this.#id } });
    }
    this.#response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  }
}
