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
  UsageOptions,
} from '../interface/options.js';
import type { ScheduleInfo, ScheduleListOptions, ScheduleOptions } from '../interface/schedules.js';
import type { BoxEvent, ConversationEvent } from '../view/events.js';
import type { UsageReport } from '../view/usage.js';
import { followActivity, readActivityPage } from './activity.js';
import { checkCounts, checkOptions, invalid, outcomeBody, pathOf } from './arguments.js';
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

/** The library's interface, over a server's HTTP API. It makes no request until it is used. */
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

  async resolve(keyOrToken: string, outcome: CallOutcome): Promise<boolean> {
    const body = { key: keyOrToken, ...outcomeBody(outcome) };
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
