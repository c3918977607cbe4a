import type { FakeCodex } from './fake-codex.js';
import { FakeTurn } from './fake-turn.js';
import { never } from './host.js';
import type { ErrorCode, Input, Thread, TurnOptions } from './seam.js';
import type { Witness } from './witness.js';
import { joinMessages } from './witness-input.js';

export class FakeThread implements Thread {
  readonly codex: FakeCodex;
  readonly name: string;
  /** It was started with no tools, to write a checkpoint. */
  readonly summarises: boolean;
  /** Why it is gone, once it is. */
  lost: ErrorCode | undefined;
  turn: FakeTurn | undefined;
  /** The last box that was submitted to it, and the last that a model request has held. */
  submitted = 0;
  requested = 0;
  chars = 0;
  /** The calls that it has been told await approval. */
  readonly announced = new Set<string>();
  #conversation = '';

  constructor(codex: FakeCodex, summarises: boolean) {
    this.codex = codex;
    this.summarises = summarises;
    this.name = codex.world.unique('thread');
  }

  /** A thread learns its conversation from the tags in its first input. */
  get witness(): Witness {
    return this.codex.world.witness(this.#conversation);
  }

  get alive(): boolean {
    return !this.lost;
  }

  async startTurn(input: Input, { history = [] }: TurnOptions = {}): Promise<FakeTurn> {
    const { codex } = this;
    if (!codex.host.alive) return never();
    const text = joinMessages(history, String(input));
    this.#conversation ||= /<(\w):/.exec(text)?.[1] ?? '';
    this.witness.turns.started(this, text, history);
    this.chars += text.length;
    await codex.host.wait(`codex: start a turn on ${this.name}`);
    const code = this.lost ?? codex.fault(0.1);
    if (code) throw codex.error(code, this.witness);
    this.turn = new FakeTurn(this);
    return this.turn;
  }

  async close(): Promise<void> {
    this.lost ??= 'closed';
    this.turn?.interrupt();
    this.codex.threads.delete(this);
  }
}
