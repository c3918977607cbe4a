import { never } from '../base/host.js';
import type { ErrorCode, Input, Thread, TurnOptions } from '../base/seam.js';
import { joinMessages, textOf } from '../witness/input.js';
import type { Witness } from '../witness/witness.js';
import { type CodexParts, FakeTurn, type TurnThread } from './turn.js';

export class FakeThread implements Thread, TurnThread {
  readonly codex: CodexParts;
  readonly name: string;
  readonly summarises: boolean;
  /** Why it is gone, once it is. */
  lost: ErrorCode | undefined;
  turn: FakeTurn | undefined;
  submitted = 0;
  requested = 0;
  chars = 0;
  readonly announced = new Set<string>();
  readonly #conversation: string;
  #incarnation: Witness | undefined;

  /** The store gives each conversation a model that is named after its ID, which tells a thread whose it is. */
  constructor(codex: CodexParts, model: string, summarises: boolean) {
    this.#conversation = model;
    this.codex = codex;
    this.summarises = summarises;
    this.name = codex.world.unique('thread');
  }

  /** A thread belongs to the incarnation of its first turn. */
  get witness(): Witness {
    const { world, host } = this.codex;
    this.#incarnation ??= world.claimedBy(host, this.#conversation);
    return this.#incarnation.seenFrom(host);
  }

  get alive(): boolean {
    return !this.lost;
  }

  async startTurn(input: Input, { history = [] }: TurnOptions = {}): Promise<FakeTurn> {
    const { codex } = this;
    if (!codex.host.alive) return never();
    const text = joinMessages(history, textOf(input));
    const claimed = codex.world.claimedBy(codex.host, this.#conversation);
    this.#incarnation ??= claimed;
    claimed.require(this.#incarnation === claimed, 'incarnation', `it uses ${this.name}, which read a deleted one.`);
    this.witness.turns.started(this, text, history);
    this.chars += text.length;
    await codex.host.wait(`codex: start a turn on ${this.name}`);
    const code = this.lost ?? codex.faults.fault(0.1);
    if (code) throw codex.faults.error(code, this.witness);
    this.turn = new FakeTurn(this);
    return this.turn;
  }

  async close(): Promise<void> {
    this.lost ??= 'closed';
    this.turn?.interrupt();
    this.codex.threads.delete(this);
  }
}
