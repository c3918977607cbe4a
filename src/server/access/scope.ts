import { z } from '@hono/zod-openapi';
import { type Context, unmatchedField } from '../../base/context.js';
import { MeanwhileError } from '../../base/errors.js';
import { RIGHTS, type Right } from '../../interface/about.js';
import { checkContext, Name } from '../../runtime/arguments.js';
import { listIssues } from '../../tools/tool.js';
import { Problem } from '../errors.js';

/** What each right allows, in the words of a refusal. */
const ALLOWS: Readonly<Record<Right, string>> = {
  decide: 'approve or deny a call',
  resolve: 'give a call its result',
  system: 'send a System Message',
  undo: 'undo changes to files',
  import: 'import a conversation',
  schedule: 'manage schedules',
  instructions: "read an agent's instructions and tool signatures",
  settings: 'set the model, the effort, the budget or the context',
};

export type { Right };

/**
 * What the sender of a request may see and do. Every scope may create, send, withdraw, read, answer questions, stop,
 * cancel, retry, compact, rename, set the time zone, fork and delete. The scope `{ context: {} }` is the operator, who
 * sees everything, has every right and may open any agent.
 *
 * A scope can also read, stop and delete the conversations of its sub-agents. When a conversation moves out of the
 * scope, its events end at once, and its sub-agents' conversations are hidden too.
 */
export interface Scope {
  /**
   * The sender sees only the conversations whose context has these fields, and any other conversation is a 404. A
   * conversation that the sender creates gets the fields, and the sender cannot change them. No field may be null or
   * undefined.
   */
  readonly context: Context;
  /** The name that is stored as `by` with each of the sender's decisions, whatever the request says. */
  readonly user?: string;
  /**
   * The agents that the sender may talk to. Defaults to all that `open` was given. A new conversation that names no
   * agent gets the allowed agent that comes first in `open`. Only the operator can create, fork, import or send to a
   * conversation whose agent is only a sub-agent.
   */
  readonly agents?: readonly string[];
  /** The sender's further rights. Defaults to none, or to all for the operator, whose `context` is empty. */
  readonly can?: readonly Right[];
}

/** It is strict, because a misspelt `agents` or `can` would give more than was meant. */
const ScopeSchema = z.strictObject({
  // A null or undefined field is most often a look-up that failed. Everybody for whom it fails would share one scope.
  context: z.custom<Context>(
    (context) => context && Object.values(context).every((value) => (value ?? null) !== null),
    'expected a JSON object with no null or undefined field',
  ),
  user: Name.optional(),
  agents: z.array(z.string()).optional(),
  can: z.array(z.enum(RIGHTS)).optional(),
});

/** The rules of one scope. A check that fails throws `forbidden`. */
export class Permissions {
  static readonly OPERATOR = new Permissions({ context: {} }, []);

  readonly context: Context;
  /** Absent if it may open any agent, even a sub-agent. */
  readonly agents: readonly string[] | undefined;
  readonly #user: string | undefined;
  readonly #isOperator: boolean;
  readonly #can: readonly Right[] | undefined;

  /** `offered` are the runtime's agents, without those that are only sub-agents. */
  private constructor({ context, user, agents, can }: Scope, offered: readonly string[]) {
    const isWhole = Object.keys(context).length === 0;
    this.#isOperator = isWhole && can === undefined;
    this.context = context;
    this.agents = this.#isOperator && !agents ? undefined : offered.filter((name) => agents?.includes(name) ?? true);
    this.#user = user;
    this.#can = can;
  }

  /** Throws `internal` unless what `authorize` returned is a scope. */
  static of(verdict: unknown, offered: readonly string[]): Permissions {
    const { data, error } = ScopeSchema.safeParse(verdict);
    const unusable = (problem: string) =>
      new Problem('internal', `The server's authorize must return nothing, or a scope: ${problem}.`);
    if (error) throw unusable(listIssues(error));
    try {
      return new Permissions({ ...data, context: checkContext(data.context, Number.MAX_SAFE_INTEGER) }, offered);
    } catch {
      throw unusable('its context is not a JSON object');
    }
  }

  holds(context: Context): boolean {
    return unmatchedField(this.context, context) === undefined;
  }

  has(right: Right): boolean {
    return this.#isOperator || (this.#can?.includes(right) ?? false);
  }

  check(right: Right): void {
    if (this.has(right)) return;
    throw new Problem('forbidden', `You may not ${ALLOWS[right]}. The server's authorize must list "${right}" in can.`);
  }

  /** The agent of a conversation that it starts or talks to. Without a `name`, that is the first that it may open. */
  checkAgent(name: string | undefined): string | undefined {
    if (!this.agents) return name;
    const agent = name ?? this.agents[0];
    if (agent !== undefined && this.agents.includes(agent)) return agent;
    const refused = name === undefined ? 'any agent' : `the agent ${JSON.stringify(name)}`;
    throw new Problem('forbidden', `You may not talk to ${refused}. Your agents: ${this.agents.join(', ') || 'none'}.`);
  }

  checkMessage(agent: string, role: 'user' | 'system' | undefined): void {
    this.checkAgent(agent);
    if (role === 'system') this.check('system');
  }

  /** Who made a decision. Only the operator is taken at its word. */
  decider(claimed: string | undefined): string | undefined {
    return this.#user ?? (this.#isOperator ? claimed : undefined);
  }

  /** The first field of the scope to which `context` gives another value. */
  conflictWith(context: Context): string | undefined {
    return unmatchedField(this.context, { ...this.context, ...context });
  }

  /** `context` with the scope's fields. Throws `invalid_argument` if it gives one of them another value. */
  within(context: Context = {}): Context {
    const name = this.conflictWith(context);
    if (name === undefined) return { ...context, ...this.context };
    const problem = `Invalid context: the server sets its field ${JSON.stringify(name)}, which cannot be changed.`;
    throw new MeanwhileError('invalid_argument', problem);
  }

  /** The context of a new conversation. Tools trust it, so a field beyond the scope's counts as a setting. */
  checkNewContext(given: Context | undefined): Context {
    const context = this.within(given);
    if (unmatchedField(context, this.context) !== undefined) this.check('settings');
    return context;
  }
}
