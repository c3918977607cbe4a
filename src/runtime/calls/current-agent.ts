import type { Context } from '../../base/context.js';
import { MeanwhileError, messageOf, type Stall } from '../../base/errors.js';
import { lacksTools } from '../../domain/overview.js';
import type { Agent } from '../agents/agent.js';
import { type Lineage, lookUpAgent } from '../agents/lookup.js';
import { within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Journal } from '../journal/journal.js';

/** How long a command waits for the tools. A sender in another process waits longer than this for its reply. */
const COMMAND_WAIT_MS = 20_000;

interface Lookup {
  readonly controller: AbortController;
  readonly context: Context;
  /** Resolves once its outcome has been dealt with. */
  readonly over: Promise<void>;
}

export interface LookupHooks {
  /** What has waited for `ready` should ask again. */
  changed(): void;
  /** Resolves once the stall is stored, or was not needed. */
  failed(stall: Stall): Promise<unknown>;
}

/**
 * The agent of a loaded conversation. If its tools come from a function, calls, scripts and `onCancel` wait here until that
 * has answered for the present context. They wait outside the steps, so a function that hangs holds up no command.
 */
export class CurrentAgent {
  readonly #env: Environment;
  readonly #journal: Journal;
  readonly #hooks: LookupHooks;
  /** Absent if the agent is the same for every conversation. */
  readonly #lineage: Lineage | undefined;
  #agent: Agent;
  /** Of the last lookup that has ended. */
  #failure: Stall | undefined;
  #isClosed = false;
  #lookup: Lookup | undefined;

  constructor(env: Environment, journal: Journal, agent: Agent, lineage: Lineage, hooks: LookupHooks) {
    this.#env = env;
    this.#journal = journal;
    this.#agent = agent;
    this.#lineage = agent.needsLookUp && lineage;
    this.#hooks = hooks;
  }

  /** Its tools are the conversation's only while `ready` holds. */
  get value(): Agent {
    return this.#agent;
  }

  /** Whether `value` has the tools for the present context. */
  get isReady(): boolean {
    return !this.#agent.needsLookUp && !this.#failure && !this.isStale(this.#agent);
  }

  /** Like `isReady`, for work that is to be done now. It has the tools looked up, unless that has stalled the conversation. */
  ready(): boolean {
    if (this.isReady) return true;
    const { state, control } = this.#journal;
    if (this.#lookup?.context !== control.settings.context && !lacksTools({ stall: state.stalled() })) this.#begin();
    return false;
  }

  /** Whether the context has changed since this value's tools were looked up. */
  isStale({ lookedUp }: Agent): boolean {
    return lookedUp !== undefined && lookedUp.context !== this.#journal.control.settings.context;
  }

  /** Before a turn: calls the function again. If that fails, the turn is halted, which aborts `signal`. */
  async refresh(signal: AbortSignal): Promise<void> {
    if (!this.#lineage) return;
    this.#begin();
    while (!signal.aborted && (!this.ready() || this.#lookup)) {
      if (!this.#lookup) throw new Error('A turn is owed, but its tools are not looked up.');
      await this.#lookup.over;
    }
    signal.throwIfAborted();
  }

  /** Outside the steps, before a command that needs `forCommand`. Resolves once the function has answered, failed or been slow. */
  async beforeCommand(): Promise<void> {
    if (this.#lookup?.context !== this.#journal.control.settings.context) this.#begin();
    const over = async () => {
      while (!this.isReady && this.#lookup && !this.#isClosed) await this.#lookup.over;
    };
    await within(this.#env.clock, COMMAND_WAIT_MS, over());
  }

  /** For a command that cannot do without the tools. Throws `tools_failed`, and the command can be repeated. */
  forCommand(): Agent {
    if (this.isReady) return this.#agent;
    const failure = this.#lookup ? undefined : this.#failure?.message;
    throw new MeanwhileError(
      'tools_failed',
      failure ?? 'Its tools have not been loaded yet, so nothing changed. Try again.',
    );
  }

  close(): void {
    this.#isClosed = true;
    this.#lookup?.controller.abort();
  }

  /** A lookup that is under way is given up. */
  #begin(): void {
    const env = this.#env;
    if (!this.#lineage || this.#isClosed) return;
    this.#lookup?.controller.abort();
    const controller = new AbortController();
    const { signal } = controller;
    const { context } = this.#journal.control.settings;
    const found = (agent: Agent) => {
      if (signal.aborted) return;
      const wasAwaited = !this.isReady;
      this.#agent = agent;
      this.#failure = undefined;
      this.#lookup = undefined;
      if (wasAwaited) this.#hooks.changed();
    };
    const failed = async (error: unknown) => {
      if (signal.aborted) return;
      this.#failure = { code: 'tools_failed', message: messageOf(error) };
      // It rejects only once the actor is closing.
      await this.#hooks.failed(this.#failure).catch(() => undefined);
      if (this.#lookup?.controller !== controller) return;
      this.#lookup = undefined;
      // A retry may have shared the write of the stall.
      this.#hooks.changed();
    };
    const agent = lookUpAgent(env.agents, this.#lineage, { env, context, signal });
    this.#lookup = { controller, context, over: agent.then(found, failed) };
  }
}
