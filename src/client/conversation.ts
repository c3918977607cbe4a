import { hasCode, MeanwhileError } from '../base/errors.js';
import type { ChatBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { isPdf } from '../boxes/file-contents.js';
import type { ConversationApi } from '../interface/api.js';
import { answerSchema, checkAnswer, checkedAnswer } from '../interface/checked-answer.js';
import type { Models } from '../interface/models.js';
import type {
  AnswerOptions,
  AskOptions,
  CallOutcome,
  ConversationInfo,
  DecideOptions,
  EventOptions,
  HistoryOptions,
  MessageToWithdraw,
  SendOptions,
  Sent,
  SettingsUpdate,
  StopOptions,
  WaitOptions,
} from '../interface/options.js';
import {
  checkIsSchema,
  type Infer,
  ignoringUnwantedNulls,
  isStandard,
  type Schema,
  standard,
} from '../interface/portable-schema.js';
import type { PlanUndoOptions, UndoOptions, UndoPlan, WorkspaceDiff } from '../interface/undo.js';
import type { BoxEvent, ConversationEvent, ConversationStatus } from '../view/events.js';
import {
  callPath,
  checkOptions,
  checkSignal,
  exactJson,
  filesOf,
  invalid,
  newKey,
  outcomeBody,
  pathOf,
} from './arguments.js';
import { checkEventOptions, followEvents } from './events.js';
import { PassingError } from './failures.js';
import type { Call, Http, Reply } from './http.js';
import type { Lifetime } from './lifetime.js';
import { readBoxes, readHistory } from './reading.js';

/** A status that is older than this is fetched again when it is read. */
const FRESH_MS = 500;
/** Each call that a handle ends pays for fetching this many calls of the next status. */
const CALLS_PER_ENDING = 20;

interface Answer {
  readonly type: 'answer';
  readonly id: string;
  readonly reply: string;
  readonly value?: unknown;
  readonly problems?: readonly string[];
}

/**
 * A handle on a server's conversation. It holds a connection only while it waits, or its events are being read. Each
 * request names its incarnation, so none reaches another conversation that has taken the ID.
 */
export class RemoteConversation implements ConversationApi {
  readonly id: string;
  readonly #http: Http;
  #info: ConversationInfo;
  readonly #path: string;
  readonly #waits = new Set<Lifetime>();
  #known: { readonly read: () => ConversationStatus | undefined; readonly at: number };
  /** How many calls the last fetched status listed, and those that this handle has ended since. */
  #fetchedCalls: number;
  readonly #ended = new Set<ToolCallId>();
  #refreshing = 0;
  #refreshedAt = 0;

  constructor(http: Http, info: ConversationInfo) {
    this.id = info.id;
    this.#http = http;
    this.#info = info;
    this.#path = pathOf(info.id);
    this.#fetchedCalls = info.status.calls.length;
    this.#known = { read: () => info.status, at: performance.now() };
  }

  async send(text: string, options: SendOptions = {}): Promise<Sent> {
    const { key, attachments, role = 'user' } = checkOptions(options, 'key', 'attachments', 'role');
    if (role !== 'user' && role !== 'system') throw invalid('role', 'expected user or system');
    const body = { text, attachments: filesOf(attachments), key: key === undefined ? newKey() : key };
    // A repeat cannot tell an earlier message from this one's own first try, so that is found out beforehand.
    const keys = this.#own({ method: 'GET', path: '/keys', query: { key } });
    const used = key !== undefined && (await this.#http.json<{ used: boolean }>(keys, 'used')).used;
    const slow = attachments?.some(({ data }) => typeof data !== 'string' && isPdf(data));
    const path = role === 'user' ? 'messages' : 'system-messages';
    const { value, repeated } = await this.#command<Sent>({ path, body, slow });
    return { id: value.id, duplicate: key === undefined || repeated ? used : value.duplicate };
  }

  async withdraw(message: MessageToWithdraw): Promise<boolean> {
    const { id, key } = Object(message);
    const body = id === undefined ? { key } : { id };
    return (await this.#command<{ withdrawn: boolean }>({ path: 'withdraw', body })).value.withdrawn;
  }

  async settled(options: WaitOptions = {}): Promise<void> {
    await this.#wait({ path: 'settle' }, 'settled', Object(options).signal);
  }

  ask(text: string, options?: AskOptions & { readonly schema?: undefined }): Promise<string>;
  ask<const S extends Schema>(
    text: string,
    options: SendOptions & WaitOptions & { readonly schema: S },
  ): Promise<Infer<S, unknown>>;
  async ask(text: string, given: AskOptions & { readonly schema?: Schema } = {}): Promise<unknown> {
    const { schema, ...options } = checkOptions(given, 'key', 'attachments', 'role', 'wait', 'signal', 'schema');
    if (schema === undefined) return (await this.#exchange(text, options)).reply;
    // A Standard Schema is code, and is run here. The server checks a plain one, which spares browsers a validator.
    const local = answerSchema(() => {
      checkIsSchema(schema);
      return isStandard(schema) ? ignoringUnwantedNulls(standard(schema)) : undefined;
    });
    const format = local ? { schema: JSON.parse(local.json), check: false } : { schema };
    return checkedAnswer(text, options, async (message, sent) => {
      const { id, reply, value, problems } = await this.#exchange(message, sent, format).catch((error: unknown) => {
        // A correction is a System Message, which a scope may lack the right to send.
        if (sent === options || !hasCode(error, 'forbidden')) throw error;
        return this.#exchange(message, { ...sent, role: 'user' }, format);
      });
      if (local) return { id, checked: await checkAnswer(reply, local) };
      return { id, checked: problems ? { problems } : { value } };
    });
  }

  async boxes(): Promise<ChatBox[]> {
    return readBoxes(this.#http, this.#info, {});
  }

  history(options: HistoryOptions = {}): Promise<BoxEvent[]> {
    return readHistory(this.#http, this.#info, options);
  }

  /** As of this handle's last command or event. Reading an old one fetches the next, so a loop that polls it ends. */
  status(): ConversationStatus {
    const age = performance.now() - Math.max(this.#known.at, this.#refreshedAt);
    if (age > FRESH_MS && this.#refreshing === 0) void this.#refresh();
    const status = this.#known.read() ?? this.#info.status;
    return structuredClone({ ...status, calls: status.calls.filter(({ callId }) => !this.#ended.has(callId)) });
  }

  events(options: EventOptions = {}): AsyncIterableIterator<ConversationEvent> {
    checkEventOptions(options);
    this.#http.life.signal.throwIfAborted();
    const onStatus = (read: () => ConversationStatus | undefined) => {
      this.#known = { read, at: performance.now() };
    };
    const onReset = (info: ConversationInfo) => {
      this.#info = info;
      this.#ended.clear();
    };
    return followEvents({ http: this.#http, info: this.#info, onStatus, onReset }, options);
  }

  async stop(options: StopOptions = {}): Promise<void> {
    // It is often given straight to an event listener, so other fields are ignored.
    const { calls, seen } = Object(options);
    await this.#command({ path: 'stop', body: { calls, seen }, once: true });
  }

  models(): Promise<Models> {
    return this.#http.json<Models>(this.#own({ method: 'GET', path: '/models' }), 'available');
  }

  diff(): Promise<WorkspaceDiff> {
    return this.#http.json<WorkspaceDiff>(this.#own({ method: 'GET', path: '/diff', once: true }), 'changes');
  }

  async planUndo(options: PlanUndoOptions = {}): Promise<UndoPlan> {
    const query = { ...checkOptions(options, 'redo', 'uncertain') };
    return this.#http.json<UndoPlan>(this.#own({ method: 'GET', path: '/undo', query, once: true }), 'files');
  }

  async undo(options: UndoOptions = {}): Promise<UndoPlan> {
    const body = checkOptions(options, 'redo', 'uncertain', 'plan');
    return (await this.#command<UndoPlan>({ path: 'undo', body, once: true })).value;
  }

  async update(changes: SettingsUpdate): Promise<void> {
    await this.#http.request(this.#own({ method: 'PATCH', path: '', body: changes }));
    await this.#refresh();
  }

  async resolve(callId: ToolCallId, outcome: CallOutcome, options: AnswerOptions = {}): Promise<boolean> {
    const { repeat } = checkOptions(options, 'repeat');
    const query = repeat === undefined ? '' : `&repeat=${encodeURIComponent(repeat)}`;
    const { resolved } = await this.#endCall<{ resolved: boolean }>(callId, 'result', outcomeBody(outcome), query);
    // The call may be open still, with another question.
    if (!resolved && repeat !== undefined) await this.#refresh();
    return resolved;
  }

  async input(callId: ToolCallId, text: string): Promise<void> {
    await this.#http.request(this.#post({ path: callPath(callId, 'input'), body: { text }, once: true }));
  }

  async cancel(callId: ToolCallId): Promise<boolean> {
    return (await this.#endCall<{ cancelled: boolean }>(callId, 'cancel')).cancelled;
  }

  async decide(callId: ToolCallId, approved: boolean, reason?: string, options: DecideOptions = {}): Promise<boolean> {
    const { input, ...others } = checkOptions(options, 'by', 'all', 'input', 'repeat');
    const edited = typeof input === 'object' ? exactJson(input, { honoursToJson: true }) : input;
    const body = { ...others, approved, reason, input: edited };
    return (await this.#command<{ decided: boolean }>({ path: callPath(callId, 'approval'), body, once: true })).value
      .decided;
  }

  async compact(): Promise<boolean> {
    return (await this.#command<{ begun: boolean }>({ path: 'compact', once: true })).value.begun;
  }

  async retry(): Promise<void> {
    await this.#command({ path: 'retry' });
  }

  /** The server keeps the conversation and its work, which other clients may be using. */
  async close(): Promise<void> {
    for (const wait of this.#waits) wait.end(new MeanwhileError('closed', 'The conversation was closed.'));
  }

  #exchange(
    text: string,
    { signal, attachments, key = newKey(), ...options }: AskOptions,
    format?: object,
  ): Promise<Answer> {
    const body = { ...options, ...format, text, key, attachments: filesOf(attachments) };
    return this.#wait<Answer>({ path: 'ask', body }, 'answer', signal);
  }

  async #wait<T extends { readonly type: string }>(
    call: Omit<Call, 'method'>,
    type: T['type'],
    signal: AbortSignal | undefined,
  ): Promise<T> {
    const life = this.#http.life.child(checkSignal(signal));
    this.#waits.add(life);
    let reached = true;
    try {
      return await this.#http.wait<T>(this.#post(call), type, life);
    } catch (error) {
      reached = !(error instanceof PassingError);
      throw error;
    } finally {
      if (reached) await this.#refresh(life);
      this.#waits.delete(life);
      life.end();
    }
  }

  async #command<T>(call: Omit<Call, 'method'>): Promise<Reply<T>> {
    const reply = await this.#http.request<T>(this.#post(call));
    await this.#refresh();
    return reply;
  }

  /** Fetching the status after each call of a long list would cost the square of its length. */
  async #endCall<T>(callId: ToolCallId, action: string, body?: object, query = ''): Promise<T> {
    const { value } = await this.#http.request<T>(
      this.#post({ path: callPath(callId, action) + query, body, once: true }),
    );
    this.#ended.add(callId);
    if (this.#ended.size * CALLS_PER_ENDING >= this.#fetchedCalls) await this.#refresh();
    return value;
  }

  #post(call: Omit<Call, 'method'>): Call {
    return this.#own({ ...call, method: 'POST', path: `/${call.path}` });
  }

  /** Every request of this handle is made with this. */
  #own({ path, query, ...call }: Call): Call {
    return { ...call, path: this.#path + path, query: { ...query, incarnation: this.#info.incarnation } };
  }

  /** Never rejects: a command that is done has not failed because the status after it could not be read. */
  async #refresh(life?: Lifetime): Promise<void> {
    const at = performance.now();
    const ended = [...this.#ended];
    this.#refreshing += 1;
    const reply = await this.#http
      .request<ConversationInfo>(this.#own({ method: 'GET', path: '', brief: true }), life)
      .catch(() => undefined);
    this.#refreshing -= 1;
    this.#refreshedAt = performance.now();
    if (!reply?.value?.status) return;
    this.#fetchedCalls = reply.value.status.calls.length;
    for (const callId of ended) this.#ended.delete(callId);
    // What was learnt after this request set out may be newer than its answer.
    if (this.#known.at <= at) this.#known = { read: () => reply.value.status, at };
  }
}
