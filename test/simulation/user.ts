import { sameOutcome } from './base/boxes.js';
import { CHILD_AGENT, DRAINS_MS } from './base/catalog.js';
import { FILE_LISTS, fileNamed, fileNames } from './base/files.js';
import type { Choice, Host } from './base/host.js';
import { type Conversation, MeanwhileError, type Runtime, type ToolCallId } from './base/seam.js';
import type { Stage } from './fakes/stage.js';
import type { Command, CommandKind } from './witness/ledger.js';
import type { Viewer, Witness } from './witness/witness.js';

/** A posted command that gets no reply for this long is given up, though it stays stored. */
const REPLY_MS = 30_000;
/** How much the handle of a deleted conversation is still used. */
const OLD_HANDLES = 0.3;

/** Somebody who uses one conversation through the public API until the host ends, and never waits for it. */
export class User {
  /** It has closed its handle since its process last called `resumeAll`. */
  hasPaused = false;
  readonly #world: Stage;
  readonly #host: Host;
  readonly #runtime: Runtime;
  readonly #witness: Witness;
  readonly #decided: ToolCallId[] = [];
  #chat: Conversation | undefined;
  #commands: Choice[] = [];
  #viewer: Viewer | undefined;
  #hasClosed = false;
  #viewerHasEnded = false;

  constructor(world: Stage, host: Host, runtime: Runtime, witness: Witness) {
    this.#world = world;
    this.#host = host;
    this.#runtime = runtime;
    this.#witness = witness;
  }

  get isBehind(): boolean {
    if (!this.#viewer) return false;
    return this.#witness.deleted ? !this.#viewerHasEnded : !this.#viewer.isCurrent();
  }

  get isOfChild(): boolean {
    return this.#witness.parent !== undefined;
  }

  get #isOpening(): boolean {
    return [...this.#witness.pending].some(({ kind, host }) => kind === 'open' && host === this.#host);
  }

  get #share(): number {
    const { meddling, nodes } = this.#world.profile;
    return (this.isOfChild ? meddling : 1) / nodes;
  }

  /** What they might do next. */
  choices(): Choice[] {
    const { deleted, id } = this.#witness;
    if (deleted) return this.#commands.map((choice) => ({ ...choice, weight: choice.weight * OLD_HANDLES }));
    if (this.#chat) return this.#commands;
    const { replacement } = this.#world;
    const awaitsCopy = replacement?.id === id && replacement.copying && replacement.host.alive;
    const weight = this.#isOpening || awaitsCopy ? 0 : this.#share;
    return [{ label: `${this.#host.prefix}user: open ${this.#witness.name}`, weight, run: () => this.open() }];
  }

  open(): void {
    if (this.#witness.deleted) return;
    const options = { resume: !this.#world.mishap(0.3), create: !this.isOfChild };
    this.#do(
      { kind: 'open' },
      () => this.#runtime.conversation(this.#witness.id, options),
      (chat) => {
        // After a delete, there is no telling which incarnation the handle is for.
        if (this.#chat || this.#host.closing || this.#witness.deleted) return;
        this.#chat = chat;
        const { commands } = this.#world.profile;
        this.#commands = (Object.keys(commands) as (keyof typeof commands)[]).map((kind) => ({
          label: `${this.#host.prefix}user: ${kind} ${this.#witness.name}`,
          weight: commands[kind] * this.#share,
          run: () => this[kind](chat),
        }));
        void this.#watch(chat);
      },
    );
  }

  send(chat: Conversation): void {
    const { text, options, sent } = this.#compose();
    const sending = () =>
      chat.send(text, options).catch((error) => {
        if (!options.key && !this.#world.isCluster) this.#witness.sendRefused(text);
        throw error;
      });
    this.#do({ kind: 'send' }, sending, sent);
  }

  ask(chat: Conversation): void {
    const { text, options } = this.#compose();
    const wait = this.#world.random.pick(['settled', 'settled', 'reply'] as const);
    const asking = () =>
      chat
        .ask(text, { ...options, wait })
        .catch((error) => (error.code === 'stopped' ? undefined : Promise.reject(error)));
    this.#do({ kind: 'ask', text }, asking, this.#witness.answers.asking(text, wait));
  }

  stop(chat: Conversation): void {
    this.#do(this.#ending('stop', this.#witness.calls.open()), () => chat.stop(), this.#witness.finishing('stop'));
  }

  settled(chat: Conversation): void {
    this.#do({ kind: 'settled' }, () => chat.settled(), this.#witness.finishing('settled'));
  }

  retry(chat: Conversation): void {
    this.#do({ kind: 'retry' }, () => chat.retry());
  }

  close(chat: Conversation): void {
    this.#hasClosed = true;
    this.hasPaused = true;
    this.#do(
      { kind: 'close' },
      () => chat.close({ drainMs: this.#world.random.pick(DRAINS_MS) }),
      () => {
        this.#witness.parking.attended = false;
      },
    );
  }

  cancel(chat: Conversation): void {
    const { calls } = this.#witness;
    const callId = this.#someCall(chat);
    if (!callId) return;
    calls.asked(callId, 'cancel');
    this.#do(
      this.#ending('cancel', [callId]),
      () => chat.cancel(callId),
      () =>
        this.#witness.require(!calls.open().includes(callId), 'cancel', 'cancel resolved, and the call is still open.'),
    );
  }

  /** The call may be that of a child, and may have been decided already. */
  decide(chat: Conversation): void {
    const { random } = this.#world;
    const again = this.#world.mishap(0.2) ? random.pickIfAny(this.#decided) : undefined;
    const callId = again ?? undecided(chat)[0] ?? this.#someCall(chat);
    if (!callId) return;
    this.#decided.push(callId);
    const approved = random.chance(0.6);
    const all = random.chance(0.3);
    const { witnesses, profile } = this.#world;
    const edits = profile.people && approved && !all && random.chance(0.6);
    if (edits && this.#world.mishap(0.2)) return void this.#editWrongly(chat, callId);
    const input = edits ? JSON.stringify({ tag: `<${this.#world.unique('edit')}>`, risky: true }) : undefined;
    for (const { calls } of witnesses) calls.asked(callId, approved ? 'approve' : 'deny', all);
    const approvals = approved ? witnesses.map(({ calls }) => calls.people.approving(callId, input)) : [];
    const decided = (isNew: boolean) => {
      for (const stored of isNew ? approvals : []) stored();
      if (isNew && all) for (const { calls } of witnesses) calls.decidedForAll(callId);
    };
    this.#do({ kind: 'decide' }, () => chat.decide(callId, approved, undefined, { all, input }), decided);
  }

  /** Nothing is noted for the call, so the checks fail if this approves it. */
  #editWrongly(chat: Conversation, callId: ToolCallId): void {
    const deciding = () =>
      chat
        .decide(callId, true, undefined, { input: { tag: 7 } })
        .catch((error) => error.code !== 'invalid_argument' && Promise.reject(error));
    this.#do({ kind: 'decide' }, deciding, (done) =>
      this.#witness.require(!done, 'edit', 'an edit that does not fit was taken.'),
    );
  }

  /** Answers the question of a child here. */
  #answer(chat: Conversation, callId: ToolCallId): void {
    const given = { status: 'ok', text: `<${this.#world.unique('answer')}>` } as const;
    const calls = this.#world.witnesses.flatMap(({ calls }) => calls.find(callId) ?? []);
    for (const call of calls) call.resolutions.push(given);
    // Like a decision, it goes to another conversation.
    this.#do(
      { kind: 'decide' },
      () => chat.resolve(callId, { result: given.text }),
      (resolved) => {
        const isTaken = calls.some(({ result }) => result && sameOutcome(given, result));
        this.#witness.require(
          resolved === isTaken,
          'question',
          `resolve gave ${resolved} for the question of a child.`,
        );
      },
    );
  }

  resolve(chat: Conversation): void {
    const { random } = this.#world;
    const witness = this.#witness;
    const [question] = childrensQuestions(chat);
    if (question && random.chance(0.5)) return void this.#answer(chat, question);
    const call = witness.calls.find(random.pickIfAny(this.#deferredCalls()) ?? this.#someCall(chat) ?? '');
    if (!call || call.name === CHILD_AGENT || call.isTimer) return;
    const given = { status: random.pick(['ok', 'error'] as const), text: `<${this.#world.unique('resolution')}>` };
    const outcome = given.status === 'ok' ? { result: given.text } : { error: given.text };
    const mustWork = call.deferred || call.result !== undefined;
    call.resolutions.push(given);
    const resolving = () =>
      chat.resolve(call.id as ToolCallId, outcome).catch((error) => {
        if (mustWork || error.code !== 'invalid_state') throw error;
      });
    this.#do({ kind: 'resolve' }, resolving, (resolved) => {
      const truthful = call.result && resolved === sameOutcome(given, call.result);
      witness.require(resolved === undefined || truthful, 'deferred', `resolve gave ${resolved} for ${call.label}.`);
    });
  }

  /**
   * Does what the status asks of them, and returns false if that is nothing. Until `directly`, a child only has its
   * deferred calls resolved, so that its approvals, questions and stalls must go through its parent.
   */
  unblock(directly: boolean): boolean {
    const chat = this.#chat;
    const deferred = this.#deferredCalls().length > 0;
    if (this.#witness.deleted) return false;
    const onlyAsks = this.#deferredCalls().every((callId) => this.#witness.control.questions.includes(callId));
    if (this.isOfChild && !directly && onlyAsks) return false;
    if (!chat) this.open();
    else if (deferred || childrensQuestions(chat).length > 0) this.resolve(chat);
    else if (undecided(chat).length > 0) this.decide(chat);
    else if (chat.status().stall) this.retry(chat);
    else return false;
    return true;
  }

  #compose() {
    const { random, profile } = this.#world;
    // A key goes with one text and one list of files, so using it again is a repeat of the same message.
    const keyNumber = random.chance(0.4) ? random.below(6) : undefined;
    const key = keyNumber === undefined ? undefined : `key${keyNumber}`;
    const name = key ?? this.#world.unique('message');
    const padding = !key && random.chance(0.3) ? ' pad'.repeat(random.below(700)) : '';
    const text = `<${key ? this.#witness.keyStem : this.#witness.name}:${name}>${padding}`;
    const hasFiles = key ? profile.attachments > 0 : random.chance(profile.attachments);
    const files = fileNames(name, (hasFiles && FILE_LISTS[keyNumber ?? random.below(FILE_LISTS.length)]) || []);
    return { text, options: { key, attachments: files.map(fileNamed) }, sent: this.#witness.sending(text, files) };
  }

  #deferredCalls(): string[] {
    const { control, calls } = this.#witness;
    return control.calls.flatMap(({ callId, phase, child }) =>
      phase === 'deferred' && !child && !calls.find(callId)?.isTimer ? callId : [],
    );
  }

  #ending(kind: 'stop' | 'cancel', callIds: readonly string[]): Command {
    // A command that has to be posted can still be on its way when something else loads the conversation.
    const { nodes, isShortOfMemory } = this.#world.profile;
    return { kind, forestalls: this.#witness.parking.loaded || nodes > 1 || isShortOfMemory ? undefined : callIds };
  }

  #someCall(chat: Conversation): ToolCallId | undefined {
    const { random } = this.#world;
    const { calls } = this.#witness;
    const seen = chat.status().calls.flatMap(({ callId, conversationId }) => (conversationId ? [] : callId));
    const ended = calls.all().filter((callId) => !calls.open().includes(callId)) as ToolCallId[];
    return random.pickIfAny(random.chance(0.8) ? seen : ended);
  }

  async #do<T>(given: Command, give: () => Promise<T>, check?: (value: T) => void): Promise<void> {
    const witness = this.#witness;
    const command = { ...given, host: this.#host };
    const { kind } = command;
    const givenAt = { time: this.#world.now, step: this.#world.steps };
    const mustFail = witness.deleted && kind !== 'close';
    witness.pending.add(command);
    if (['send', 'ask', 'retry', 'stop'].includes(kind)) witness.turns.nudged();
    const [outcome] = await Promise.allSettled([give()]);
    witness.pending.delete(command);
    if (!this.#host.alive) return;
    witness.require(!mustFail || outcome.status === 'rejected', 'incarnation', `${kind} resolved after the delete.`);
    if (outcome.status === 'fulfilled') check?.(outcome.value);
    else
      witness.require(
        this.#expects(outcome.reason, kind, givenAt, mustFail),
        witness.deleted ? 'incarnation' : 'commands',
        `${kind} was refused: ${outcome.reason.stack}`,
      );
  }

  #expects(error: unknown, kind: CommandKind, givenAt: { time: number; step: number }, afterDelete: boolean): boolean {
    if (!(error instanceof MeanwhileError)) return false;
    const waits = kind === 'settled' || kind === 'ask';
    if (error.code === 'closed') return this.#host.closing || (waits && this.#hasClosed);
    const { deleted, root } = this.#witness;
    if (error.code === 'not_found') return deleted || this.#host.deletes(root.id, givenAt.step);
    if (afterDelete && error.code !== 'store_failed') return false;
    const { nodes, isShortOfMemory } = this.#world.profile;
    // A store that refuses every claim also leaves a posted command with no owner.
    const mayLackOwner = nodes > 1 || isShortOfMemory || this.#witness.hasSeenStoreFail;
    if (error.code === 'busy') return mayLackOwner && this.#world.now >= givenAt.time + REPLY_MS;
    // A decision can be for a call of a child.
    const involved = this.#world.witnesses.filter(({ id }) => kind === 'decide' || id === this.#witness.id);
    if (error.code === 'store_failed') return involved.some(({ hasSeenStoreFail }) => hasSeenStoreFail);
    return waits && this.#witness.turns.stalls.has(error.code);
  }

  async #watch(chat: Conversation): Promise<void> {
    this.#viewer = this.#witness.viewer();
    try {
      for await (const event of chat.events()) if (this.#host.alive) this.#viewer.check(event);
    } catch (error) {
      if (!(error instanceof MeanwhileError) || error.code !== 'not_found') throw error;
      this.#witness.require(this.#witness.deleted, 'incarnation', 'a viewer is told that it has been deleted.');
    }
    this.#viewerHasEnded = true;
  }
}

function childrensQuestions(chat: Conversation): ToolCallId[] {
  return chat
    .status()
    .calls.flatMap(({ callId, question, conversationId }) => (question && conversationId ? callId : []));
}

function undecided(chat: Conversation): ToolCallId[] {
  return chat.status().calls.flatMap(({ callId, approval }) => (approval ? [callId] : []));
}
