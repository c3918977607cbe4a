import { isDeepStrictEqual } from 'node:util';
import { withoutSession } from '../base/boxes.js';
import { filesBeside, pictureOf } from '../base/files.js';
import type { Host } from '../base/host.js';
import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { ChatBox, ConversationEvent, NewBox } from '../base/seam.js';
import { hasWork, readControl } from '../base/stored-control.js';
import { AnswerWitness } from './answers.js';
import { CallWitness } from './calls.js';
import { type Copying, checkCopy } from './copies.js';
import { FamilyWitness } from './family.js';
import { Ledger } from './ledger.js';
import { ParkingWitness } from './parking.js';
import { ScriptWitness } from './scripts.js';
import { TurnWitness } from './turns.js';
import { UsageWitness } from './usage.js';
import { WaitWitness } from './waits.js';

export interface Viewer {
  check(event: ConversationEvent): void;
  /** Whether it has seen every stored box, and shows no unfinished text. */
  isCurrent(): boolean;
}

interface Message {
  readonly files: readonly string[];
  /** As `send` first returned it, or as it is stored. */
  id?: string;
  stored: boolean;
  taken: boolean;
  posted?: true;
  takenAsNew?: true;
  refused?: true;
}

const sameBox = (one: NewBox | undefined, other: NewBox) => one?.type === other.type && one.contents === other.contents;

/**
 * Watches one conversation from the outside: what is stored, and what the user, the tools and the model are given.
 * The witnesses import only types from the product.
 */
export class Witness extends Ledger {
  readonly answers = new AnswerWitness(this);
  readonly calls: CallWitness;
  readonly usage = new UsageWitness(this);
  readonly scripts = new ScriptWitness(this);
  readonly turns: TurnWitness;
  readonly waits: WaitWitness;
  readonly parking: ParkingWitness;
  readonly family: FamilyWitness;
  readonly parent: Witness | undefined;
  /** Its topmost ancestor, or itself. */
  readonly root: Witness;
  hasSeenStoreFail = false;
  writes = 0;
  readonly #sent = new Map<string, Message>();
  /** Each text of the model, with the ownership under which it was written. */
  readonly #texts = new Map<string, { readonly ownership: number; shown?: true; stored?: true; rewound?: true }>();
  /** The latest ownership of each host that has had one. */
  readonly #ownerships = new Map<Host, number>();
  /** The ownerships in which a refused command may have ended a turn, and dropped what that had not stored. */
  readonly #mayHaveRewound = new Set<number>();
  /** What the store has done with the present owner's commits. */
  #commits: Record<'first' | 'last', 'none' | 'stored' | 'refused'> = { first: 'none', last: 'none' };
  /** All that have had its ID, or will. */
  #incarnations: Witness[] = [this];
  #unchecked: Witness | undefined;

  constructor(world: Run, id: string, name = id, parent?: Witness) {
    super(world, id, name);
    this.parent = parent;
    this.root = parent?.root ?? this;
    this.deleted = parent?.deleted ?? false;
    this.calls = new CallWitness(this, this.scripts);
    this.waits = new WaitWitness(this, this.calls);
    this.turns = new TurnWitness(this, this.waits);
    this.parking = new ParkingWitness(this, this.calls);
    this.family = new FamilyWitness(this, this.calls);
    parent?.family.born(this);
  }

  /** The witness of the next conversation to have this ID. */
  successor(name: string): Witness {
    const next = new Witness(this.world, this.id, name);
    next.#incarnations = this.#incarnations;
    this.#incarnations.push(next);
    return next;
  }

  /** It is created with a history. */
  copied(row: Row, copying: Copying | undefined): void {
    this.history.push(...row.boxes.map(({ box }) => box));
    this.arrivals.push(...row.boxes.map(({ time }) => time.from));
    this.control = readControl(row.overview, this.control);
    this.world.log(() => `  ${this.name}: ${describeWrite(this.history, this)}`);
    this.require(copying, 'copy', 'it is created with a history that nobody asked for.');
    if (!copying) return;
    checkCopy(this, row, copying);
    if (copying.form === 'full') this.keyStem = copying.source.keyStem;
    for (const [index, { type, contents, hiddenContents: id }] of this.history.entries()) {
      if (type !== 'User Message') continue;
      const files = filesBeside(this.history, index, 'after');
      this.#sent.set(contents, { files, id, stored: true, taken: true, takenAsNew: true });
      this.storedMessages.add(contents);
    }
    this.answers.copied(row.exchanges);
    this.calls.copied();
    this.turns.copied();
  }

  ownershipOf(host: Host): number {
    return this.#ownerships.get(host) ?? 0;
  }

  /** A host that has been replaced can store nothing, so its turns are shown to a witness that reports nothing. */
  seenFrom(host: Host): Witness {
    if (this.ownershipOf(host) === this.ownership) return this;
    const { now, profile, isCluster } = this.world;
    this.#unchecked ??= new Witness({ now, profile, isCluster, log() {}, fail() {} }, this.id, this.name);
    return this.#unchecked;
  }

  claimed(host: Host, crashed: boolean): void {
    if (crashed) this.cutOff.add(this.ownership);
    if (crashed) this.scripts.hostCrashed();
    this.ownership += 1;
    this.host = host;
    this.#ownerships.set(host, this.ownership);
    this.#commits = { first: 'none', last: 'none' };
    this.parking.attended = true;
    this.calls.claimed(crashed);
    this.turns.claimed(crashed);
    this.waits.ended();
  }

  /** The owner tries again, or gives up the write together with the command that it was for. */
  writeRefused(): void {
    this.#commitEnded('refused');
    this.#mayHaveRewound.add(this.ownership);
    this.turns.writeRefused();
    if (this.isPending('send', 'retry', 'stop')) this.turns.nudged();
  }

  /** A post has taken a key of the owner's write. The owner goes back to what is stored, and asks the model again. */
  keyWasTaken(): void {
    for (const text of this.#texts.values()) text.rewound = true;
  }

  /** Giving a write up ends the open turn, and its wait with it. */
  interrupted(): void {
    if (this.#commits.last === 'refused') this.waits.interruptedWhileRefused();
  }

  /** A refusal makes an owner give up only if it is still loading, is told to close, or is leaving to free memory. */
  releasing(host: Host): void {
    const left = this.calls.leftRunning(this.ownershipOf(host))[0];
    this.require(!left, 'abort', `its owner lets it go, and has not aborted ${left?.label}.`);
    const { first, last } = this.#commits;
    if (this.ownershipOf(host) !== this.ownership || (first !== 'refused' && last !== 'refused')) return;
    const mayGiveWay = this.world.profile.isShortOfMemory && this.calls.cutShort().length === 0;
    const mayGiveUp = first === 'refused' || this.#isToldToClose(host) || mayGiveWay || !hasWork(this.control);
    this.require(mayGiveUp, 'refused write', 'its owner gave up its work because a write was refused.');
    this.cutOffFrom(host);
  }

  released(host: Host): void {
    const told = this.#isToldToClose(host) || this.cutOff.has(this.ownership);
    const mayAbort = this.cutOff.has(this.ownership) || this.#isToldToLetGo(host) || this.world.now >= host.drainsUntil;
    const cut = this.calls.cutShort()[0];
    this.require(mayAbort || !cut, 'drain', `it was closed before ${cut?.label} had had its time to finish.`);
    if (told || !hasWork(this.control)) return;
    // A process with no room loads a conversation only to take a command.
    const { isShortOfMemory, capacity } = this.world.profile;
    this.require(
      isShortOfMemory || (this.world.isCluster && capacity === 2),
      'owner',
      'it was evicted with work left, which nobody now does.',
    );
    this.cutOffFrom(host);
  }

  /** A host's ownership ends with no chance to store what it held. */
  cutOffFrom(host: Host): void {
    this.cutOff.add(this.ownershipOf(host));
    this.parking.attended = false;
  }

  hostDied(host: Host): void {
    this.cutOffFrom(host);
    for (const command of this.pending) if (command.host === host) this.pending.delete(command);
    this.parking.loadedOn.delete(host);
  }

  /** A command is stored for the owner to collect. */
  posted(ticket: string, json: string): void {
    const { type, boxes, callId } = JSON.parse(json);
    if (['result', 'words', 'approvals'].includes(type)) this.family.reportPosted(callId);
    const message = this.#sent.get(boxes?.[0].contents);
    if (message) message.posted = true;
    this.pending.add({ kind: type === 'withdraw' ? 'stop' : type, ticket, json });
    this.world.log(() => `  ${this.name}: posted ${withoutSession(json).slice(0, 110)}`);
  }

  collecting(): void {
    if (this.isPending('send', 'retry', 'stop')) this.turns.nudged();
  }

  /** The model begins a text. */
  writing(text: string): void {
    this.#texts.set(text, { ownership: this.ownership });
  }

  checkCalls(): void {
    this.calls.check(this.host !== undefined && this.#isToldToClose(this.host));
  }

  #isToldToClose(host: Host): boolean {
    return host.closing || this.#isToldToLetGo(host);
  }

  #isToldToLetGo(host: Host): boolean {
    return (
      host.deletes(this.root.id) ||
      [...this.pending].some((command) => command.kind === 'close' && command.host === host)
    );
  }

  #commitEnded(how: 'stored' | 'refused'): void {
    const { first } = this.#commits;
    this.#commits = { first: first === 'none' ? how : first, last: how };
  }

  written(row: Row): void {
    for (const { box } of [...row.boxes.slice(this.history.length), ...row.inbox]) {
      // A picture's box opens its hidden contents with the digest of its file.
      const isKept = !pictureOf(box) || row.files.has(box.hiddenContents.slice('64:'.length, '64:'.length + 64));
      this.require(isKept, 'attachments', 'a box is stored without its picture.');
    }
    const before = { inbox: this.inbox, control: this.control };
    const added = row.boxes.slice(this.history.length).map(({ box }) => box);
    this.require(!this.cutOff.has(this.ownership), 'failed write', 'it went on writing after it was cut off.');
    for (const box of added) {
      this.history.push(box);
      this.require(box.id === this.history.length, 'history', `box ${box.id} is stored at ${this.history.length}.`);
    }
    this.arrivals.push(...row.boxes.slice(this.arrivals.length).map(({ time }) => time.from));
    this.inbox = row.inbox.map(({ box }) => box);
    this.control = readControl(row.overview, this.control);
    this.writes += 1;
    this.world.log(() => `  ${this.name}: ${describeWrite(added, this)}`);

    // What is neither still in the inbox nor moved from it is new.
    const waiting = [...before.inbox];
    const fresh = [...added, ...this.inbox].filter((box) => !(sameBox(waiting[0], box) && waiting.shift()));
    this.require(waiting.length === 0, 'inbox', `"${waiting[0]?.contents}" left the inbox without entering history.`);
    for (const box of fresh) this.#arrived(box);
    this.#checkFiles(fresh);
    this.answers.written(row.exchanges);
    this.calls.written(fresh, before.control);
    this.scripts.written(before.control);
    this.writtenAt = this.world.now;
    this.parking.written(before.control);
    this.family.written(fresh);
    this.parent?.family.childWritten(this, added, before.control);
    this.waits.written(added, before.control);
    this.turns.written(added, before.control);
    for (const { type, contents } of fresh) if (type === 'User Message') this.storedMessages.add(contents);
    for (const command of this.pending) if (row.replies.has(command.ticket ?? '')) this.pending.delete(command);
  }

  acknowledged(): void {
    this.#commitEnded('stored');
    this.calls.acknowledged();
  }

  #arrived({ type, contents, hiddenType, hiddenContents }: NewBox): void {
    if (type === 'User Message' && this.parent && !this.#sent.has(contents)) {
      this.parent.family.taskArrived(this, contents, hiddenContents);
    } else if (type === 'User Message') {
      const message = this.#sent.get(contents);
      this.require(message?.stored === false, 'inbox', `the message ${contents.slice(0, 20)} is stored twice.`);
      this.require(!message?.refused, 'refused write', `the refused message ${contents.slice(0, 20)} is stored.`);
      if (message) {
        message.stored = true;
        this.#identified(message, hiddenContents);
      }
    }
    if (type !== 'Agent Response' || !contents) return;
    const texts = contents.split('\n\n');
    if (hiddenType === 'meanwhile.stopped/v1') {
      this.require(!texts.pop()?.endsWith(' ends>'), 'text', `the finished text "${contents}" is marked as stopped.`);
    }
    for (const text of texts) {
      this.require(text.endsWith(' ends>'), 'text', `the unfinished text "${text}" is stored.`);
      const known = this.#texts.get(text);
      this.require(known && !known.stored, 'text', `"${text}" is stored twice.`);
      if (known) known.stored = true;
    }
  }

  #identified(message: Message, id: string): void {
    const owner = [...this.#sent.values()].find((each) => each.id === id);
    this.require(id && (message.id ? message.id === id : !owner), 'keys', 'a message has two IDs, or that of another.');
    message.id = id;
  }

  /** A message and its files are stored in one write, and nothing comes between them. */
  #checkFiles(fresh: readonly NewBox[]): void {
    for (const [index, { type, contents }] of fresh.entries()) {
      if (type !== 'User Message') continue;
      const [stored, sent] = [filesBeside(fresh, index, 'after'), this.#sent.get(contents)?.files ?? []];
      this.require(`${stored}` === `${sent}`, 'attachments', `a message has [${stored}], and not [${sent}].`);
    }
  }

  /** Returns the check to make when the send resolves. */
  sending(text: string, files: readonly string[]): (sent: { id: string; duplicate: boolean }) => void {
    const message = this.#sent.get(text) ?? { files, stored: false, taken: false };
    this.#sent.set(text, message);
    return ({ id, duplicate }) => {
      this.#identified(message, id);
      this.require(
        message.stored || message.posted,
        'stored first',
        `send resolved before ${text.slice(0, 20)} was stored.`,
      );
      this.require(duplicate || !message.takenAsNew, 'keys', `${text.slice(0, 20)} was taken as new twice.`);
      message.taken = true;
      if (!duplicate) message.takenAsNew = true;
    };
  }

  /** On one machine, a message whose `send` is refused must leave no trace. */
  sendRefused(text: string): void {
    const message = this.#sent.get(text);
    this.require(!message?.stored, 'refused write', `send refused ${text.slice(0, 20)}, which is stored.`);
    if (message) message.refused = true;
  }

  /** Returns the check to make when `stop` or `settled` resolves: nothing from before it is still at work. */
  finishing(command: 'stop' | 'settled'): () => void {
    const calls = this.calls.open();
    const taken = [...this.#sent].flatMap(([text, { taken }]) => (taken ? text : []));
    const messages = [...this.storedMessages, ...taken];
    return () => {
      const left = this.calls.open().some((callId) => calls.includes(callId));
      this.require(!left, command, `${command} resolved with an earlier call still open.`);
      const done = this.history.slice(0, this.turns.dealtWith);
      const unanswered = messages.find((text) => !done.some(({ contents }) => contents === text));
      this.require(!unanswered, command, `${command} resolved with ${unanswered?.slice(0, 20)} still owed.`);
    };
  }

  /** Returns the check for each event of one reader. */
  viewer(): Viewer {
    let last = 0;
    let draft = '';
    const check = (event: ConversationEvent) => {
      const rule = this.#incarnations.length > 1 || this.deleted ? 'incarnation' : 'stored first';
      const picture = 'box' in event && pictureOf(event.box);
      if (picture) this.require(event.box.hiddenContents.endsWith(picture), 'attachments', 'a viewer got no picture.');
      if (event.type === 'box') {
        last += 1;
        const box = this.history[last - 1];
        const stored = picture ? event.box.id === last && sameBox(box, event.box) : isDeepStrictEqual(event.box, box);
        this.require(stored, rule, `a viewer got box ${event.box.id}, which is not stored box ${last}.`);
        if (event.box.type === 'Agent Response') draft = '';
      } else if (event.type === 'queued') {
        const stored = this.stored.some((box) => sameBox(box, event.box));
        this.require(stored, rule, 'a viewer was told of queued input that is not stored.');
      } else if (event.type === 'delta' || event.type === 'discard') {
        draft = event.type === 'delta' ? draft + event.text : '';
        for (const other of this.#incarnations) {
          const isForeign =
            other !== this && [...other.#texts.keys()].some((text) => draft.includes(text.slice(0, -5)));
          this.require(!isForeign, 'incarnation', `a viewer was shown what the model wrote in ${other.name}.`);
        }
        for (const [text] of draft.matchAll(/<[^<]* ends>/g)) {
          const known = this.#texts.get(text);
          if (known) known.shown = true;
        }
      } else if (event.type === 'status' && event.status.stall?.code === 'store_failed') {
        this.require(this.hasSeenStoreFail, 'isolation', "it stalled on another conversation's failed write.");
      }
    };
    return { check, isCurrent: () => last === this.history.length && draft === '' };
  }

  /** Hours have passed with nothing written. `resumed` says that `resumeAll` came before them. */
  idle(resumed: boolean): void {
    this.parking.idle(resumed || this.#isAwaited());
    if (resumed) this.family.idle();
  }

  /** Whether a `settled` or an `ask` waits for it, or for a conversation that waits for it. */
  #isAwaited(): boolean {
    if (this.isPending('settled', 'ask')) return true;
    const { parent } = this;
    return Boolean(parent?.control.calls.some(({ child }) => child?.id === this.id) && parent.#isAwaited());
  }

  /** Nothing more can happen, and every stall has been retried and every approval decided. */
  atRest(): void {
    this.require(!this.control.owed && !this.control.stall, 'nothing waits', 'a turn is owed, and none is running.');
    this.require(this.calls.open().length === 0, 'one result', `call ${this.calls.open()[0]} never got a result.`);
    this.calls.atRest();
    this.require(this.inbox.length === 0, 'inbox', 'input is left in the inbox.');
    for (const { kind, ticket } of this.pending)
      if (!ticket || !this.deleted)
        this.require(false, this.deleted ? 'incarnation' : 'nothing waits', `${kind} never returned.`);
    for (const [text, { ownership, shown, stored, rewound }] of this.#texts) {
      const excused = !shown || rewound || this.cutOff.has(ownership) || this.#mayHaveRewound.has(ownership);
      this.require(stored || excused, 'text', `the finished text "${text}" was dropped.`);
    }
    for (const [text, { taken, stored }] of this.#sent)
      this.require(stored || !taken, 'inbox', `the accepted message ${text.slice(0, 20)} is lost.`);
  }
}

function describeWrite(added: readonly ChatBox[], { inbox, control }: Ledger): string {
  const brief = ({ id, type, contents }: NewBox & { id?: number }) =>
    `\n      ${id ?? 'inbox'} ${type}: ${withoutSession(contents)
      .replaceAll('\n', ' ')
      .slice(0, contents.includes('script') ? 1000 : 110)}`;
  const stall = control.stall ? ` stall=${control.stall.code}` : '';
  const calls = control.calls.map(({ callId, phase, child }) => `${callId}:${phase}${child?.lacksTask ? '+task' : ''}`);
  const open = withoutSession(`calls=[${calls}] approvals=[${control.approvals}] withdrawn=[${control.withdrawn}]`);
  return `owed=${control.owed} failures=${control.failures}${stall} ${open}${[...added, ...inbox].map(brief).join('')}`;
}
