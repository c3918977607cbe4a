import { z } from 'zod';
import { hasCode } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import type { Usage } from '../../view/usage.js';
import { CodexError } from '../errors.js';
import type { Params, Rpc } from '../process/rpc.js';
import type { Input, NativeTool, ThreadOptions, ToolCall, ToolResult, Turn, TurnEvent } from '../provider.js';
import { refusal, withLastWait } from './failures.js';
import { HeldCalls, type Reply } from './held-calls.js';
import { Searches } from './searches.js';
import { TurnEvents } from './turn-events.js';
import { type Decoded, decode, inputChars, interrupted, MAX_INPUT_CHARS, userInput } from './wire.js';

/** How a thread is fitted to its process and its provider. */
export interface ThreadHooks {
  /** Adds to a failure what the turn does not know, such as when a usage limit resets. */
  explain(error: CodexError): CodexError;
  /** Gives what to send in place of each message, in the thread's order. It may throw. */
  input?(input: Input, duringResponse?: boolean): Input;
  responseEnded?(usage: Usage): void;
}

export class NativeTurn implements Turn {
  readonly #rpc: Rpc;
  readonly #threadId: string;
  readonly #id: string;
  readonly #tools: readonly NativeTool[];
  readonly #hooks: ThreadHooks;
  readonly #events = new TurnEvents();
  readonly #calls = new HeldCalls();
  /** Only if the thread has web search. Otherwise `web.run` is a call of an unknown tool, like any other. */
  readonly #searches: Searches | undefined;
  /** When Codex last began to wait before another try, if no response has ended since. */
  #retriedAt: number | undefined;
  /** Which part of the reasoning, or of its summary, the last delta was of. */
  #summaryPart: string | undefined;
  /** Codex cannot read a refusal, and drops it. All that shows is a message that starts and never gets any text. */
  #messageWithoutText = false;
  /** Whether a response has made a call and has not ended yet. */
  #duringResponse = false;
  /** Whether the latest response ended in a refusal. */
  #refused = false;
  /** Resolves once Codex, too, regards the turn as over. Until then a new turn would join this one. */
  released: Promise<unknown> = Promise.resolve();

  constructor(rpc: Rpc, threadId: string, id: string, options: ThreadOptions, hooks: ThreadHooks) {
    this.#rpc = rpc;
    this.#threadId = threadId;
    this.#id = id;
    this.#tools = options.tools;
    this.#searches = options.webSearch ? new Searches() : undefined;
    this.#hooks = hooks;
  }

  get over(): boolean {
    return this.#events.last !== undefined;
  }

  next(): Promise<TurnEvent> {
    return this.#events.next();
  }

  peek(): TurnEvent | undefined {
    return this.#events.peek();
  }

  until(matches: (event: TurnEvent) => boolean): Promise<TurnEvent> {
    return this.#events.until(matches);
  }

  holds(calls: readonly ToolCall[]): Promise<boolean> {
    return this.#calls.holds(calls);
  }

  respond(call: ToolCall, result: ToolResult): void {
    this.#calls.respond(call, result);
  }

  async steer(input: Input): Promise<void> {
    if (inputChars(input) > MAX_INPUT_CHARS) {
      throw new CodexError('limit_exceeded', `Codex takes at most ${MAX_INPUT_CHARS} characters in one steer.`);
    }
    try {
      if (this.over) throw new CodexError('codex_refused', 'The turn is over, so it cannot be steered.');
      const sent = userInput(this.#hooks.input?.(input, this.#duringResponse) ?? input);
      const params = { threadId: this.#threadId, expectedTurnId: this.#id, input: sent };
      await this.#rpc.request('turn/steer', params, z.unknown());
    } catch (error) {
      // The failure that ended the turn is more useful than the error of a late steer.
      const { last } = this.#events;
      throw last?.type === 'failed' && hasCode(error, 'codex_refused') ? last.error : error;
    }
  }

  interrupt(reason = interrupted()): void {
    if (this.over) return;
    this.#abandonSearches();
    this.#events.push({ type: 'failed', error: reason });
    // Held calls are answered only afterwards, or their answers would set off one more model request.
    this.released = this.#rpc
      .request('turn/interrupt', { threadId: this.#threadId, turnId: this.#id }, z.unknown())
      .catch(() => undefined)
      .then(() => this.#calls.close());
  }

  /** Takes a notification, or with `reply` a call's request. Returns false if it is not for this turn. */
  receive(method: string, params: Params, reply?: Reply): boolean {
    const turnId = isJsonObject(params.turn) ? params.turn.id : params.turnId;
    if (turnId !== this.#id) return false;
    if (reply) return this.#calls.asked(params.callId, reply);
    if (this.over) return true;
    const searches = method === 'rawResponseItem/completed' ? this.#searches?.read(params.item) : undefined;
    for (const event of searches ?? [decode(method, params, this.#tools)]) {
      if (event) this.#take(event, params);
    }
    return true;
  }

  push(event: TurnEvent): void {
    if (!this.over) this.#add(event.type === 'failed' ? { ...event, error: this.#hooks.explain(event.error) } : event);
  }

  #add(event: TurnEvent): void {
    if (event.type === 'call') {
      this.#duringResponse = true;
      this.#calls.made(event.call);
    }
    if (event.type === 'failed' || event.type === 'completed') this.#abandonSearches();
    this.#events.push(event);
    if (this.over) this.#calls.close();
  }

  #abandonSearches(): void {
    for (const search of this.#searches?.abandon() ?? []) this.#events.push(search);
  }

  #take(event: Decoded, params: Params): void {
    switch (event.type) {
      case 'output':
        this.#calls.answeredByCodex(event.callId);
        break;
      case 'messageStart':
        this.#messageWithoutText = true;
        break;
      case 'futileRetry':
        this.interrupt(event.error);
        break;
      case 'reasoning':
        this.#reason(event.text, `${params.itemId} ${params.summaryIndex} ${params.contentIndex}`);
        break;
      case 'delta':
      case 'text':
        this.#messageWithoutText = false;
        this.push(event);
        break;
      case 'responseEnd':
      case 'discard':
        this.#endResponse(event);
        break;
      case 'completed':
        // The hooks explain failed requests, and would have some tried again. This request succeeded.
        this.#add(this.#refused ? { type: 'failed', error: refusal() } : event);
        break;
      case 'failed':
        this.#fail(event.error);
        break;
      default:
        this.push(event);
    }
  }

  #fail(error: CodexError): void {
    const since = this.#retriedAt;
    this.push({ type: 'failed', error: since === undefined ? error : withLastWait(error, performance.now() - since) });
  }

  #endResponse(event: TurnEvent): void {
    if (event.type === 'responseEnd') this.#hooks.responseEnded?.(event.usage);
    this.#retriedAt = event.type === 'discard' ? performance.now() : undefined;
    this.#refused = this.#messageWithoutText && event.type === 'responseEnd';
    this.#duringResponse = false;
    this.#messageWithoutText = false;
    this.#summaryPart = undefined;
    this.push(event);
  }

  #reason(text: string, part: string): void {
    const gap = this.#summaryPart === undefined || this.#summaryPart === part ? '' : '\n\n';
    this.#summaryPart = part;
    this.push({ type: 'reasoning', text: gap + text });
  }
}
