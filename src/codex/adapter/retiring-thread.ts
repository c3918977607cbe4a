import { CodexError } from '../errors.js';
import type { Params } from '../process/rpc.js';
import type { Turn } from '../provider.js';
import type { Reply } from './held-calls.js';
import { NativeThread } from './native-thread.js';
import { NativeTurn } from './native-turn.js';

/** The error for work that reaches a retired process. It is transient, since a new process can do that work. */
export function replaced(): CodexError {
  return new CodexError('codex_exited', 'Codex was replaced, to read its home again.');
}

/** A thread that, once retired, closes as soon as it has no running turn. */
export class RetiringThread extends NativeThread {
  /** It may retire the thread. */
  beforeTurn = () => {};
  #starts = 0;
  #turn: Turn | undefined;
  #retired = false;

  retire(): void {
    this.#retired = true;
    this.#closeIfDue();
  }

  override async startTurn(...args: Parameters<NativeThread['startTurn']>): Promise<Turn> {
    this.beforeTurn();
    if (this.#retired) throw replaced();
    this.#starts += 1;
    try {
      this.#turn = await super.startTurn(...args);
      return this.#turn;
    } finally {
      this.#starts -= 1;
      this.#closeIfDue();
    }
  }

  override receive(method: string, params: Params, reply?: Reply): boolean {
    const taken = super.receive(method, params, reply);
    this.#closeIfDue();
    return taken;
  }

  #closeIfDue(): void {
    const running = this.#starts > 0 || (this.#turn instanceof NativeTurn && !this.#turn.over);
    if (this.#retired && !running) void this.close();
  }
}
