import { checkSameContext } from '../base/context.js';
import { MeanwhileError } from '../base/errors.js';
import type { ChatBox } from '../boxes/box.js';
import type { ActivityItem, ActivityOptions, ActivityPage, ActivityPageOptions } from '../interface/activity.js';
import type { ConversationApi, RuntimeApi } from '../interface/api.js';
import { linesOf } from '../interface/export-lines.js';
import type { GivenInstructions, InstructionsOptions } from '../interface/instructions.js';
import type {
  CallOutcome,
  ConversationInfo,
  ConversationOptions,
  EventOptions,
  ExportedText,
  HistoryOptions,
  ListOptions,
  NewConversationOptions,
  ResolveOptions,
  UsageOptions,
} from '../interface/options.js';
import type { ScheduleInfo, ScheduleListOptions, ScheduleOptions } from '../interface/schedules.js';
import type { BoxEvent, ConversationEvent } from '../view/events.js';
import type { UsageReport } from '../view/usage.js';
import { followActivity, readActivityPage } from './activity.js';
import { checkCounts, checkOptions, contextToMatch, invalid, outcomeBody, pathOf } from './arguments.js';
import { RemoteConversation } from './conversation.js';
import { checkEventOptions, followEvents } from './events.js';
import { badResponse, holding } from './failures.js';
import { Http } from './http.js';
import { readBoxes, readHistory, readList } from './reading.js';
import { putSchedule, readSchedules, releaseSchedule, removeSchedule } from './schedules.js';
import { type ConnectOptions, settingsOf } from './settings.js';
import { readUsage } from './usage.js';

const NEW_OPTIONS = ['agent', 'context', 'title', 'timeZone'] as const;
const CREATED = 201;
const NO_CONTENT = 204;

/**
 * Returns the library's interface over a server's HTTP API. The client makes no request until it is used. Throws
 * `invalid_argument` for a wrong option.
 *
 * **Failures.** A lost connection, silence for `timeoutMs`, the statuses 408, 429, 502, 503 and 504, and a proxy's own
 * 5xx page count as failures that may pass. Any other error is final.
 * - Reads, `conversation`, `send`, `withdraw`, `update` and `retry` are tried again for `retryMs`. An export that has
 *   begun is not.
 * - Each message has a key, yours or a random one, so it is stored once. `duplicate` is true only if your key was in
 *   use before the call.
 * - `ask` and `settled` reconnect until the server has not been heard from for `retryMs`.
 * - `events` reconnects for as long as it takes, at least every three seconds.
 * - `stop`, `cancel`, `decide`, `resolve`, `input`, `compact`, `undo`, `fork`, `import` and `delete` reject at once,
 *   because a repeat could do harm or give another answer. `diff` and `planUndo` are not repeated either.
 * - The code `unreachable` means that the connection failed. The request may have been carried out.
 * - The code `bad_response` means that something other than a Meanwhile server answered. A proxy's 401 or 403 is
 *   `unauthorized` instead, and its 413 is `limit_exceeded`.
 *
 * **Differences from `open`.**
 * - `status()` is as of the handle's last command or event. Reading a status that is over half a second old also
 *   fetches the next one. With over 20 open calls, most calls of `resolve` and `cancel` only take their call off the
 *   list.
 * - `close()` ends this side's waits. The server and its work go on.
 * - `models()` has the rate limits that the answering node last saw, and has none for a request with a scope.
 * - `ask` runs a Standard Schema in the client. The server checks a plain JSON Schema, for at most a second.
 * - A result for `resolve` must be JSON or have `toJSON`. A `BigInt` keeps its digits. Of an error, only the message is
 *   sent.
 * - An import, and a message with its attachments, must fit in the server's `maxBodyBytes`.
 * - After the server goes back to a backup, a handle that was reading no events rejects with `not_found`. Open the
 *   conversation again.
 */
export function connect(options: ConnectOptions): RuntimeApi {
  return new RemoteRuntime(new Http(settingsOf(options)));
}

class RemoteRuntime implements RuntimeApi {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async conversation(id: string, options: ConversationOptions = {}): Promise<ConversationApi> {
    const { create = true, resume, ...body } = checkOptions(options, 'create', 'resume', ...NEW_OPTIONS);
    if (typeof create !== 'boolean') throw invalid('create', 'expected true or false');
    const path = pathOf(id);
    const put = create ? await this.#http.request<ConversationInfo>({ method: 'PUT', path, body }) : undefined;
    if (put?.status === CREATED) return new RemoteConversation(this.#http, holding(put.value, 'boxCount'));
    const { agent, context } = body;
    const opening = { method: 'POST', path: `${path}/open`, body: { agent, context, resume } } as const;
    const info = await this.#http.json<ConversationInfo>(opening, 'boxCount');
    // JSON leaves out a field that is `undefined`, so the server could not find that it differs.
    if (context) checkSameContext(id, context, info.context);
    return new RemoteConversation(this.#http, info);
  }

  async list(options: ListOptions = {}): Promise<ConversationInfo[]> {
    return readList(this.#http, options);
  }

  async describe(id: string): Promise<ConversationInfo> {
    return this.#http.json({ method: 'GET', path: pathOf(id) }, 'boxCount');
  }

  async read(id: string, options: { readonly after?: number; readonly limit?: number } = {}): Promise<ChatBox[]> {
    return readBoxes(this.#http, { id }, options);
  }

  history(id: string, options: HistoryOptions = {}): Promise<BoxEvent[]> {
    return readHistory(this.#http, { id }, options);
  }

  async instructions(id: string, options: InstructionsOptions = {}): Promise<GivenInstructions | undefined> {
    const query = { ...checkOptions(options, 'at') };
    checkCounts(query);
    const call = { method: 'GET', path: `${pathOf(id)}/instructions`, query } as const;
    return (
      (await this.#http.json<{ instructions: GivenInstructions | null }>(call, 'instructions')).instructions ??
      undefined
    );
  }

  async events(id: string, options: EventOptions = {}): Promise<AsyncIterableIterator<ConversationEvent>> {
    checkEventOptions(options);
    return followEvents({ http: this.#http, info: await this.describe(id) }, options);
  }

  activity(options: ActivityOptions = {}): AsyncIterableIterator<ActivityItem> {
    return followActivity(this.#http, options);
  }

  activityPage(options: ActivityPageOptions = {}): Promise<ActivityPage> {
    return readActivityPage(this.#http, options);
  }

  async *export(id: string, options: { readonly full?: boolean } = {}): AsyncGenerator<string, void> {
    const body = this.#http.download({
      method: 'GET',
      path: `${pathOf(id)}/export`,
      query: checkOptions(options, 'full'),
    });
    for await (const line of linesOf(body)) if (line) yield line;
  }

  async import(id: string, source: ExportedText, options: NewConversationOptions = {}): Promise<ConversationInfo> {
    checkOptions(options, ...NEW_OPTIONS);
    let history = '';
    for await (const line of linesOf(source)) history += line;
    return this.#http.json(
      { method: 'POST', path: 'imports', body: { ...options, id, history }, once: true },
      'boxCount',
    );
  }

  async fork(id: string, newId: string, options: { readonly at?: number } = {}): Promise<ConversationInfo> {
    const body = { ...checkOptions(options, 'at'), id: newId };
    return this.#http.json({ method: 'POST', path: `${pathOf(id)}/fork`, body, once: true }, 'boxCount');
  }

  async delete(id: string): Promise<void> {
    const { status } = await this.#http.request({ method: 'DELETE', path: pathOf(id), once: true });
    if (status !== NO_CONTENT) throw badResponse(`its status is ${status}`);
  }

  async resolve(keyOrToken: string, outcome: CallOutcome, options: ResolveOptions = {}): Promise<boolean> {
    contextToMatch(checkOptions(options, 'context').context);
    const body = { key: keyOrToken, context: options.context, ...outcomeBody(outcome) };
    const call = { method: 'POST', path: 'results', body, once: true } as const;
    return (await this.#http.json<{ resolved: boolean }>(call, 'resolved')).resolved;
  }

  async usage(options: UsageOptions = {}): Promise<UsageReport> {
    return readUsage(this.#http, options);
  }

  schedule(id: string, options: ScheduleOptions): Promise<ScheduleInfo> {
    return putSchedule(this.#http, id, options);
  }

  schedules(options: ScheduleListOptions = {}): Promise<ScheduleInfo[]> {
    return readSchedules(this.#http, options);
  }

  unschedule(id: string): Promise<boolean> {
    return removeSchedule(this.#http, id);
  }

  releaseSchedule(id: string): Promise<boolean> {
    return releaseSchedule(this.#http, id);
  }

  async close(): Promise<void> {
    this.#http.life.end(new MeanwhileError('closed', 'The client is closed.'));
  }
}
