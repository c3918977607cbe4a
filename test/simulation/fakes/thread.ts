import { never } from '../base/host.js';
import type { ErrorCode, Input, NewBox, Thread, TurnOptions } from '../base/seam.js';
import { joinMessages, textOf } from '../witness/input.js';
import type { Witness } from '../witness/witness.js';
import type { Stage } from './stage.js';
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
  #conversation = '';

  constructor(codex: CodexParts, summarises: boolean) {
    this.codex = codex;
    this.summarises = summarises;
    this.name = codex.world.unique('thread');
  }

  /** A thread learns its conversation from the tags in its first input. */
  get witness(): Witness {
    return this.codex.world.witness(this.#conversation).seenFrom(this.codex.host);
  }

  get alive(): boolean {
    return !this.lost;
  }

  async startTurn(input: Input, { history = [] }: TurnOptions = {}): Promise<FakeTurn> {
    const { codex } = this;
    if (!codex.host.alive) return never();
    const text = joinMessages(history, textOf(input));
    this.#conversation ||= conversationOf(codex.world, /<(\w+):/.exec(text)?.[1]);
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

/** A tag holds the name of its conversation, or opens the task of a child. */
function conversationOf({ witnesses }: Stage, tag = ''): string {
  const isTask = ({ type, contents }: NewBox) => type === 'User Message' && contents.startsWith(`<${tag}:`);
  return [...witnesses.values()].find(({ name, history }) => name === tag || history.some(isTask))?.id ?? '';
}
