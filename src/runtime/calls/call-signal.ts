import { MeanwhileError } from '../../base/errors.js';
import type { Ending } from '../../boxes/call-end.js';

const ABORTS = {
  cancelled: 'The call was cancelled.',
  stopped: 'The conversation was stopped.',
  timed_out: 'The call ran out of time.',
  closed: 'The host is closing.',
} as const;

/** The `reason` of a call's signal. It has the name that Node's own abort errors have, which tools may test for. */
export class CallAborted extends MeanwhileError {
  override readonly name = 'AbortError';

  constructor(why: Ending | 'closed' | undefined) {
    const code = why === 'stopped' || why === 'timed_out' || why === 'closed' ? why : 'cancelled';
    super(code, ABORTS[code]);
  }
}

/**
 * The signal that a tool gets in a cluster. When a frozen process thaws, its tools go on before any timer or query can tell
 * that another node has taken their calls. So this signal looks at the lease whenever it is read. A tool that does not
 * read it in that moment loses nothing if the call is still ours.
 */
export class LeasedSignal {
  readonly signal: AbortSignal;
  #lapsed = false;

  constructor(source: AbortSignal, leaseIsInDoubt: () => boolean) {
    const controller = new AbortController();
    const { signal } = controller;
    const follow = () => controller.abort(source.reason);
    if (source.aborted) follow();
    else source.addEventListener('abort', follow);
    const read = (name: keyof AbortSignal) => {
      if (!this.#lapsed && !source.aborted && leaseIsInDoubt()) {
        this.#lapsed = true;
        controller.abort(new CallAborted('closed'));
      }
      return Reflect.get(AbortSignal.prototype, name, signal);
    };
    this.signal = Object.defineProperties(signal, {
      aborted: { get: () => read('aborted') },
      reason: { get: () => read('reason') },
      throwIfAborted: { value: () => read('throwIfAborted').call(signal) },
    });
  }

  /** Whether the tool was aborted because of the lease. */
  get lapsed(): boolean {
    return this.#lapsed;
  }
}
