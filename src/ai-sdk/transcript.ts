import type { ToolUIPart, UIMessage } from 'ai';
import { AGENT_RESPONSE, type ChatBox, USER_MESSAGE } from '../boxes/box.js';
import { readMessageId } from '../boxes/message.js';
import { Throttle } from '../client/throttle.js';
import type { ConversationEvent } from '../view/events.js';
import { type Call, ConversationView, type Entry } from '../view/index.js';
import { type FoldedChange, ScriptFolding } from '../view/script-folding.js';
import { Draft } from './draft.js';
import type { Answer } from './input.js';
import type { OpenStreams } from './open-streams.js';
import { chunksOf, filePartOf, isDiscarded, type Part, toolChunks, toolPartOf } from './parts.js';

/** A script's calls can end thousands of times in a second, and `useChat` copies the message for each update. */
const SCRIPT_UPDATE_MS = 100;
const WITHDRAWN = 'data-withdrawn';

interface Exchange {
  /** The ID that the server gave its message. One that was still on its way to the inbox at a reload is known only by its text. */
  readonly messageId?: string;
  readonly text: string;
  readonly message: UIMessage;
  readonly reply: UIMessage;
}

interface ShownCall {
  part: ToolUIPart;
  /** The index of its part in each message that has one. */
  readonly places: Map<UIMessage, number>;
}

/** A conversation as the messages that `useChat` holds: each User Message, then one reply with all that follows it. */
export class Transcript {
  readonly view = new ConversationView();
  /** The reply that gets whatever comes next. */
  current = replyTo('start');
  readonly #messages = [this.current];
  readonly #folding = new ScriptFolding(this.view);
  readonly #scripts = new Throttle<Call>(SCRIPT_UPDATE_MS, (call) => this.#show(call));
  readonly #streams: OpenStreams;
  readonly #text: Draft;
  readonly #reasoning: Draft;
  readonly #calls = new Map<string, ShownCall>();
  readonly #asking = new Map<string, Call>();
  /** The requests that this chat has answered. A parent's status lists a child's for a moment after that. */
  readonly #answered = new WeakSet<object>();
  /** The messages that the chat shows already, and whose boxes are still to come. */
  readonly #expected: Exchange[] = [];
  /** The texts of the user's messages in the inbox, by ID, as a stream's opening gives them. It is absent after the opening. */
  #inbox: Map<string | undefined, string> | undefined = new Map();
  /** The message that the next attachment belongs to. */
  #sender: UIMessage | undefined;
  #isLive = false;

  constructor(streams: OpenStreams) {
    this.#streams = streams;
    this.#text = new Draft('text', streams);
    this.#reasoning = new Draft('reasoning', streams);
  }

  /** Whether it has read the stored history. */
  get isLive(): boolean {
    return this.#isLive;
  }

  /** Whether the chat shows a request for approval, or a question, that it has not answered. */
  get awaitsDecision(): boolean {
    return [...this.#asking.values()].some((call) => !this.#isAnswered(call));
  }

  /** A copy. An empty reply is left out, unless a message in the inbox follows it: it could not be put there later. */
  messages(): UIMessage[] {
    const isKept = (part: Part) => !isDiscarded(part) && part.type !== WITHDRAWN;
    return this.#messages
      .map((message) => ({ ...message, parts: structuredClone(message.parts.filter(isKept)) }))
      .filter(({ id, parts }) => parts.length > 0 || (this.#expected.length > 0 && this.#isAwaited(id)));
  }

  find(id: string): UIMessage | undefined {
    return this.#messages.findLast((message) => message.id === id);
  }

  /** The reply to the newest User Message, if that has this ID and this text. */
  lastReplyTo(id: string, text: string): UIMessage | undefined {
    const [message, reply] = this.#messages.slice(-2);
    const [first] = message?.parts ?? [];
    return message?.id === id && (first?.type === 'text' ? first.text : '') === text ? reply : undefined;
  }

  /** Adds a message that is stored but may have no box yet, and returns its reply. */
  expect(id: string, text: string, messageId?: string): UIMessage {
    const exchange = this.#addExchange(id, text);
    this.#expected.push({ ...exchange, messageId });
    return exchange.reply;
  }

  /** Whether the request that this answer is for is known to need none. The call may have made another since. */
  isDecided(answer: Answer): boolean {
    const call = this.#asking.get(answer.callId);
    if (!call) return this.#calls.has(answer.callId);
    return (
      this.#isAnswered(call) || answer.repeat < (('outcome' in answer ? call.question : call.approval)?.repeat ?? 0)
    );
  }

  markDecided(callId: string): void {
    const call = this.#asking.get(callId);
    const request = call && requestOf(call);
    if (!call || !request) return;
    this.#answered.add(request);
    this.#show(call);
  }

  /** Prepares for a new stream of events. */
  resume(): void {
    this.view.resume();
    this.#inbox = new Map();
    this.#restartDrafts();
  }

  apply(event: ConversationEvent): void {
    const isNewBox = event.type === 'box' && event.box.id > this.view.lastBoxId;
    const changes = this.#folding.apply(event);
    if (isNewBox) this.#addBox(event.box);
    for (const change of changes) this.#change(change);
    if (event.type === 'delta') this.#text.add(this.current, event.text);
    else if (event.type === 'reasoning') this.#reasoning.add(this.current, event.text);
    else if (event.type === 'withdrawn') {
      this.#inbox?.delete(event.messageId);
      this.#withdraw(({ messageId }) => messageId === event.messageId);
    } else if (event.type === 'queued' && event.box.type === USER_MESSAGE)
      this.#inbox?.set(readMessageId(event.box), event.box.contents);
    else if (event.type === 'discard') this.#restartDrafts();
    else if (event.type === 'status' || event.type === 'statusChange') this.#afterStatus();
  }

  /** Writes the updates of scripts that have been held back. */
  flush(): void {
    this.#scripts.flush();
  }

  #change(change: FoldedChange): void {
    if (change.type === 'entry') this.#addEntry(change.entry);
    if (!('call' in change)) return;
    const { type, call } = change;
    // A script's call has a part of its own only once it asks a person, or ends after the script.
    const isFolded = call.parent !== undefined && !this.#calls.has(call.callId);
    if (call.script && !call.result) this.#scripts.add(call);
    else if (!isFolded || type === 'approval' || type === 'question' || type === 'ended') this.#show(call);
  }

  #isAnswered(call: Call): boolean {
    const request = requestOf(call);
    return request !== undefined && this.#answered.has(request);
  }

  #isAwaited(id: string): boolean {
    return id === this.current.id || this.#expected.some(({ reply }) => reply.id === id);
  }

  #restartDrafts(): void {
    this.#text.restart();
    this.#reasoning.restart();
  }

  #afterStatus(): void {
    this.#text.settle(this.current);
    this.#reasoning.settle(this.current);
    for (const call of this.#asking.values()) if (!requestOf(call)) this.#show(call);
    const queued = this.view.changingStatus?.queued ?? [];
    const inbox = [...(this.#inbox ?? [])];
    this.#inbox = undefined;
    // No event tells of a message that was withdrawn between two streams.
    this.#withdraw((exchange) => !mayBeQueued(exchange, queued, inbox) && !this.#isInHistory(exchange.messageId));
    if (this.#isLive) return;
    this.#isLive = true;
    // A status lists the inbox first.
    for (const [index, text] of queued.entries()) {
      const [messageId, contents] = inbox[index] ?? [];
      this.expect(`queued-${this.view.lastBoxId}-${index}`, text, contents === text ? messageId : undefined);
    }
  }

  /** A stream cannot take a message out of the chat, so its reply says that it was withdrawn. `messages` leaves it out. */
  #withdraw(isWithdrawn: (exchange: Exchange) => boolean): void {
    for (const exchange of this.#expected.filter(isWithdrawn)) {
      const { text, message, reply } = exchange;
      this.#expected.splice(this.#expected.indexOf(exchange), 1);
      this.#messages.splice(this.#messages.indexOf(message), 1);
      this.#add({ type: WITHDRAWN, data: { text } }, reply);
    }
  }

  /** A message that is sent again can be in the part of history that was read before. */
  #isInHistory(messageId: string | undefined): boolean {
    return messageId !== undefined && this.view.boxes.findLastIndex((box) => readMessageId(box) === messageId) >= 0;
  }

  /** These two kinds of box matter even when they are blank, and the view makes no entry of a blank one. */
  #addBox(box: ChatBox): void {
    if (box.type === USER_MESSAGE) this.#addUserMessage(box);
    if (box.type !== AGENT_RESPONSE) return;
    this.#reasoning.end();
    this.#text.restart();
    this.#text.add(this.current, box.contents.trim() && box.contents);
    this.#text.settle(this.current);
    this.#text.end();
  }

  #addUserMessage(box: ChatBox): void {
    const { id, contents } = box;
    this.#inbox?.delete(readMessageId(box));
    const index = this.#expected.findIndex(({ messageId, text }) =>
      messageId === undefined ? text === contents : messageId === readMessageId(box),
    );
    const [expected] = index < 0 ? [] : this.#expected.splice(index, 1);
    const exchange = expected ?? (this.#isLive ? undefined : this.#addExchange(`box-${id}`, contents));
    this.#sender = exchange?.message;
    if (exchange) this.current = exchange.reply;
    // It was sent from somewhere else, and a stream cannot add a user's message.
    else this.#add({ type: 'data-user', data: { text: contents } });
  }

  #addExchange(id: string, text: string): Exchange {
    const message: UIMessage = { id, role: 'user', parts: text ? [{ type: 'text', text }] : [] };
    const reply = replyTo(id);
    this.#messages.push(message, reply);
    return { text, message, reply };
  }

  #addEntry(entry: Entry): void {
    const text = entry.box.contents;
    if (entry.kind !== 'user' && entry.kind !== 'file') this.#sender = undefined;
    if (entry.kind === 'call') this.#show(entry.call);
    else if (entry.kind === 'note' || entry.kind === 'search')
      this.#add({ type: `data-${entry.kind}`, data: { text } });
    else if (entry.kind === 'agent' && entry.box.type !== AGENT_RESPONSE)
      this.#add({ type: 'text', text, state: 'done' });
    else if (entry.kind === 'file' && this.#sender && !entry.call) this.#sender.parts.push(filePartOf(entry.file));
    else if (entry.kind === 'file') this.#add(filePartOf(entry.file));
  }

  #add(part: Part, reply = this.current): number {
    const index = reply.parts.push(part) - 1;
    this.#streams.write(reply, chunksOf(part, index));
    return index;
  }

  #show(known: Call): void {
    this.#scripts.delete(known);
    if (requestOf(known)) this.#asking.set(known.callId, known);
    else this.#asking.delete(known.callId);
    const call = this.#isAnswered(known) ? { ...known, approval: undefined, question: undefined } : known;
    const part = toolPartOf(call, this.#calls.get(call.callId)?.part);
    const places = this.#calls.get(call.callId)?.places ?? new Map<UIMessage, number>();
    this.#calls.set(call.callId, { part, places });

    const isPassing = !call.result && !requestOf(call) && call.conversationId === undefined;
    for (const [reply, index] of places) {
      reply.parts[index] = part;
      this.#streams.write(reply, toolChunks(part), isPassing);
    }
    // If the stream of its message has ended, a result, a request for approval or a question shows in the newest reply as well.
    const isUnseen = !isPassing && ![...places.keys()].some((reply) => this.#streams.reaches(reply));
    if (places.size === 0 || (isUnseen && this.#streams.reaches(this.current)))
      places.set(this.current, this.#add(part));
  }
}

/** `queued` has every waiting text. `inbox` has the IDs of some, which leaves fewer texts that could be this message's. */
function mayBeQueued(
  { text, messageId }: Exchange,
  queued: readonly string[],
  inbox: readonly (readonly [id: string | undefined, text: string])[],
): boolean {
  const others = inbox.filter(([id, each]) => messageId !== undefined && id !== messageId && each === text);
  return queued.filter((each) => each === text).length > others.length;
}

/** What a call asks of a person. The view keeps the same object until the call asks something else. */
function requestOf({ approval, question }: Call): object | undefined {
  return approval ?? question;
}

function replyTo(id: string): UIMessage {
  return { id: `reply-${id}`, role: 'assistant', parts: [] };
}
