import { callIdOf, isTrigger } from '../base/boxes.js';
import type { ChatBox, NewBox } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
import type { CallWitness } from './calls.js';
import type { Ledger } from './ledger.js';
import type { WatchedThread } from './thread.js';

/** A response that has ended with `wait: "all"` or `"any"`. */
export interface WaitingResponse {
  readonly wait: 'all' | 'any';
  readonly thread: WatchedThread;
  /** Its list is the model's calls from this one on, counted from 1. An empty list stands for every call. */
  readonly firstCall: number;
  readonly isEmpty: boolean;
  /** The last box that its request held. */
  readonly read: number;
}

/** Waiting is free, and misses nothing: a wait ends exactly when there is a reason to ask the model again. */
export class WaitWitness {
  /** The last box that the model had read when it last began to wait. */
  read = 0;
  readonly #ledger: Ledger;
  readonly #calls: CallWitness;
  /** The calls that have ever been stored as awaiting approval. */
  readonly #askedApproval = new Set<string>();
  /** The calls whose results came under `all`, and may stay unread until something else wakes the model. */
  readonly #heldBack = new Set<string>();
  /** The model's latest response, while it waits with its turn still open. */
  #waiting: WaitingResponse | undefined;
  /** The store has said that no turn is owed during that wait. */
  #begun = false;
  /** A wait for `all` that has begun. It outlasts its turn and its owner, until a turn is owed or a stop ends it. */
  #standing: WaitingResponse | undefined;
  /** A wait whose turn was interrupted while a write was refused, until the end of that turn is stored. */
  #closing: WaitingResponse | undefined;

  constructor(ledger: Ledger, calls: CallWitness) {
    this.#calls = calls;
    this.#ledger = ledger;
  }

  get isWaiting(): boolean {
    return this.#waiting !== undefined;
  }

  /** The calls that have ever awaited approval, and that the model knows by this box: its own, or its script's. */
  approvalsOf(box: ChatBox | undefined): string[] {
    return [...this.#askedApproval].filter(
      (callId) => box && (callIdOf(box) === callId || this.#calls.find(callId)?.scriptBoxId === box.id),
    );
  }

  /** Whether a box that the model has not read is, for now, no reason to ask it. */
  isHeldBack(box: NewBox): boolean {
    return box.type === 'Tool Result' && this.#heldBack.has(callIdOf(box));
  }

  responseEnded(response: WaitingResponse): void {
    this.#waiting = response;
  }

  /** The model is asked again, or its turn is over. */
  ended(): void {
    this.#waiting = undefined;
    this.#begun = false;
    this.#closing = undefined;
  }

  /** Either the write is given up, or `waitMs` has passed and the results that came before it are still to be stored. */
  interruptedWhileRefused(): void {
    const closing = this.#begun ? this.#waiting : undefined;
    this.ended();
    this.#closing = closing;
  }

  /** The model is asked again on the thread that waited. The boxes after `given`, up to `through`, must say why. */
  requested(response: WaitingResponse, given: number, through: number): void {
    const { history } = this.#ledger;
    const calls = this.#calls;
    const sent = history.slice(0, through);
    const ended = new Set(sent.filter(({ type }) => type === 'Tool Result').map(callIdOf));
    const listEnded = calls.all().every((callId) => !this.#isListed(response, callId) || ended.has(callId));
    // An empty list does not begin to wait while any result is unread.
    const neverBegan = response.isEmpty && !this.#begun;
    const isReason = (box: NewBox) => isTrigger(box) && (neverBegan || !this.#waitsPast(response, box));
    const over = listEnded || sent.slice(given).some(isReason);
    this.#ledger.require(over, 'waiting is free', `the model was asked again during its wait for ${response.wait}.`);
  }

  written(added: readonly ChatBox[], before: StoredControl): void {
    const ledger = this.#ledger;
    const { control } = ledger;
    for (const { callId, phase } of control.calls) if (phase === 'awaitingApproval') this.#askedApproval.add(callId);
    if (control.stoppedAt !== before.stoppedAt) {
      this.ended();
      this.#standing = undefined;
    }
    const response = this.#waiting;
    if (control.owed) this.#heldBack.clear();
    if (this.#standing) this.#standingWaitWritten(this.#standing);
    if (control.owed) this.#standing = undefined;
    // A turn that is closed during its wait ends with an empty Agent Response.
    const endsTurn = added.some(({ type, contents }) => type === 'Agent Response' && !contents);
    if (this.#closing && !control.owed && this.#listIsOpen(this.#closing)) this.#holdBack(this.#closing);
    if (endsTurn || control.owed) this.#closing = undefined;
    if (!response) return;
    const closed = this.#begun && endsTurn;
    if (closed) this.ended();
    if (control.owed) return;

    this.read = Math.max(this.read, response.read);
    this.#holdBack(response);
    if (closed) return;
    this.#begun = true;
    this.#standing = response.wait === 'all' ? response : undefined;
    ledger.require(this.#listIsOpen(response), 'wait ends', 'the model waits, and no call of its list is open.');
  }

  /** Nothing is about to happen, so a call that Codex still holds must be part of a wait that is not over. */
  stuck(): void {
    const { control, cutOff, ownership } = this.#ledger;
    const held = this.#waiting?.thread.turn?.isHeld && !cutOff.has(ownership);
    this.#ledger.require(!held || !control.owed, 'wait ends', 'a wait is over, and the model is not asked again.');
  }

  #standingWaitWritten(response: WaitingResponse): void {
    const ledger = this.#ledger;
    if (!ledger.control.owed) this.#holdBack(response);
    const isReason = (box: NewBox) => isTrigger(box) && !this.#waitsPast(response, box);
    const over = !this.#listIsOpen(response) || ledger.stored.slice(response.read).some(isReason);
    ledger.require(!ledger.control.owed || over, 'waiting is free', 'a wait for all ended early.');
    ledger.require(ledger.control.owed || this.#listIsOpen(response), 'wait ends', 'a wait for all outlasts its list.');
  }

  #holdBack(response: WaitingResponse): void {
    for (const box of this.#ledger.stored.slice(response.read)) {
      if (this.#waitsPast(response, box)) this.#heldBack.add(callIdOf(box));
    }
  }

  #listIsOpen(response: WaitingResponse): boolean {
    return this.#calls.open().some((callId) => this.#isListed(response, callId));
  }

  #isListed({ firstCall, isEmpty }: WaitingResponse, callId: string): boolean {
    return isEmpty || (this.#calls.find(callId)?.ordinal ?? 0) >= firstCall;
  }

  /** Under `all`, the ordinary result of a call in the list does not end the wait by itself. */
  #waitsPast(response: WaitingResponse, box: NewBox): boolean {
    return (
      response.wait === 'all' &&
      box.type === 'Tool Result' &&
      this.#isListed(response, callIdOf(box)) &&
      !this.#calls.endsWait(callIdOf(box))
    );
  }
}
