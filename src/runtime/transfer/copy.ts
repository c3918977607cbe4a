import { MeanwhileError } from '../../base/errors.js';
import { readAttachment } from '../../boxes/attachment.js';
import { type ChatBox, numbered, USER_MESSAGE } from '../../boxes/box.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import { parseCallId, type ToolCallId } from '../../boxes/call-id.js';
import { HistoryError, Ledger } from '../../boxes/ledger.js';
import { titleOf } from '../../boxes/message.js';
import { hasScriptFormat } from '../../boxes/script-boxes.js';
import { readToolBox, writeToolBox } from '../../boxes/tool-boxes.js';
import type { ToolBox } from '../../boxes/tool-fields.js';
import { type Control, type ExchangeEnd, lastOf } from '../../domain/control.js';
import { detachContents } from '../../domain/files.js';
import { nextInstructions } from '../../domain/given-instructions.js';
import type { GivenInstructions } from '../../interface/instructions.js';
import { withAccount } from '../../state/script-account.js';
import { ScriptLogs } from '../../state/script-log.js';
import { readInstructions } from '../../store/given-instructions.js';
import { withFile } from '../../store/pages.js';
import {
  type Description,
  emptyConversation,
  type NewConversation,
  type Store,
  type TimedBox,
} from '../../store/store.js';
import { failed } from '../../tools/outcome.js';
import { editsOf, historyOf, snapshotOf } from './snapshot.js';
import { type Part, Staging } from './staging.js';

/** About how much is stored in one write. A box, a key or an exchange counts as its text and `ENTRY_BYTES`. */
const PART_BYTES = 2_000_000;
const ENTRY_BYTES = 500;

/** Of each input and result in a script: enough for its account. */
const KEPT_CHARS = 200;

const NOT_RUN = failed(
  'This conversation is a copy, made while the call was open. It was not run here, but it may have run in the original. Check its effects before you repeat it.',
);

function nothingUnstored() {
  const boxes: TimedBox[] = [];
  const exchanges: ExchangeEnd[] = [];
  return { boxes, exchanges, files: new Map<string, Buffer>(), keys: new Map<string, string>(), size: 0 };
}

/** A quiet conversation that is given its history box by box, and exists only once `finish` has resolved. */
export class Copy {
  readonly #store: Store;
  readonly #id: string;
  readonly #empty: NewConversation;
  readonly #ledger: Ledger;
  /** A part of a string keeps the whole in memory, and a clone does not. */
  readonly #scripts = new ScriptLogs((text) => structuredClone(text.slice(0, KEPT_CHARS)));
  /** That of the first call, once there is one. */
  #session: string | undefined;
  #title: string | undefined;
  #boxCount = 0;
  #lastExchange: Control['lastExchange'];
  #instructions: Control['instructions'];
  #instructionsFrom = 1;
  #unstored = nothingUnstored();
  #staging: Staging | undefined;

  constructor(store: Store, id: string, empty: NewConversation) {
    this.#store = store;
    this.#id = id;
    this.#empty = empty;
    this.#ledger = new Ledger(empty.session);
  }

  get store(): Store {
    return this.#store;
  }

  get boxCount(): number {
    return this.#boxCount;
  }

  /** Takes the next box. If it breaks a rule of history, returns which. */
  addBox({ box, time }: TimedBox): string | undefined {
    this.#session ??= this.#adoptSession(box);
    const problem = this.#ledger.add(box);
    if (problem) return problem;
    if (hasScriptFormat(box)) this.#scripts.add(box);
    if (box.type === USER_MESSAGE) this.#title ??= titleOf([box]);
    const unstored = this.#unstored;
    unstored.boxes.push({ box: detachContents(box, unstored.files), time });
    unstored.size += ENTRY_BYTES + box.contents.length + box.hiddenContents.length;
    this.#boxCount += 1;
    return undefined;
  }

  addKey(key: string, value: string): void {
    this.#unstored.keys.set(key, value);
    this.#unstored.size += ENTRY_BYTES;
  }

  /** Takes the end of the next exchange. If that is out of place, returns why. */
  addExchange(end: ExchangeEnd): string | undefined {
    const after = this.#lastExchange?.through ?? 0;
    if (end.through <= after || end.through > this.#boxCount)
      return `an exchange must end at one of the boxes so far, and after box ${after}`;
    this.#lastExchange = lastOf([end], after);
    this.#unstored.exchanges.push(end);
    this.#unstored.size += ENTRY_BYTES;
    return undefined;
  }

  /** Takes the next version of the instructions, after all the boxes. If it is out of place, returns why. */
  addInstructions({ fromBox, text }: GivenInstructions): string | undefined {
    if (fromBox < this.#instructionsFrom || fromBox > this.#boxCount + 1)
      return `instructions must begin at one of the boxes so far, and not before box ${this.#instructionsFrom}`;
    this.#instructionsFrom = fromBox;
    const next = nextInstructions(this.#instructions, text, fromBox);
    if (!next) return undefined;
    this.#instructions = next.latest;
    this.addKey(next.key, next.value);
    for (const [digest, file] of next.files) this.#unstored.files.set(digest, file);
    this.#unstored.size += text.length;
    return undefined;
  }

  /** Stores what it has been given, if that has become much. Call it after each line. */
  async keepUp(): Promise<void> {
    if (this.#unstored.size < PART_BYTES) return;
    await (await this.#staged()).add(this.#takePart(this.#empty.overview));
  }

  /** Begins the conversation of one of its sub-agents, which has its context, and appears together with it. */
  async beginChild(id: string, empty: NewConversation): Promise<Copy> {
    const { agent, rootAgent = agent, overview } = this.#empty;
    const { control } = empty.overview;
    const settings = { ...control.settings, context: overview.control.settings.context };
    const child = new Copy(this.#store, id, {
      ...empty,
      rootAgent,
      overview: { ...empty.overview, control: { ...control, settings } },
    });
    child.#staging = await (await this.#staged()).beginChild(child.#empty);
    return child;
  }

  /** Closes the calls that are open, which are never run, and with them the last exchange. `edits` is from `editsOf`. */
  async finish(edits: Readonly<Record<ToolCallId, string>> = {}): Promise<void> {
    const { at, overview } = this.#empty;
    const { control } = overview;
    const last = {
      ...control,
      settings: { ...control.settings, title: control.settings.title || (this.#title ?? '') },
      instructions: this.#instructions,
      imported: control.imported && Math.min(control.imported, this.#boxCount),
    };
    // A script's result holds the account of its calls, so they are closed first.
    const rank = (callId: ToolCallId) => Number(this.#scripts.of(callId) !== undefined);
    for (const callId of this.#ledger.openCalls().sort((a, b) => rank(a) - rank(b))) {
      const result = writeToolBox(this.#closingResult(callId, edits[callId]));
      this.addBox({ box: numbered(this.#boxCount + 1, result), time: { from: at, to: at } });
      await this.keepUp();
    }
    this.addExchange({ through: this.#boxCount, stopped: false });
    const session = this.#session ?? this.#empty.session;
    const part = this.#takePart({ ...overview, control: { ...last, lastExchange: this.#lastExchange } });
    await this.#staging?.add(part);
    const made = this.#staging
      ? await this.#staging.publish(this.#id, session, at)
      : await this.#store.create(this.#id, { ...this.#empty, ...part, session });
    if (!made) throw alreadyExists(this.#id);
  }

  /** After a failure. What it cannot delete now, a later copy will. */
  async discard(): Promise<void> {
    await this.#staging?.discard().catch(() => undefined);
  }

  async #staged(): Promise<Staging> {
    if (!this.#staging && (await this.#store.describe(this.#id))) throw alreadyExists(this.#id);
    this.#staging ??= await Staging.begin(this.#store, this.#empty);
    return this.#staging;
  }

  #closingResult(callId: ToolCallId, input: string | undefined): ToolBox {
    const { boxId: callBoxId = 0, parent } = this.#ledger.get(callId) ?? {};
    const script = this.#scripts.of(callId);
    // The original may yet defer the call, so no script here may repeat it.
    const metadata = writeCallEnd({
      ending: 'unknown',
      input,
      script: script?.counts,
      deferred: parent ? true : undefined,
    });
    const text = script ? withAccount(NOT_RUN, script, callBoxId) : NOT_RUN.text;
    const name = this.#scripts.openCall(callId)?.name;
    const inScript = parent && { parent, name, scriptBoxId: callBoxId, forModel: !this.#ledger.isOpen(parent) };
    return { kind: 'result', callId, callBoxId, ...NOT_RUN, text, metadata, ...inScript };
  }

  #adoptSession(box: ChatBox): string | undefined {
    const session = parseCallId((readToolBox(box) ?? readAttachment(box))?.callId ?? '')?.session;
    if (session) this.#ledger.useSession(session);
    return session;
  }

  #takePart(overview: Part['overview']): Part {
    const { size: _size, ...part } = this.#unstored;
    this.#unstored = nothingUnstored();
    return { ...part, overview };
  }
}

function alreadyExists(id: string): MeanwhileError {
  return new MeanwhileError('already_exists', `There is already a conversation ${JSON.stringify(id)}.`);
}

/** Copies a conversation up to box `at`. Without `at` it takes every box, and the input that was waiting. */
export async function fork(
  store: Store,
  description: Description,
  { newId, at, now }: { readonly newId: string; readonly at: number | undefined; readonly now: number },
): Promise<void> {
  const snapshot = at === undefined ? await snapshotOf(store, description) : description;
  const { id, agent, boxCount } = snapshot;
  const { settings, utcOffsets, imported } = snapshot.control;
  const empty = emptyConversation(now, { settings, utcOffsets, imported });
  const copy = new Copy(store, newId, { ...empty, agent, forkedFrom: { id, at: at ?? boxCount } });
  try {
    for await (const { box, time } of historyOf(store, snapshot, at)) {
      const problem = copy.addBox({
        box: await withFile(store, snapshot, box),
        time,
      });
      if (problem) throw new HistoryError(box.id, problem);
      await copy.keepUp();
    }
    for (let version = 1; version <= (snapshot.control.instructions?.count ?? 0); version += 1) {
      const given = await readInstructions(store, snapshot, version);
      if (given.fromBox > copy.boxCount) break;
      copy.addInstructions(given);
      await copy.keepUp();
    }
    await copy.finish(editsOf(snapshot));
  } catch (error) {
    await copy.discard();
    throw error;
  }
}
