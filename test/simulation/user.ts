import type { Choice, Host } from './base/host.js';
import { type Conversation, MeanwhileError, type Runtime, type ToolCallId } from './base/seam.js';
import type { Stage } from './fakes/stage.js';
import type { CommandKind } from './witness/ledger.js';
import type { Viewer, Witness } from './witness/witness.js';

/** Somebody who uses one conversation through the public API until the host ends, and never waits for it. */
export class User {
  readonly #world: Stage;
  readonly #host: Host;
  readonly #runtime: Runtime;
  readonly #witness: Witness;
  #chat: Conversation | undefined;
  #viewer: Viewer | undefined;
  #hasClosed = false;

  constructor(world: Stage, host: Host, runtime: Runtime, witness: Witness) {
    this.#world = world;
    this.#host = host;
    this.#runtime = runtime;
    this.#witness = witness;
  }

  get seesEverything(): boolean {
    return this.#viewer?.isCurrent() ?? false;
  }

  /** What they might do next. */
  choices(): Choice[] {
    const chat = this.#chat;
    const label = (kind: CommandKind) => `user: ${kind} ${this.#witness.id}`;
    if (!chat)
      return [{ label: label('open'), weight: this.#witness.isPending('open') ? 0 : 1, run: () => this.open() }];
    const { commands } = this.#world.profile;
    const kinds = Object.keys(commands) as (keyof typeof commands)[];
    return kinds.map((kind) => ({ label: label(kind), weight: commands[kind], run: () => this[kind](chat) }));
  }

  open(): void {
    this.#do('open', this.#runtime.conversation(this.#witness.id), (chat) => {
      if (this.#chat || this.#world.closing) return;
      this.#chat = chat;
      void this.#watch(chat);
    });
  }

  send(chat: Conversation): void {
    const { random } = this.#world;
    const { id } = this.#witness;
    // A key goes with one text, so using it again is a repeat of the same message.
    const key = random.chance(0.4) ? `key${random.below(6)}` : undefined;
    const padding = !key && random.chance(0.3) ? ' pad'.repeat(random.below(700)) : '';
    const text = `<${id}:${key ?? this.#world.unique('message')}>${padding}`;
    this.#do('send', chat.send(text, { key }), this.#witness.sending(text));
  }

  stop(chat: Conversation): void {
    this.#do('stop', chat.stop(), this.#witness.finishing('stop'));
  }

  settled(chat: Conversation): void {
    this.#do('settled', chat.settled(), this.#witness.finishing('settled'));
  }

  retry(chat: Conversation): void {
    this.#do('retry', chat.retry());
  }

  close(chat: Conversation): void {
    this.#hasClosed = true;
    this.#do('close', chat.close());
  }

  cancel(chat: Conversation): void {
    const { calls } = this.#witness;
    const callId = this.#someCall(chat);
    if (!callId) return;
    calls.asked(callId, 'cancel');
    this.#do('cancel', chat.cancel(callId), () =>
      this.#witness.require(!calls.open().includes(callId), 'cancel', 'cancel resolved, and the call is still open.'),
    );
  }

  decide(chat: Conversation): void {
    const callId = undecided(chat)[0] ?? this.#someCall(chat);
    if (!callId) return;
    const approved = this.#world.random.chance(0.6);
    this.#witness.calls.asked(callId, approved ? 'approve' : 'deny');
    this.#do('decide', chat.decide(callId, approved));
  }

  /** Does what the status asks of them. Returns false if that is nothing. */
  unblock(): boolean {
    const chat = this.#chat;
    if (!chat) this.open();
    else if (undecided(chat).length > 0) this.decide(chat);
    else if (chat.status().stall) this.retry(chat);
    else return false;
    return true;
  }

  #someCall(chat: Conversation): ToolCallId | undefined {
    const { random } = this.#world;
    const { calls } = this.#witness;
    const seen = new Set(chat.status().calls.map(({ callId }) => callId));
    const ended = calls.all().filter((callId) => !calls.open().includes(callId)) as ToolCallId[];
    return random.pickIfAny(random.chance(0.8) ? [...seen] : ended);
  }

  async #do<T>(kind: CommandKind, promise: Promise<T>, check?: (value: T) => void): Promise<void> {
    const witness = this.#witness;
    const command = { kind };
    witness.pending.add(command);
    if (['send', 'retry', 'stop'].includes(kind)) witness.turns.nudged();
    const [outcome] = await Promise.allSettled([promise]);
    witness.pending.delete(command);
    if (!this.#host.alive) return;
    if (outcome.status === 'fulfilled') check?.(outcome.value);
    else
      witness.require(this.#expects(outcome.reason, kind), 'commands', `${kind} was refused: ${outcome.reason.stack}`);
  }

  #expects(error: unknown, kind: CommandKind): boolean {
    if (!(error instanceof MeanwhileError)) return false;
    if (error.code === 'closed') return this.#world.closing || (kind === 'settled' && this.#hasClosed);
    if (error.code === 'store_failed') return this.#witness.hasSeenStoreFail;
    return kind === 'settled' && this.#witness.turns.stalls.has(error.code);
  }

  async #watch(chat: Conversation): Promise<void> {
    this.#viewer = this.#witness.viewer();
    for await (const event of chat.events()) if (this.#host.alive) this.#viewer.check(event);
  }
}

function undecided(chat: Conversation): ToolCallId[] {
  return chat.status().calls.flatMap(({ callId, approval }) => (approval ? [callId] : []));
}
