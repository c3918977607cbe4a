import { z } from 'zod';
import { cancelledWait } from '../../base/errors.js';
import { type ChatBox, type NewBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { childOf } from '../../domain/calls.js';
import type { Command } from '../../domain/commands.js';
import { positionKey, readKeyedMessage } from '../../domain/keys.js';
import { isHeld, keepsCalls, type Snapshot } from '../../domain/overview.js';
import type { ConversationApi } from '../../interface/api.js';
import { answerSchema, checkAnswer, checkedAnswer } from '../../interface/checked-answer.js';
import type { Models } from '../../interface/models.js';
import type {
  AnswerOptions,
  AskOptions,
  CallOutcome,
  DecideOptions,
  EventOptions,
  HistoryOptions,
  MessageToWithdraw,
  SendOptions,
  Sent,
  SettingsUpdate,
  StopOptions,
  WaitOptions,
} from '../../interface/options.js';
import type { PlanUndoOptions, UndoOptions, UndoPlan, WorkspaceDiff } from '../../interface/undo.js';
import { readWholeBoxes } from '../../store/pages.js';
import { notFound } from '../../store/store.js';
import { compileSchema, type Infer, type Schema } from '../../tools/schema.js';
import type { BoxEvent, ConversationEvent, ConversationStatus } from '../../view/events.js';
import type { Agent } from '../agents/agent.js';
import { lineageOf, lookUpDefinition } from '../agents/lookup.js';
import {
  BudgetSchema,
  Count,
  checkContext,
  EventArguments,
  Name,
  parseArgument,
  TimeZone,
  Title,
} from '../arguments.js';
import type { Environment } from '../environment.js';
import { historyPage } from '../events/event-stream.js';
import type { Feed, Standing } from '../events/feed.js';
import { CloseArguments, type CloseOptions } from '../options.js';
import type { ConversationTree } from '../routing/conversation-tree.js';
import type { Router } from '../routing/router.js';
import { Schedules } from '../schedules/schedules.js';
import { formatRequest } from '../turns/answer-format.js';
import { modelOf } from '../turns/instructions.js';
import { Answer } from './answer.js';
import type { Assembly } from './assembly.js';
import { CallCommands } from './call-commands.js';
import { Changes } from './changes.js';
import { decideCommand } from './decision.js';
import { makeMessage } from './message.js';
import { Waits } from './waits.js';

const Signal = EventArguments.shape.signal;
const AskArguments = z
  .object({ signal: Signal, wait: z.enum(['settled', 'reply']).optional(), schema: z.unknown().optional() })
  .refine(
    ({ wait, schema }) => wait !== 'reply' || schema === undefined,
    'a schema is for the last words, so it cannot go with wait: reply',
  );
const StopArguments = z.object({
  calls: z.boolean().optional(),
  seen: z.strictObject({ boxId: Count, messageIds: z.array(Name).optional() }).optional(),
});
const WithdrawArguments = z.union([z.object({ id: Name }), z.object({ key: Name })], 'expected { id } or { key }');
const Setting = z.string().min(1).max(255).nullish();
const UpdateArguments = z.strictObject({
  title: Title.optional(),
  context: z.unknown().optional(),
  timeZone: TimeZone.nullish(),
  model: Setting,
  effort: Setting,
  budget: BudgetSchema.nullish(),
});

/**
 * A handle on one conversation, from `runtime.conversation(id)`. The handle stays good when the conversation is
 * unloaded, and loads the conversation again on use.
 */
export class Conversation implements ConversationApi {
  /** The conversation's ID, as it was given to `conversation`. */
  readonly id: string;
  readonly #env: Environment;
  readonly #router: Router;
  readonly #tree: ConversationTree;
  readonly #feed: Feed;
  readonly #waits: Waits;
  readonly #calls: CallCommands;

  /** @internal */
  constructor(parts: Assembly, feed: Feed) {
    const { env, router, tree } = parts;
    this.#tree = tree;
    this.id = feed.id;
    this.#env = env;
    this.#router = router;
    this.#feed = feed;
    this.#waits = new Waits(router, feed);
    this.#calls = new CallCommands(parts, feed, (command) => this.#command(command));
  }

  /**
   * Stores a message, and resolves with the message's ID without waiting for the model. A message that comes while the
   * model is writing waits in the inbox, and enters history at the model's next tool call or at the end of the turn.
   * Sending also ends any stall except `restored`.
   */
  async send(text: string, options: SendOptions = {}): Promise<Sent> {
    return this.#send(text, options);
  }

  /**
   * Takes back a User Message that is still queued, with its files, so that the model never reads it. Returns true if the
   * message is withdrawn, also by an earlier call, and false if it is already in history or the ID is unknown. A `key`
   * that no message has yet is blocked, so a `send` that is still on its way rejects with `key_conflict`. An `ask` that
   * waits for the message rejects with `stopped`. A withdrawn message keeps its key, so sending it again needs a new key.
   * A sub-agent's task cannot be withdrawn, and the call rejects with `invalid_state`: cancel the parent's call instead.
   */
  async withdraw(message: MessageToWithdraw): Promise<boolean> {
    return this.#command({ type: 'withdrawMessage', message: parseArgument('message', WithdrawArguments, message) });
  }

  /** Resolves when no turn and no open call is left. Rejects with the stall's code if the conversation stalls. */
  async settled(options: WaitOptions = {}): Promise<void> {
    await this.#waits.until(parseArgument('options', Signal, Object(options).signal));
  }

  /**
   * Sends a message, waits until the model has ended its turn with no call open, and returns the model's last words.
   * Another message that the model reads before then gets the same answer. The answer is stored, so an `ask` that is
   * repeated with the same `key` has the same outcome in any process, and costs no model request.
   *
   * Rejects with `stopped` if the conversation is stopped first, and with the stall's code if it stalls.
   */
  ask(text: string, options?: AskOptions & { readonly schema?: undefined }): Promise<string>;
  /**
   * Sends a message, waits until the model has ended its turn with no call open, and returns the model's last words as
   * a value that has passed `schema`. The model gets two chances to correct its answer, and then `ask` rejects with
   * `invalid_answer`. Another message that comes meanwhile is still answered in plain words.
   *
   * The provider also enforces a schema in a turn that starts with no call open, if the schema suits strict mode: every
   * property is required, no others are allowed, and there is no `$ref`, `pattern` or `default`.
   */
  ask<const S extends Schema>(
    text: string,
    options: SendOptions & WaitOptions & { readonly schema: S },
  ): Promise<Infer<S, unknown>>;
  async ask(text: string, given: AskOptions & { readonly schema?: Schema } = {}): Promise<unknown> {
    parseArgument('options', AskArguments, given);
    const { schema, ...options } = given;
    if (schema === undefined) return (await this.exchange(text, options)).reply;
    const compiled = answerSchema(() => compileSchema(schema));
    return checkedAnswer(text, options, async (...message) => {
      const { id, reply } = await this.exchange(...message, compiled.json);
      return { id, checked: await checkAnswer(reply, compiled) };
    });
  }

  /** Returns the whole stored history, oldest box first. */
  async boxes(): Promise<ChatBox[]> {
    return readWholeBoxes(this.#env.store, this.#feed, 0, (await this.#snapshot()).boxCount);
  }

  /** Returns one page of boxes with their times, for reading backwards from the newest. The oldest box is first. */
  async history(options: HistoryOptions = {}): Promise<BoxEvent[]> {
    return historyPage(this.#env.store, this.#feed, (await this.#snapshot()).boxCount, options);
  }

  /** Returns the latest status that this handle knows: the state, the open calls and the usage. */
  status(): ConversationStatus {
    return this.#feed.status();
  }

  /**
   * Returns the model and effort in use, the other models to choose from, and the plan's rate limits. Codex is started
   * if need be, but no model request is made. Rejects with `not_signed_in` if nobody is signed in.
   */
  async models(): Promise<Models> {
    const { control } = await this.#snapshot();
    return this.#env.provider.models(modelOf(await this.#definition(control), control.settings));
  }

  /**
   * Gives the stored boxes past `after`, then the present (queued input, undecided calls, the reply being written and
   * the status), and then live events. The iteration ends when `signal` aborts, the conversation is deleted or the
   * runtime closes.
   */
  events(options: EventOptions = {}): AsyncIterableIterator<ConversationEvent> {
    return this.#feed.events(parseArgument('options', EventArguments, options));
  }

  /**
   * Ends the turn and cancels every call, in one transaction. The model is not asked again until the next message. With
   * `calls: false`, the calls go on and their results wake the model.
   */
  async stop(options: StopOptions = {}): Promise<void> {
    // It is often given straight to an event listener, so other fields are ignored.
    const { calls, seen } = Object(options);
    await this.#command({ type: 'stop', ...parseArgument('options', StopArguments, { calls, seen }) });
  }

  /** Returns what the standard tools of this conversation and its sub-agents have changed in the workspace. */
  diff(): Promise<WorkspaceDiff> {
    return new Changes(this.#env, this.#feed).diff();
  }

  /** Returns what `undo` would do now, and changes nothing. */
  planUndo(options: PlanUndoOptions = {}): Promise<UndoPlan> {
    return new Changes(this.#env, this.#feed).plan(options);
  }

  /**
   * Takes back the changes to files of the last exchange that made any, and returns what was done. The model is told,
   * but not woken. A file that has changed since is left as it is. Rejects with `busy` while the model is at work.
   */
  undo(options: UndoOptions = {}): Promise<UndoPlan> {
    return new Changes(this.#env, this.#feed).undo(options, (note) => this.#command(note));
  }

  /** Changes the given settings and leaves the others. The model sees the change from its next turn. */
  async update(changes: SettingsUpdate): Promise<void> {
    const { context, ...settings } = parseArgument('changes', UpdateArguments, changes);
    const checked = context === undefined ? undefined : checkContext(context, this.#env.limits.contextChars);
    await this.#command({ type: 'update', settings: { ...settings, context: checked } });
  }

  /**
   * Ends a deferred call or answers a question, which may be a sub-agent's question. The outcome wakes the model, and
   * cannot hold attachments. Returns false, and changes nothing, if the call has already ended or is asking another
   * question than the one that `options.repeat` names.
   */
  async resolve(callId: ToolCallId, outcome: CallOutcome, options: AnswerOptions = {}): Promise<boolean> {
    return this.#calls.resolve('resolve', callId, outcome, options);
  }

  /**
   * Like `resolve`, but rejects with `invalid_state` if the call is open and has asked no question.
   * @internal
   */
  async answer(...[callId, outcome, options = {}]: Parameters<Conversation['resolve']>): Promise<boolean> {
    return this.#calls.resolve('answer', callId, outcome, options);
  }

  /**
   * Types a line into an interactive command, which may be a sub-agent's command. A text that ends with a control
   * character gets no Enter. The text is not stored, and the model does not see it. Rejects with `invalid_state` if the
   * command has ended or takes no input.
   */
  async input(callId: ToolCallId, text: string): Promise<void> {
    return this.#calls.input(callId, text);
  }

  /** Aborts a call and gives it an error result, which wakes the model. Returns false if the call has already ended. */
  async cancel(callId: ToolCallId): Promise<boolean> {
    return this.#calls.send({ type: 'cancel', callId: parseArgument('call ID', z.string(), callId) });
  }

  /**
   * Approves or denies a call, which may be a sub-agent's call. The model is told the `reason` and any edited `input`,
   * and history keeps both with `by`. Only the first decision counts: the method returns false if the call is not
   * waiting for one.
   */
  async decide(callId: ToolCallId, approved: boolean, reason?: string, options: DecideOptions = {}): Promise<boolean> {
    return this.#calls.send(decideCommand({ ...options, callId, approved, reason }, this.#env.limits));
  }

  /**
   * Asks the model again now, after a stall or during the wait before an automatic retry. In any other state, nothing
   * happens. After a restore, or a failure of an agent's function, the sub-agents that the conversation waits for are
   * retried too.
   */
  async retry(): Promise<void> {
    // The children and the schedules go first, so that a crash in between leaves the parent to be retried again.
    const { snapshot, ended } = this.#feed;
    if (snapshot.calls.some(childOf) && !ended)
      await this.#tree.retryBelow(this.id, isHeld(snapshot) ? isHeld : keepsCalls);
    if (isHeld(snapshot) && !ended) await new Schedules(this.#env).releaseOf(this.#feed);
    await this.#command({ type: 'retry' });
  }

  /**
   * Has the model summarise the history now, so that later requests are smaller. Every box stays, and open calls go on.
   * The method resolves once the request is stored, and the state is `running` until the summary is stored. Returns
   * false if there is nothing new to summarise. Rejects with `invalid_state` while the model is at work.
   *
   * The summary counts against the budget, and survives a crash. If it fails, the conversation stalls: `retry` asks for
   * the summary again, and a message goes on without it.
   */
  compact(): Promise<boolean> {
    return this.#command({ type: 'compact' });
  }

  /**
   * Unloads the conversation and gives up its thread and its ownership, once running calls have had `drainMs` to
   * finish. Unfinished work resumes when the conversation is next used. A `settled` or `ask` of this handle that is
   * still waiting rejects with `closed`.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    const { drainMs } = parseArgument('options', CloseArguments, options);
    await this.#waits.endAfter(() => this.#router.release(this.#feed, drainMs));
  }

  /** Its agent, which only its parent's `tools` function may name. */
  async #definition({ hookedBy, settings }: Snapshot['control']): Promise<Agent> {
    const env = this.#env;
    const lineage = await lineageOf(env.store, this.#feed, hookedBy);
    return lookUpDefinition(env.agents, lineage, {
      env,
      context: settings.context,
      signal: new AbortController().signal,
    });
  }

  #command(command: Command): Promise<boolean> {
    if (this.#feed.ended) return Promise.reject(this.#feed.ended);
    return this.#router.command(this.#feed, command);
  }

  async #send(text: string, options: SendOptions, extra?: readonly NewBox[]): Promise<Sent> {
    const made = makeMessage(this.#feed, text, options, this.#env.limits, extra);
    const { id, command } = made instanceof Promise ? await made : made;
    if ((await this.#command(command)) || !command.key) return { id, duplicate: false };
    const earlier = await this.messageWithKey(command.key.name);
    if (earlier === undefined) throw notFound(this.id);
    return { id: earlier, duplicate: true };
  }

  /** @internal */
  get standing(): Standing {
    return this.#feed.standing;
  }

  /**
   * What comes before the slash in the ID of each of its calls.
   * @internal
   */
  get session(): string {
    return this.#feed.session;
  }

  /**
   * The ID of the message with this key, if one is stored.
   * @internal
   */
  async messageWithKey(key: string): Promise<string | undefined> {
    const value = await this.#env.store.readKey(this.#feed, parseArgument('key', Name, key));
    return value === undefined ? undefined : readKeyedMessage(value).messageId;
  }

  /**
   * Sends a message, and returns its ID with the model's last words in its exchange or, if `wait` is `reply`, the first.
   * `format` is a JSON Schema, as text, that the model is asked to follow, in a message of `formatRole`.
   * @internal
   */
  async exchange(
    text: string,
    { wait, signal, ...options }: AskOptions,
    format?: string,
    formatRole: SendOptions['role'] = 'system',
  ): Promise<{ id: string; reply: string }> {
    if (signal?.aborted) throw cancelledWait(signal);
    const { store } = this.#env;
    const feed = this.#feed;
    const before = feed.snapshot.boxCount;
    const type = formatRole === 'user' ? USER_MESSAGE : SYSTEM_MESSAGE;
    const extra = format === undefined ? [] : [{ ...formatRequest(format), type }];
    const { id, duplicate } = await this.#send(text, options, extra);
    // A message that is still posted has no position, and will come after `before`.
    const position = duplicate && options.key ? await store.readKey(feed, positionKey(options.key)) : undefined;
    const answer = new Answer(store, feed, id, Number(position ?? before), wait === 'reply' ? 'first' : 'last');
    return { id, reply: await answer.wait((isEnough) => this.#waits.until(signal, isEnough)) };
  }

  async #snapshot(): Promise<Snapshot> {
    await this.#feed.refresh();
    if (this.#feed.ended) throw this.#feed.ended;
    return this.#feed.snapshot;
  }
}
