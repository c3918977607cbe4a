import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { ChatBox, NewBox } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { positionKey } from '../../store/keys.js';
import { type CompiledSchema, compileSchema, type Infer, type Schema } from '../../tools/schema.js';
import type { ConversationEvent, ConversationStatus } from '../../view/events.js';
import type { Command } from '../actor/commands.js';
import type { Router } from '../actor/router.js';
import type { EventOptions, Feed, Watcher } from '../events/feed.js';
import { EventArguments, parseArgument } from '../shared/arguments.js';
import type { Environment } from '../shared/environment.js';
import { readBoxes } from '../shared/pages.js';
import { formatRequest } from '../turns/answer-format.js';
import { checkAnswer, correction, earlierExchange, exchangeIn, findMessage } from './answer.js';
import { type SendOptions, sendCommand } from './message.js';

/** How often the model may correct an answer that does not fit its schema. */
const MAX_CORRECTIONS = 2;

/** A handle on one conversation. It stays good when the conversation is unloaded, and loads it again on use. */
export class Conversation {
  readonly id: string;
  readonly #env: Environment;
  readonly #router: Router;
  readonly #feed: Feed;
  /** Ends each pending `settled`, which would otherwise wait for work that `close` has paused. */
  readonly #waits = new Set<(reason: Error) => void>();

  /** @internal */
  constructor(env: Environment, router: Router, feed: Feed) {
    this.id = feed.id;
    this.#env = env;
    this.#router = router;
    this.#feed = feed;
  }

  /** Resolves once the message is stored, which can be before it has a box. It also ends a stall. */
  async send(text: string, options: SendOptions = {}): Promise<{ duplicate: boolean }> {
    return { duplicate: !(await this.#command(sendCommand(text, options, this.#env.limits))) };
  }

  /** Resolves when no turn and no tool is left. On a stall, it rejects with the stall's code. */
  async settled(): Promise<void> {
    const feed = this.#feed;
    if (feed.ended) throw feed.ended;
    let closed: Error | undefined;
    let check: Watcher = () => {};
    let unwatch = () => {};
    const onClosed = (reason: Error) => {
      closed = reason;
      check([]);
    };
    this.#waits.add(onClosed);
    try {
      if (!feed.fault) await this.#router.catchUp(feed);
      await new Promise<void>((resolve, reject) => {
        check = (_events, end = closed) => {
          const { state, stall } = feed.status();
          if (state === 'quiet') resolve();
          else if (stall) reject(new MeanwhileError(stall.code, stall.message));
          else if (end) reject(end);
        };
        unwatch = feed.watch(check);
        check([]);
      });
    } finally {
      unwatch();
      this.#waits.delete(onClosed);
    }
  }

  /**
   * Sends, settles, and returns the last non-empty Agent Response or Agent Message after the message; or with a
   * `schema`, that reply as a checked value. Rejects with `stopped` if the conversation is stopped first.
   */
  ask(text: string, options?: SendOptions & { readonly schema?: undefined }): Promise<string>;
  ask<const S extends Schema>(text: string, options: SendOptions & { readonly schema: S }): Promise<Infer<S, unknown>>;
  async ask(text: string, given: SendOptions & { readonly schema?: Schema } = {}): Promise<unknown> {
    parseArgument('options', z.object({}), given);
    const { schema, ...options } = given;
    if (schema === undefined) return this.#exchange(text, options);
    const compiled = answerSchema(schema);
    let reply = await this.#exchange(text, options, [formatRequest(compiled)]);
    for (let corrections = 0; ; corrections += 1) {
      const checked = await checkAnswer(reply, compiled);
      if ('value' in checked) return checked.value;
      if (corrections === MAX_CORRECTIONS) {
        throw new MeanwhileError(
          'invalid_answer',
          `The answer does not fit the schema: ${checked.problems.join('; ')}`,
        );
      }
      reply = await this.#exchange(correction(checked.problems), { role: 'system' }, [formatRequest(compiled)]);
    }
  }

  /** The whole stored history. */
  boxes(): Promise<ChatBox[]> {
    return this.#read(0);
  }

  status(): ConversationStatus {
    return this.#feed.status();
  }

  /**
   * The stored boxes past `after`; then what is queued, undecided or being written just now, and the status; then live
   * events. It ends when `signal` aborts, the conversation is deleted or the runtime closes.
   */
  events(options: EventOptions = {}): AsyncIterableIterator<ConversationEvent> {
    return this.#feed.events(parseArgument('options', EventArguments, options));
  }

  /** Ends the turn and cancels every call, in one transaction. The model stays asleep until the next message. */
  async stop(): Promise<void> {
    await this.#command({ type: 'stop' });
  }

  /** Aborts a call and gives it an error result, which wakes the model. Returns false if it had already ended. */
  async cancel(callId: ToolCallId): Promise<boolean> {
    return this.#command({ type: 'cancel', callId: parseArgument('call ID', z.string(), callId) });
  }

  /** Approves or denies a call; the model is told a denial's `reason`. Returns false if it is not awaiting a decision. */
  async decide(callId: ToolCallId, approved: boolean, reason?: string): Promise<boolean> {
    const decision = z.object({
      callId: z.string(),
      approved: z.boolean(),
      reason: z.string().max(this.#env.limits.messageChars).optional(),
    });
    return this.#command({ type: 'decide', ...parseArgument('decision', decision, { callId, approved, reason }) });
  }

  /** Asks the model again now, after a stall or during the wait before a retry. Otherwise it does nothing. */
  async retry(): Promise<void> {
    await this.#command({ type: 'retry' });
  }

  /**
   * Gives up the thread, the memory and the ownership now. Unfinished work resumes when it is next used; a `settled` or
   * `ask` of this handle that was waiting for it rejects with `closed`.
   */
  async close(): Promise<void> {
    const waits = [...this.#waits];
    await this.#router.release(this.#feed);
    for (const end of waits) end(new MeanwhileError('closed', 'The conversation was closed.'));
  }

  #command(command: Command): Promise<boolean> {
    if (this.#feed.ended) return Promise.reject(this.#feed.ended);
    return this.#router.command(this.#feed, command);
  }

  async #read(after: number): Promise<ChatBox[]> {
    await this.#feed.refresh();
    if (this.#feed.ended) throw this.#feed.ended;
    return (await readBoxes(this.#env.store, this.id, after, this.#feed.snapshot.boxCount)).map(({ box }) => box);
  }

  async #exchange(text: string, options: SendOptions, extra?: NewBox[]): Promise<string> {
    const command = sendCommand(text, options, this.#env.limits, extra);
    const before = this.#feed.snapshot.boxCount;
    const question = command.boxes[0] as NewBox;
    const fresh = await this.#command(command);
    // A message that format 1 took has no position, and is looked for by its text alone.
    const position =
      fresh || !command.key ? `${before}` : await this.#env.store.readKey(this.id, positionKey(command.key.name));
    const sinceQuestion = async () => {
      const boxes = await this.#read(Number(position ?? 0));
      const index = findMessage(question, boxes, fresh || position === undefined);
      return index < 0 ? [] : boxes.slice(index);
    };

    // A repeated message has its own answer, whatever the conversation has gone on to do.
    let exchange = fresh ? undefined : earlierExchange(await sinceQuestion());
    if (!exchange) {
      await this.settled();
      const { boxCount, control } = this.#feed.snapshot;
      exchange = exchangeIn((await sinceQuestion()).filter(({ id }) => id <= boxCount));
      if (control.stoppedAt >= exchange.askedIn) exchange = 'stopped';
    }
    if (exchange === 'stopped') throw new MeanwhileError('stopped', 'The conversation was stopped before it answered.');
    return exchange.reply;
  }
}

function answerSchema(schema: Schema): CompiledSchema {
  try {
    return compileSchema(schema);
  } catch (cause) {
    throw new MeanwhileError('invalid_argument', `Invalid schema: ${messageOf(cause)}.`, { cause });
  }
}
