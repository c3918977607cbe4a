// A message is in the draft or in the outbox, never both, and leaves the outbox only when the server has stored it or the
// user takes it back. Its key never changes, so any tab may send it any number of times.
import { hasCode } from '../../src/base/errors.js';
import { newKey } from '../../src/client/arguments.js';
import { client, create, existing, explain, mayPass } from '../api.js';
import { reportLate } from '../conversation/late-failures.js';
import { goTo, shownId, token } from '../session.js';
import { draftChanges, draftOf, EMPTY, NEW, returnToDraft } from './drafts.js';
import { attachmentOf, type ChosenFile } from './files.js';
import { allSaved, keep, Table } from './kept.js';
import type { QueuedMessage } from './queue.js';
import { deliverStop, stops } from './stops.js';

const RETRY_MS = 1500;
/** How long a stored message waits on screen for the conversation's events to show it. */
const LINGER_MS = 30_000;

/** Tells a message from earlier ones with the same text: `alike` of those come after the box `after`. */
export interface Place {
  readonly after: number;
  readonly alike: number;
}

/** What it takes to show a message that the conversation's events have yet to show. */
export interface Outgoing {
  readonly key: string;
  /** The message's ID, once the server has answered. */
  readonly id?: string;
  readonly conversation: string;
  readonly text: string;
  readonly files: readonly Pick<ChosenFile, 'id' | 'name'>[];
  readonly place?: Place;
}

export interface Unsent extends Outgoing {
  readonly files: readonly ChosenFile[];
  readonly order: number;
  /** A request with it has gone out, so the server may have stored it. */
  readonly wentOut?: true;
  /** The user wants it back, and the server has yet to agree. */
  readonly withdrawing?: true;
  /** Present if the server has queued the message. It is in the outbox only to be withdrawn, and its key is its ID. */
  readonly queued?: Pick<QueuedMessage, 'fileNames'>;
  /** Why the last try failed, if another will follow. */
  readonly delay?: string;
  /** Why no other try will follow. */
  readonly refusal?: string;
}

const messages = new Table<Unsent>('message');
const justStored = new Table<Outgoing & { readonly at: number }>('stored');
/** The conversations that their first message has yet to create. The row `NEW` holds the choice for the next one. */
export const starts = new Table<{ readonly agent?: string; readonly title?: string }>('start');
const delivering = new Set<string>();
/** The IDs of the queued messages that this tab has withdrawn. The conversation's events may say so only later. */
const withdrawnIds = new Set<string>();

/** Oldest first. Without an ID, those of every conversation. */
export function unsentOf(id?: string): Unsent[] {
  const all = [...messages.rows.values()].sort((a, b) => a.order - b.order);
  return id === undefined ? all : all.filter(({ conversation }) => conversation === id);
}

export function useUnsent(id?: string): Unsent[] {
  messages.useRows();
  return unsentOf(id);
}

/** The messages that have just left the outbox for the conversation, oldest first. */
export function storedOf(id: string): Outgoing[] {
  return [...justStored.rows.values()].filter(({ conversation }) => conversation === id).sort((a, b) => a.at - b.at);
}

export function useStored(id: string): Outgoing[] {
  justStored.useRows();
  return storedOf(id);
}

/** Moves a conversation's draft into the outbox. */
export function sendDraft(id: string, place: Place | undefined): void {
  keep(...queued(id, id, place));
  void deliverTo(id);
}

/** Moves the draft `NEW` into the outbox, as the first message of the conversation `id`. */
export function startWithDraft(id: string, agent: string | undefined): void {
  const { text, files } = draftOf(NEW);
  // The server takes a title from the first message's text, and files alone have none.
  const title = text.trim() ? undefined : files[0]?.name;
  keep(starts.change(id, { agent, title }), ...queued(NEW, id, { after: 0, alike: 0 }));
  void deliverTo(id);
}

/** Tries a refused message again, after those that are waiting. */
export function sendAgain(message: Unsent): void {
  keep(messages.change(message.key, { ...message, order: nextOrder(), refusal: undefined }));
  void deliverTo(message.conversation);
}

/**
 * Moves a message that the server does not have to the start of its conversation's draft. If there is no such conversation,
 * and no other message will make it, the message becomes the draft of a new one.
 */
export function takeBack(message: Unsent, isMissing = false): void {
  const { conversation: id } = message;
  const startsAnew = starts.rows.has(id) ? unsentOf(id).length === 1 : isMissing;
  keep(...removed(message), ...returnToDraft(startsAnew ? NEW : id, message));
  if (startsAnew && shownId() === id) goTo();
}

/** Takes back a message that is being sent: at once if no request with it has gone out, and otherwise with the server's word. */
export function withdraw({ key }: Unsent): void {
  const message = messages.rows.get(key);
  if (!message) return;
  if (message.wentOut) keep(messages.change(key, { ...message, withdrawing: true }));
  else takeBack(message);
  void deliverTo(message.conversation);
}

/** Takes back a message that the server has queued. The outbox keeps its text, in case the server's answer is lost. */
export function withdrawQueued(conversation: string, { id = '', text, fileNames }: QueuedMessage): void {
  const message = { key: id, conversation, text, files: [], order: nextOrder(), queued: { fileNames } };
  keep(messages.change(id, { ...message, withdrawing: true }));
  void deliverTo(conversation);
}

/** Whether the user has taken this queued message back, or is waiting for the server to agree. */
export function isTakenBack({ id = '' }: QueuedMessage): boolean {
  return messages.rows.has(id) || withdrawnIds.has(id);
}

export function discard(message: Unsent): void {
  keep(...removed(message));
}

/** Drops all that was written for a conversation which the user has deleted. */
export function forget(id: string): void {
  const stored = storedOf(id).map(({ key }) => justStored.change(key, undefined));
  keep(...unsentOf(id).flatMap(removed), ...stored, ...draftChanges(id, EMPTY), stops.change(id, undefined));
}

/** Sends what is waiting, now and for as long as the page is open. */
export function runOutbox(): void {
  const deliverAll = () => {
    for (const { key, at } of justStored.rows.values()) {
      if (Date.now() - at > LINGER_MS) keep(justStored.change(key, undefined));
    }
    for (const id of stops.rows.keys()) void deliverStop(id);
    for (const { conversation } of messages.rows.values()) void deliverTo(conversation);
  };
  setInterval(deliverAll, RETRY_MS);
  deliverAll();
}

function queued(from: string, conversation: string, place?: Place) {
  const message = { ...draftOf(from), key: newKey(), conversation, order: nextOrder(), place };
  return [messages.change(message.key, message), ...draftChanges(from, EMPTY)];
}

function removed({ key, conversation }: Unsent) {
  const isLast = unsentOf(conversation).length === 1;
  return [messages.change(key, undefined), ...(isLast ? [starts.change(conversation, undefined)] : [])];
}

function nextOrder(): number {
  return (unsentOf().at(-1)?.order ?? 0) + 1;
}

function waitingOf(id: string): Unsent[] {
  return unsentOf(id).filter(({ refusal }) => refusal === undefined);
}

/** Sends one conversation's messages in order, until one has to wait. */
async function deliverTo(id: string): Promise<void> {
  if (delivering.has(id)) return;
  delivering.add(id);
  try {
    for (;;) {
      // A message that went out before its key was saved could come back as a draft, and be sent twice.
      await allSaved();
      // A Stop is for the work that the user saw, and not for what a waiting message will start.
      const isClear = await deliverStop(id);
      const waiting = waitingOf(id);
      const message = waiting.find(({ withdrawing }) => withdrawing) ?? waiting[0];
      if (!message || !token()) return;
      if (!isClear) return mark(message, { delay: stops.rows.get(id)?.delay });
      try {
        await (message.withdrawing ? askBack(message) : deliver(message));
      } catch (error) {
        return mark(message, { delay: explain(error) });
      }
    }
  } finally {
    delivering.delete(id);
  }
}

/** Resolves once the message is stored or refused. */
async function deliver(message: Unsent): Promise<void> {
  const { key, conversation: id, text, files, place } = message;
  const start = starts.rows.get(id);
  const sentWith = token();
  try {
    const attachments = await Promise.all(files.map(attachmentOf));
    const chat = await (start ? create(id, start) : existing(id));
    const current = messages.rows.get(key);
    // The user may have withdrawn it meanwhile, and a conversation that was made only for it must not stay.
    if (!current && start && unsentOf(id).length === 0) await deleteIfEmpty(id);
    if (!current || current.withdrawing) return;
    if (!current.wentOut) keep(messages.change(key, { ...current, wentOut: true }));
    await allSaved();
    const sent = await chat.send(text, { attachments, key });
    if (!messages.rows.has(key) || messages.rows.get(key)?.withdrawing) return;
    const stored = {
      key,
      id: sent.id,
      conversation: id,
      text,
      files: files.map(({ id, name }) => ({ id, name })),
      place,
      at: Date.now(),
    };
    keep(messages.change(key, undefined), justStored.change(key, stored), starts.change(id, undefined));
  } catch (error) {
    if (mayPass(error) || token() !== sentWith) throw error;
    if (messages.rows.get(key)?.withdrawing) return;
    if (start && waitingOf(id).length === 1) await deleteIfEmpty(id);
    mark(message, { delay: undefined, refusal: explain(error) });
  }
}

/** Resolves once the server has said whether the message is withdrawn. It then never stores a late request with that key. */
async function askBack({ key, conversation: id, queued }: Unsent): Promise<void> {
  const sentWith = token();
  let refusal: string | undefined;
  try {
    const isWithdrawn = await (await existing(id)).withdraw(queued ? { id: key } : { key });
    if (!isWithdrawn) refusal = 'Too late: the message is already a part of the conversation.';
  } catch (error) {
    if (mayPass(error) || hasCode(error, 'busy') || token() !== sentWith) throw error;
    // A server that forbids this has also refused to store the message.
    const isNotStored = hasCode(error, 'not_found') || (!queued && hasCode(error, 'forbidden'));
    if (!isNotStored) refusal = explain(error);
  }
  if (!refusal && starts.rows.has(id) && unsentOf(id).length === 1) await deleteIfEmpty(id);
  const message = messages.rows.get(key);
  if (!message) return;
  if (refusal) {
    keep(messages.change(key, undefined), starts.change(id, undefined));
    return reportLate('The message was not withdrawn', refusal, key);
  }
  if (queued) noteWithdrawn(message, queued.fileNames);
  takeBack(message);
}

function noteWithdrawn({ key: id, conversation }: Unsent, fileNames: readonly string[]): void {
  withdrawnIds.add(id);
  for (const stored of storedOf(conversation)) if (stored.id === id) keep(justStored.change(stored.key, undefined));
  if (fileNames.length > 0)
    reportLate('Attach the files again', `The message came back without ${fileNames.join(', ')}.`, id);
}

async function deleteIfEmpty(id: string): Promise<void> {
  try {
    const { boxCount, status } = await client.describe(id);
    if (boxCount + status.queued.length === 0) await client.delete(id);
    else keep(starts.change(id, undefined));
  } catch (error) {
    // A failure that will pass leaves the message waiting, so that this is tried again. No other must hide the refusal.
    if (mayPass(error)) throw error;
  }
}

function mark({ key }: Unsent, outcome: Pick<Unsent, 'delay' | 'refusal'>): void {
  // Another tab may have sent it meanwhile.
  const message = messages.rows.get(key);
  if (!message || (message.delay === outcome.delay && message.refusal === outcome.refusal)) return;
  keep(messages.change(key, { ...message, ...outcome }));
}
