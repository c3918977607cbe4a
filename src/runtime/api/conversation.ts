import { z } from 'zod';
import { cancelledWait, MeanwhileError } from '../../base/errors.js';
import type { ChatBox, NewBox } from '../../boxes/box.js';
import { isReply } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { approvalsOf, stateOf } from '../../domain/control.js';
import { positionKey } from '../../domain/keys.js';
import type { ConversationApi } from '../../interface/api.js';
import { answerSchema, checkAnswer, checkedAnswer } from '../../interface/checked-answer.js';
import type { Models } from '../../interface/models.js';
import type {
  AskOptions,
  EventOptions,
  HistoryOptions,
  SendOptions,
  SettingsUpdate,
  WaitOptions,
} from '../../interface/options.js';
import { readBoxes, readWholeBoxes } from '../../store/pages.js';
import type { Snapshot } from '../../store/store.js';
import { compileSchema, type Infer, type Schema } from '../../tools/schema.js';
import type { BoxEvent, ConversationEvent, ConversationStatus } from '../../view/events.js';
import type { Command } from '../actor/commands.js';
import type { Router } from '../actor/router.js';
import { BudgetSchema, checkContext, EventArguments, Name, parseArgument, Title } from '../arguments.js';
import { givenOutcome } from '../calls/call-scope.js';
import type { Environment } from '../environment.js';
import { historyPage } from '../events/event-stream.js';
import type { Feed, Watcher } from '../events/feed.js';
import { formatRequest } from '../turns/answer-format.js';
import { modelOf } from '../turns/instructions.js';
import { type Exchange, earlierExchange, findMessage, lastExchange } from './answer.js';
import type { Assembly } from './assembly.js';
import type { ConversationTree } from './conversation-tree.js';
import { sendCommand } from './message.js';

const Signal = EventArguments.shape.signal;
const AskArguments = z
  .object({ signal: Signal, wait: z.enum(['settled', 'reply']).optional(), schema: z.unknown().optional() })
  .refine(
    ({ wait, schema }) => wait !== 'reply' || schema === undefined,
    'a schema is for the last words, so it cannot go with wait: reply',
  );
const Setting = z.string().min(1).max(255).nullish();
const UpdateArguments = z.strictObject({
  title: Title.optional(),
  context: z.unknown().optional(),
  model: Setting,
  effort: Setting,
  budget: BudgetSchema.nullish(),
});
const Outcome = z
  .strictObject({ result: z.unknown().optional(), error: z.unknown().optional() })
  .refine((outcome) => Object.keys(outcome).length === 1, 'expected either result or error');

/** A handle on one conversation. It stays good when the conversation is unloaded, and loads it again on use. */
export class Conversation implements ConversationApi {
  readonly id: string;
  readonly #env: Environment;
  readonly #router: Router;
  readonly #tree: ConversationTree;
  readonly #feed: Feed;
  /** Ends each pending `settled`, which would otherwise wait for work that `close` has paused. */
  readonly #waits = new Set<(reason: Error) => void>();

  /** @internal */
  constructor({ env, router, tree }: Assembly, feed: Feed) {
    this.#tree = tree;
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
  async settled(options: WaitOptions = {}): Promise<void> {
    await this.#untilQuiet(parseArgument('options', Signal, Object(options).signal));
  }

  /**
   * Sends, settles, and returns the last non-empty Agent Response or Agent Message after the message; or with a
   * `schema`, that reply as a checked value. Rejects with `stopped` if the conversation is stopped first.
   */
  ask(text: string, options?: AskOptions & { readonly schema?: undefined }): Promise<string>;
  ask<const S extends Schema>(
    text: string,
    options: SendOptions & WaitOptions & { readonly schema: S },
  ): Promise<Infer<S, unknown>>;
  async ask(text: string, given: AskOptions & { readonly schema?: Schema } = {}): Promise<unknown> {
    parseArgument('options', AskArguments, given);
    const { schema, ...options } = given;
    if (schema === undefined) return this.exchange(text, options);
    const compiled = answerSchema(() => compileSchema(schema));
    return checkedAnswer(text, options, async (...message) =>
      checkAnswer(await this.exchange(...message, compiled.json), compiled),
    );
  }

  /** The whole stored history. */
  async boxes(): Promise<ChatBox[]> {
    return readWholeBoxes(this.#env.store, this.id, 0, (await this.#snapshot()).boxCount);
  }

  /** One page of the stored boxes, with their times, for reading backwards from the newest. It is oldest first. */
  async history(options: HistoryOptions = {}): Promise<BoxEvent[]> {
    return historyPage(this.#env.store, this.id, (await this.#snapshot()).boxCount, options);
  }

  status(): ConversationStatus {
    return this.#feed.status();
  }

  /** The model and effort in use, the others to choose from, and the plan's rate limits. It starts Codex if need be. */
  async models(): Promise<Models> {
    const { control } = await this.#snapshot();
    return this.#env.provider.models(modelOf(this.#env.agents.get(this.#feed.agent), control.settings));
  }

  /**
   * The stored boxes past `after`; then what is queued, undecided or being written just now, and the status; then live
   * events. It ends when `signal` aborts, the conversation is deleted or the runtime closes.
   */
  events(options: EventOptions = {}): AsyncIterableIterator<ConversationEvent> {
    return this.#feed.events(parseArgument('options', EventArguments, options));
  }

  /**
   * Ends the turn and cancels every call, in one transaction. The model stays asleep until the next message. With
   * `calls: false` the calls go on, and their results wake it.
   */
  async stop(options: { readonly calls?: boolean } = {}): Promise<void> {
    // It is often given straight to an event listener, so other fields are ignored.
    const calls = parseArgument('options', z.boolean().optional(), Object(options).calls);
    await this.#command({ type: 'stop', calls });
  }

  /** Changes what is given, and leaves the rest. The model sees the change from its next turn. */
  async update(changes: SettingsUpdate): Promise<void> {
    const { context, ...settings } = parseArgument('changes', UpdateArguments, changes);
    const checked = context === undefined ? undefined : checkContext(context, this.#env.limits.contextChars);
    await this.#command({ type: 'update', settings: { ...settings, context: checked } });
  }

  /** Ends a deferred call, which wakes the model. Returns false, and changes nothing, if the call had already ended. */
  async resolve(
    callId: ToolCallId,
    outcome: { readonly result: unknown } | { readonly error: unknown },
  ): Promise<boolean> {
    const result = givenOutcome(parseArgument('outcome', Outcome, outcome), this.#env.limits.resultChars);
    return this.#command({ type: 'resolve', callId: parseArgument('call ID', z.string(), callId), result });
  }

  /** Aborts a call and gives it an error result, which wakes the model. Returns false if it had already ended. */
  async cancel(callId: ToolCallId): Promise<boolean> {
    return this.#commandOnCall({ type: 'cancel', callId: parseArgument('call ID', z.string(), callId) });
  }

  /**
   * Approves or denies a call, which may be that of a child. The model is told a denial's `reason`, and history keeps it
   * with `by`. Returns false if the call is not awaiting a decision.
   */
  async decide(
    callId: ToolCallId,
    approved: boolean,
    reason?: string,
    options: { readonly by?: string } = {},
  ): Promise<boolean> {
    const decision = z.strictObject({
      callId: z.string(),
      approved: z.boolean(),
      reason: z.string().max(this.#env.limits.messageChars).optional(),
      by: Name.optional(),
    });
    const command = {
      type: 'decide',
      ...parseArgument('decision', decision, { ...options, callId, approved, reason }),
    } as const;
    return this.#commandOnCall(command);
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
    this.#feed.attended = false;
    await this.#router.release(this.#feed);
    for (const end of waits) end(new MeanwhileError('closed', 'The conversation was closed.'));
    // This handle's own waits have set it again during the release.
    if (waits.length > 0) this.#feed.attended = false;
  }

  /** A call of another session may be a child's, which the status lists while it awaits approval. */
  async #commandOnCall(command: Extract<Command, { type: 'cancel' | 'decide' }>): Promise<boolean> {
    const { callId } = command;
    if (callId.startsWith(this.#feed.session)) return this.#command(command);
    const listed = approvalsOf(this.#feed.snapshot.control, this.id).find((asked) => asked.callId === callId);
    const maker = listed?.conversationId ?? (await this.#tree.makerOf(this.id, callId));
    return maker === undefined ? this.#command(command) : this.#tree.command(maker, command);
  }

  #command(command: Command): Promise<boolean> {
    if (this.#feed.ended) return Promise.reject(this.#feed.ended);
    return this.#router.command(this.#feed, command);
  }

  /**
   * Whether a message with this key is stored.
   * @internal
   */
  async hasKey(key: string): Promise<boolean> {
    return (await this.#env.store.readKey(this.id, parseArgument('key', Name, key))) !== undefined;
  }

  /**
   * Sends a message, and returns the model's last words after it or, if `wait` is `reply`, its first. `format` is a JSON
   * Schema, as text, that the model is asked to follow.
   * @internal
   */
  async exchange(text: string, { wait = 'settled', signal, ...options }: AskOptions, format?: string): Promise<string> {
    if (signal?.aborted) throw cancelledWait(signal);
    const { store, limits } = this.#env;
    const feed = this.#feed;
    const command = sendCommand(text, options, limits, format === undefined ? [] : [formatRequest(format)]);
    const question = command.boxes[0] as NewBox;
    const before = feed.snapshot.boxCount;
    const fresh = await this.#command(command);
    // Storage format 1 did not record where a keyed message is in history, so such a message is found by its text.
    const position = fresh || !command.key ? `${before}` : await store.readKey(this.id, positionKey(command.key.name));
    const sinceQuestion = async ({ boxCount }: Snapshot) => {
      const boxes = (await readBoxes(store, this.id, Number(position ?? 0), boxCount)).map(({ box }) => box);
      const index = findMessage(question, boxes, (fresh && wait === 'settled') || position === undefined);
      return index < 0 ? [] : boxes.slice(index);
    };

    let quiet: Snapshot | undefined;
    while (wait === 'reply' && !quiet) {
      const seen = feed.snapshot.boxCount;
      const first = (await sinceQuestion(await this.#snapshot())).find(isReply);
      if (first) return first.contents;
      quiet = await this.#untilQuiet(signal, () => feed.snapshot.boxCount > seen);
    }
    let exchange: Exchange | 'stopped' | undefined;
    // A repeated message has its own answer, whatever the conversation has gone on to do, or is about to.
    if (!fresh && !quiet) {
      const now = await this.#snapshot();
      const boxes = await sinceQuestion(now);
      const isOver = position !== undefined && boxes.length > 0 && stateOf(now.control) === 'quiet';
      exchange = earlierExchange(boxes, now) ?? (isOver ? lastExchange(boxes, now) : undefined);
    }
    if (!exchange) {
      const end = quiet ?? (await this.#untilQuiet(signal));
      const boxes = await sinceQuestion(end);
      // An owner that had lost its lease unawares may not have known, above, that the exchange was over.
      exchange = (fresh ? undefined : earlierExchange(boxes, end)) ?? lastExchange(boxes, end);
    }
    if (exchange === 'stopped') throw new MeanwhileError('stopped', 'The conversation was stopped before it answered.');
    return exchange.reply;
  }

  /** Resolves with the conversation's snapshot once it is quiet, or with nothing as soon as `sooner` holds. */
  #untilQuiet(signal: AbortSignal | undefined): Promise<Snapshot>;
  #untilQuiet(signal: AbortSignal | undefined, sooner: () => boolean): Promise<Snapshot | undefined>;
  async #untilQuiet(signal: AbortSignal | undefined, sooner = () => false): Promise<Snapshot | undefined> {
    const feed = this.#feed;
    if (feed.ended) throw feed.ended;
    let closed: Error | undefined;
    let check: Watcher = () => {};
    let unwatch = () => {};
    const onClosed = (reason: Error) => {
      closed = reason;
      check([]);
    };
    const onAbort = () => onClosed(cancelledWait(signal));
    if (signal?.aborted) throw cancelledWait(signal);
    signal?.addEventListener('abort', onAbort);
    this.#waits.add(onClosed);
    try {
      if (!feed.fault) await this.#router.catchUp(feed);
      return await new Promise<Snapshot | undefined>((resolve, reject) => {
        check = (_events, end = closed) => {
          // Set each time, as another handle's `close` must not leave this wait hanging.
          if (!end) feed.attended = true;
          const { state, stall } = feed.status();
          if (sooner()) resolve(undefined);
          else if (state === 'quiet') resolve(feed.snapshot);
          else if (stall) reject(new MeanwhileError(stall.code, stall.message));
          else if (end) reject(end);
        };
        feed.attended = true;
        unwatch = feed.watch(check);
        check([]);
      });
    } finally {
      unwatch();
      signal?.removeEventListener('abort', onAbort);
      this.#waits.delete(onClosed);
    }
  }

  async #snapshot(): Promise<Snapshot> {
    await this.#feed.refresh();
    if (this.#feed.ended) throw this.#feed.ended;
    return this.#feed.snapshot;
  }
}
