// Format 2 and the first version of the full export stored no identities: a message was found by its text, and the end
// of an exchange by the shape of history. This works them out once, so that nothing else ever has to.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Stall } from '../../base/errors.js';
import { AGENT_RESPONSE, type ChatBox, isReply, type NewBox, USER_ATTACHMENT, wasStopped } from '../../boxes/box.js';
import { readCallEnd } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { isMessage, withMessageId } from '../../boxes/message.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { CallPhase, CallRecord, DeferredPhase, ScriptPhase } from '../../domain/calls.js';
import type { SendCommand } from '../../domain/commands.js';
import { type Control, type ExchangeEnd, lastOf, newControl, type Settings } from '../../domain/control.js';
import { isUsersKey, positionKey, taskKey, writeKeyedMessage } from '../../domain/keys.js';
import { MessageDigest } from '../../domain/message-digest.js';
import { type Overview, stateOf } from '../../domain/overview.js';
import { type OverviewWrite, overviewWrite } from '../overview-rows.js';
import { CallShape, parseUnsealed, RecordShape } from './unsealed.js';

export interface Format2Call extends Omit<CallRecord, 'phase' | 'list' | 'parent'> {
  readonly phase:
    | Exclude<CallPhase, DeferredPhase | ScriptPhase>
    | (Omit<DeferredPhase, 'kind'> & { readonly kind: 'parked' });
}

export interface Format2Record extends Omit<Control, 'settings' | 'wait' | 'lastExchange'> {
  readonly owed: boolean;
  readonly stall?: Stall;
  /** The model waits for all the calls from this Tool Call box on. */
  readonly awaitsAllFrom?: number;
  readonly resolved?: true;
  /** The last box in history when the conversation was last stopped. */
  readonly stoppedAt: number;
}

export interface Format2 {
  readonly record: Format2Record;
  readonly settings: Settings;
  /** In the order of their boxes. */
  readonly calls: readonly Format2Call[];
}

const Format2RecordShape = RecordShape.extend({ stoppedAt: z.number() });
const SendShape = z.object({ type: z.literal('send'), boxes: z.array(z.object({})).min(1) });

/** How the results and the corrections of those releases began. */
const STOPPED = 'Cancelled: the user stopped the conversation.';
const CORRECTION = 'Your answer does not fit the schema.';

export function overviewOfFormat2({ record, settings, calls }: Format2): Overview {
  const { owed, stall, awaitsAllFrom, resolved: _resolved, stoppedAt: _stoppedAt, ...control } = record;
  const isAwaited = ({ boxId }: Format2Call) => Boolean(awaitsAllFrom) && boxId >= Number(awaitsAllFrom);
  const list = calls.find(isAwaited)?.callId;
  return {
    owed,
    stall,
    calls: calls.map((call) => ({
      ...call,
      ...(isAwaited(call) && { list }),
      phase: call.phase.kind === 'parked' ? { ...call.phase, kind: 'deferred' } : call.phase,
      // Format 1 did not store when a tool started.
      ...(call.crashes > 0 && { startedAt: call.startedAt ?? call.calledAt }),
    })),
    control: { ...control, settings, ...(awaitsAllFrom !== undefined && { wait: { mode: 'all', list } }) },
  };
}

/** Reads a history from its first box, and finds where its messages are and where its exchanges end. */
export class Format2History {
  readonly #stoppedAt: number;
  readonly #boxesByDigest = new Map<string, number[]>();
  readonly #openCalls = new Set<ToolCallId>();
  readonly #ends: ExchangeEnd[] = [];
  #message: { readonly boxId: number; readonly digest: MessageDigest } | undefined;
  /** `called` means that the model has made a call, and has not said a word. */
  #outcome: 'silent' | 'called' | 'replied' | 'stopped' = 'silent';
  #afterResponse = false;

  constructor(stoppedAt = 0) {
    this.#stoppedAt = stoppedAt;
  }

  /** The exchanges that a later message or the last stop shows to have ended. */
  get ends(): readonly ExchangeEnd[] {
    return this.#ends;
  }

  /** A User Attachment must have its picture inside. */
  add(box: ChatBox): void {
    if (box.type === USER_ATTACHMENT) this.#message?.digest.add(box);
    else this.#finishMessage();
    if (isMessage(box) && box.hiddenType === '') {
      this.#message = { boxId: box.id, digest: new MessageDigest(box) };
      const isOver = this.#outcome === 'stopped' || (this.#outcome !== 'called' && this.#afterResponse);
      if (isOver && this.#openCalls.size === 0 && !box.contents.startsWith(CORRECTION)) this.#end(box.id - 1);
    }
    const tool = readToolBox(box);
    if (tool?.kind === 'call') this.#openCalls.add(tool.callId);
    if (tool?.kind === 'result') this.#openCalls.delete(tool.callId);
    if (tool?.kind === 'call' && this.#outcome === 'silent') this.#outcome = 'called';
    if (isReply(box)) this.#outcome = 'replied';
    const isStop = tool?.kind === 'result' && tool.text.startsWith(STOPPED) && readCallEnd(tool).ending !== 'done';
    if (isStop || wasStopped(box) || box.id === this.#stoppedAt) this.#outcome = 'stopped';
    if (box.id === this.#stoppedAt) this.#end(box.id);
    this.#afterResponse = box.type === AGENT_RESPONSE;
  }

  /** The key table of format 3. `posted` gives the ID of each message that is not in history, by its key. */
  keys(old: ReadonlyMap<string, string>, posted: ReadonlyMap<string, string> = new Map()): Map<string, string> {
    this.#finishMessage();
    const keys = new Map([...old].filter(([key]) => !isUsersKey(key)));
    for (const [key, digest] of old) {
      if (!isUsersKey(key)) continue;
      keys.delete(positionKey(key));
      if (key === `task ${digest}`) {
        keys.set(taskKey(digest), writeKeyedMessage({ digest, messageId: digest }));
        continue;
      }
      const position = old.get(positionKey(key));
      const alike = posted.has(key) ? [] : (this.#boxesByDigest.get(digest) ?? []);
      // Format 1 stored no position, and took the latest message with that text.
      const boxId = position === undefined ? alike.at(-1) : firstAbove(alike, Number(position));
      const messageId = boxId === undefined ? (posted.get(key) ?? randomUUID()) : `${boxId}`;
      keys.set(key, writeKeyedMessage({ digest, messageId }));
      if (boxId !== undefined) keys.set(positionKey(key), `${boxId - 1}`);
    }
    return keys;
  }

  #finishMessage(): void {
    if (!this.#message) return;
    const digest = this.#message.digest.finish();
    const alike = this.#boxesByDigest.get(digest) ?? [];
    alike.push(this.#message.boxId);
    this.#boxesByDigest.set(digest, alike);
    this.#message = undefined;
  }

  #end(through: number): void {
    // The last stop may have ended it there already.
    if (through > (this.#ends.at(-1)?.through ?? 0)) this.#ends.push({ through, stopped: this.#outcome === 'stopped' });
    this.#outcome = 'silent';
  }
}

/** The first of the ascending `ids` that is above `position`. */
function firstAbove(ids: readonly number[], position: number): number | undefined {
  let [low, high] = [0, ids.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((ids[middle] ?? 0) > position) high = middle;
    else low = middle + 1;
  }
  return ids[low];
}

/** The rows of one conversation in format 2. */
export interface Format2Rows {
  readonly record: string;
  /** Each call's JSON, in the order of their boxes. */
  readonly calls: readonly string[];
  readonly boxCount: number;
}

export interface Format3Rows extends Pick<OverviewWrite, 'record' | 'dueAt'> {
  readonly calls: readonly (readonly [callId: string, json: string])[];
  readonly exchanges: readonly ExchangeEnd[];
}

/** Takes the rows of one conversation to format 3. What is damaged stays as it is. */
export class Format2Conversation {
  /** Only a keyed message can be asked about again, so this need not be given the boxes of a conversation with no key. */
  readonly history: Format2History;
  readonly #rows: Format2Rows;
  readonly #record: Format2Record | undefined;

  constructor(rows: Format2Rows) {
    this.#rows = rows;
    this.#record = parseUnsealed<Format2Record>(Format2RecordShape, rows.record);
    this.history = new Format2History(this.#record?.stoppedAt);
  }

  rows(): Format3Rows {
    const { boxCount, calls: stored, record: json } = this.#rows;
    const parsed = stored.map((call) => parseUnsealed<Format2Call>(CallShape, call));
    const record = this.#record ?? { ...newControl(), owed: false, stoppedAt: 0 };
    const whole = parsed.filter((call) => call !== undefined);
    const overview = overviewOfFormat2({ record, calls: whole, settings: newControl().settings });
    const exchanges = this.history.ends.filter(({ through }) => through <= boxCount);
    if (stateOf(overview) === 'quiet' && boxCount > (exchanges.at(-1)?.through ?? 0))
      exchanges.push({ through: boxCount, stopped: record.stoppedAt === boxCount });
    const write = overviewWrite(undefined, {
      ...overview,
      control: { ...overview.control, lastExchange: lastOf(exchanges) },
    });
    const calls = [
      ...write.calls.map((call) => [call.callId, JSON.stringify(call)] as const),
      ...stored.flatMap((call, index) => (parsed[index] ? [] : [[`damaged ${index}`, call] as const])),
    ];
    return { record: this.#record ? write.record : json, dueAt: write.dueAt, calls, exchanges };
  }
}

/**
 * Gives a posted message its ID, and notes that in `posted` if it has a key. `keys` is the key table of format 2. Returns
 * the command's new JSON, or `undefined` if it is not a message.
 */
export function upgradePostedMessage(
  json: string,
  keys: ReadonlyMap<string, string>,
  posted: Map<string, string>,
): string | undefined {
  const command = parseUnsealed<SendCommand>(SendShape, json);
  if (!command) return undefined;
  const [message, ...rest] = command.boxes as [NewBox, ...NewBox[]];
  const id = command.reportTo ?? randomUUID();
  // Format 1 did not name a posted message's key, which only its digest tells.
  const digest = new MessageDigest(message);
  for (const box of rest) if (box.type === USER_ATTACHMENT) digest.add(box);
  const wanted = digest.finish();
  const isItsKey = (key: string) => keys.get(key) === wanted && !keys.has(positionKey(key)) && !posted.has(key);
  const name = command.reportTo ? taskKey(command.reportTo) : (command.key?.name ?? [...keys.keys()].find(isItsKey));
  if (name !== undefined) posted.set(name, id);
  return JSON.stringify({ ...command, boxes: [withMessageId(message, id), ...rest], key: name && { name } });
}
