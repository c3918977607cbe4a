import { MeanwhileError } from '../../base/errors.js';
import { readAttachment } from '../../boxes/attachment.js';
import { type ChatBox, numbered, USER_MESSAGE } from '../../boxes/box.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import { parseCallId } from '../../boxes/call-id.js';
import { Ledger } from '../../boxes/ledger.js';
import { readToolBox, writeToolBox } from '../../boxes/tool-boxes.js';
import { detachFile } from '../../domain/files.js';
import type { NewConversation, Store, TimedBox } from '../../store/store.js';
import { failed } from '../../tools/outcome.js';
import { titleOf } from '../actor/commands.js';
import { type Part, Staging } from './staging.js';

/** About how much is stored in one write. A box or a key counts as its text and `ENTRY_BYTES`. */
const PART_BYTES = 2_000_000;
const ENTRY_BYTES = 500;

const NOT_RUN = {
  ...failed('This conversation is a copy, made while the call was open. It was not run here.'),
  metadata: writeCallEnd({ ending: 'unknown' }),
};

function nothingUnstored() {
  const boxes: TimedBox[] = [];
  return { boxes, files: new Map<string, Buffer>(), keys: new Map<string, string>(), size: 0 };
}

/** A quiet conversation that is given its history box by box, and exists only once `finish` has resolved. */
export class Copy {
  readonly #store: Store;
  readonly #id: string;
  readonly #empty: NewConversation;
  readonly #ledger: Ledger;
  /** That of the first call, once there is one. */
  #session: string | undefined;
  #title: string | undefined;
  #boxCount = 0;
  #unstored = nothingUnstored();
  #staging: Staging | undefined;

  constructor(store: Store, id: string, empty: NewConversation) {
    this.#store = store;
    this.#id = id;
    this.#empty = empty;
    this.#ledger = new Ledger(empty.session);
  }

  get boxCount(): number {
    return this.#boxCount;
  }

  /** Takes the next box. If it breaks a rule of history, returns which. */
  addBox({ box, time }: TimedBox): string | undefined {
    this.#session ??= this.#adoptSession(box);
    const problem = this.#ledger.add(box);
    if (problem) return problem;
    if (box.type === USER_MESSAGE) this.#title ??= titleOf([box]);
    const unstored = this.#unstored;
    unstored.boxes.push({ box: detachFile(box, unstored.files), time });
    unstored.size += ENTRY_BYTES + box.contents.length + box.hiddenContents.length;
    this.#boxCount += 1;
    return undefined;
  }

  addKey(key: string, value: string): void {
    this.#unstored.keys.set(key, value);
    this.#unstored.size += ENTRY_BYTES;
  }

  /** Stores what it has been given, if that has become much. Call it after each box or key. */
  async keepUp(): Promise<void> {
    if (this.#unstored.size < PART_BYTES) return;
    if (!this.#staging && (await this.#store.describe(this.#id))) throw alreadyExists(this.#id);
    this.#staging ??= await Staging.begin(this.#store, this.#empty);
    await this.#staging.add(this.#takePart(this.#empty.control));
  }

  /** Closes the calls that are open, which are never run. */
  async finish(): Promise<void> {
    const { at, control } = this.#empty;
    const last = {
      ...control,
      settings: { ...control.settings, title: control.settings.title || (this.#title ?? '') },
      imported: control.imported && Math.min(control.imported, this.#boxCount),
    };
    for (const callId of this.#ledger.openCalls()) {
      const callBoxId = this.#ledger.get(callId)?.boxId ?? 0;
      const result = writeToolBox({ kind: 'result', callId, callBoxId, ...NOT_RUN });
      this.addBox({ box: numbered(this.#boxCount + 1, result), time: { from: at, to: at } });
      await this.keepUp();
    }
    const session = this.#session ?? this.#empty.session;
    const part = this.#takePart(last);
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

  #adoptSession(box: ChatBox): string | undefined {
    const session = parseCallId((readToolBox(box) ?? readAttachment(box))?.callId ?? '')?.session;
    if (session) this.#ledger.useSession(session);
    return session;
  }

  #takePart(control: Part['control']): Part {
    const { boxes, files, keys } = this.#unstored;
    this.#unstored = nothingUnstored();
    return { control, boxes, files, keys };
  }
}

function alreadyExists(id: string): MeanwhileError {
  return new MeanwhileError('already_exists', `There is already a conversation ${JSON.stringify(id)}.`);
}
