import { z } from 'zod';
import type { Context } from '../../base/context.js';
import type { Stall } from '../../base/errors.js';
import type { ToolRegistry } from '../../tools/registry.js';
import type { Schema } from '../../tools/schema.js';
import type { ConversationRef, Tool, ToolContext, ToolSource } from '../../tools/tool.js';
import { callable, ToolName, tool } from '../../tools/tool.js';
import type { Budget } from '../../view/usage.js';
import { BudgetSchema, parseArgument } from '../arguments.js';
import { privileged, privilegesOf } from './privileged.js';

/** The agent that `open`'s own options describe. Conversations of format 1 belong to it. */
export const DEFAULT_AGENT = 'default';

// A registered symbol, since the command and a user's module may each have loaded a copy of this package.
const AGENT = Symbol.for('meanwhile.agent');

/** One run of a tool, as `wrapCall` sees it. */
export interface WrappedCall extends ToolContext {
  /** The name of the tool. */
  readonly name: string;
  /** The call's input, which has passed the tool's schema. */
  readonly input: unknown;
  /** The name of the agent that has the tool, which can be a sub-agent. */
  readonly agent: string;
}

/**
 * Returns the text to store and show in place of a text from a tool. The function must return a string at once, and can
 * be given its own output again. If it throws or returns anything else, the text is withheld. It sees:
 *
 * - each result, also one from `resolve` or `otherwise`. In JSON, it sees each string by itself, field names included;
 * - errors, progress, output and previews, each before it is cut to size. A command's last line is held back until it
 *   is finished, unless the command is interactive. Other output can end in the middle of a secret;
 * - both ends of a long command's output, each with 4,000 characters beyond its cut;
 * - the part of a file that a standard tool was asked for, or the lines of its diff;
 * - the names and the text of attached text files and of changes to files;
 * - a sub-agent's answer, and what a script prints, returns or throws.
 *
 * The function does not see pictures, messages, the model's own words and inputs, or what a tool gives to `save`. The
 * standard tools can edit a file in which it hides something, but they do not replace that file whole.
 */
export type Redact = (text: string, conversation: { readonly context: Context }) => string;

export type ToolList = readonly (Tool | ToolSource)[];

/** An agent: the model that a conversation uses, what that model is told, and what it can call. */
export interface AgentDefinition {
  /** The agent's name, of up to 128 characters with no spaces. Each conversation stores the name, so keep it stable. */
  readonly name: string;
  /** What the agent does. Another agent's model reads this text when this agent is its sub-agent. */
  readonly description?: string;
  /**
   * What the model is told, after the built-in instructions on boxes and tools. A function is called before each turn,
   * so a change reaches the model in its next turn and does not wake it. Changed text discards the prompt cache.
   *
   * A function that throws is tried twice more within about a second. If it still fails, or outlasts the limit
   * `checkMs`, the conversation stalls as `instructions_failed`. A `retry`, a message or a new context ends the stall.
   * Tenants and models can read a stall, so the stall gives only the error's code or class. The error's text and stack
   * go to the `logger`, or to stderr as a process warning if there is no logger.
   */
  readonly instructions?: string | ((conversation: ConversationRef) => string | Promise<string>);
  /**
   * The tools that the model can call, or a function that gives them for one conversation. The function is called
   * before each turn, and by a worker for each remote call. It is also called when a call or an `onCancel` needs its
   * tool, if the conversation has been loaded or its context has been set since the last time. New tool objects with
   * the same signatures keep the prompt cache. Open connections outside the function, because nothing closes what it
   * returns.
   *
   * The function may return a sub-agent that it has just defined, if no other agent of the runtime has that name. The
   * sub-agent's conversation finds its definition by calling the function again, with its own context.
   *
   * A failing function is treated like a failing `instructions` function, with the code `tools_failed`. The
   * conversation keeps its open calls, and you can still read, stop or delete it, and decide or resolve its calls. An
   * approved call runs after the retry. A sub-agent keeps its open calls too: its parent's model is told, and a `retry`
   * of either conversation ends the stall. Two actions reject with `tools_failed` meanwhile, change nothing and can be
   * repeated:
   *
   * - approving a call with an edited input, which must be checked against the tool's schema. Other commands may
   *   overtake such an approval while it waits for the function;
   * - resolving a call in or below a sub-agent that only the function names, if that sub-agent has a hook or a budget.
   *   The result must pass that sub-agent's `redact` before it is stored.
   */
  readonly tools?: ToolList | ((conversation: ConversationRef) => ToolList | Promise<ToolList>);
  /** The model's name. Defaults to the model in the user's Codex settings. */
  readonly model?: string;
  /** The reasoning effort, such as `low` or `high`. Defaults to the effort in the user's Codex settings. */
  readonly effort?: string;
  /**
   * Set this to false to take away the `script` tool, which every agent with tools has by default. A script is the body
   * of an async function, a whole function, a module with a default export, or a fenced block. It has the standard
   * built-ins except `Intl`, no files, network or imports, and these globals:
   *
   * - `tools.NAME(input)` calls any of the agent's tools except `script`. A call that does not succeed rejects with an
   *   error that has its `ending`, such as `denied`. The error has a `value` if the shell or an MCP server gave one,
   *   and `expired: true` if nobody decided in time.
   * - `text(...)` and `console.log(...)` add a line to the script's result, which viewers see at once.
   * - `image(result)` shows the model the pictures of a call's result, if the script succeeds.
   * - `notify(...)` wakes the model while the script goes on. After 100 notices, the text is only printed.
   * - `sleep(ms)`, `setTimeout` and `clearTimeout` are timers, which are stored like calls.
   * - `exit()` ends the script.
   *
   * When the code returns, its open calls are cancelled. When it throws or passes a limit, calls that have not started
   * are cancelled and running calls get 10 seconds. Deferred calls then stay open, and their results wake the model.
   *
   * One call's input may have `resultChars` characters and 200,000 values. A script may return 30,000 characters, and
   * the model reads both ends of longer printed text.
   */
  readonly scripts?: boolean;
  /**
   * With true, the model has Codex's own web search, and each search is stored as a Web Search box. With `gpt-5.5` the
   * provider searches, so the box has only the queries and a replay lacks the results. With other models Codex
   * searches, and the box has the result too. That needs OpenAI, or a provider that sets
   * `supports_standalone_web_search = true`.
   */
  readonly webSearch?: boolean;
  /**
   * The most tokens that each conversation of this agent may use, with its sub-agents. By default there is no limit. A
   * runtime that lacks an agent with a budget runs no conversation below that agent.
   */
  readonly budget?: Budget;
  /**
   * Runs around every run of a tool, after the input is checked and any approval is given. That includes built-in
   * tools, the calls of scripts, calls on workers and the calls of sub-agents. `next` runs the tool, and what
   * `wrapCall` returns or throws is the result.
   *
   * To change the input, pass it to `next`, with the changed fields written as the model would write them. `next`
   * rejects if the new input does not fit the schema or would need approval, so nothing runs on an approval that was
   * given for another input. The result's `CallEnd` has the input that ran.
   *
   * A parent's `wrapCall` runs outside its sub-agent's. A process that lacks an agent with `wrapCall` or `redact` runs
   * nothing below that agent.
   */
  wrapCall?(call: WrappedCall, next: (input?: unknown) => Promise<unknown>): unknown;
  /** Rewrites every text from a tool of this agent or its sub-agents, before the text is stored or shown. */
  readonly redact?: Redact;
}

/** The hooks that apply to a conversation: those of the runtime, of the agents above it and of its own agent. */
export interface Hooks {
  /** Outermost first. */
  readonly wrapCalls: readonly NonNullable<AgentDefinition['wrapCall']>[];
  readonly redacts: readonly Redact[];
  /** The agents above it that have a hook, from the top down. */
  readonly above: readonly string[];
}

/** A definition whose tools are checked and ready. */
export interface Agent extends Omit<AgentDefinition, 'tools'> {
  /** Until it is `lookedUp`, these lack the tools that depend on the conversation. */
  readonly tools: ToolRegistry;
  /** Present if its tools depend on the conversation. It gives nothing if the agent's function has returned no array. */
  readonly toolsFor?: (conversation: ConversationRef) => Promise<ToolList | undefined>;
  /** It stands for a conversation's agent until `lookUpAgent` has found that. */
  readonly needsLookUp?: true;
  readonly lookedUp?: {
    /** The context that its tools are for. */
    readonly context: Context;
    /** The runtime's agents, and those that functions have named on the way down to it. */
    readonly agents: { find(name: string): Agent | undefined };
    /** The runtime's agent whose function gives its tools, or names it. */
    readonly offeredBy?: string;
  };
  readonly hooks: Hooks;
  /** Set on the stand-in for a sub-agent that a deploy has removed. Its conversations only stall with this. */
  readonly missing?: Stall;
}

const Definition = z.strictObject({
  name: ToolName,
  description: z.string().optional(),
  instructions: z.union([z.string(), callable], 'expected a string or a function').optional(),
  tools: z.union([z.array(z.unknown()), callable], 'expected an array or a function').optional(),
  model: z.string().min(1).optional(),
  effort: z.string().min(1).optional(),
  scripts: z.boolean().optional(),
  webSearch: z.boolean().optional(),
  budget: BudgetSchema.optional(),
  wrapCall: callable.optional(),
  redact: callable.optional(),
});

export function checkAgent(definition: AgentDefinition): void {
  parseArgument(
    typeof definition?.name === 'string' ? `agent ${JSON.stringify(definition.name)}` : 'agent',
    Definition,
    definition,
  );
}

const Task = z.strictObject({
  task: z.string().min(1).describe('All that it needs to know. It sees nothing of this conversation.'),
  conversation: z.string().optional().describe('To continue an earlier conversation with it: the ID in that result.'),
});

/**
 * Defines an agent, and throws `invalid_argument` at once if a field is wrong. The tools are checked later, by `open`,
 * so that an agent can list itself as its own sub-agent.
 */
export function agent(definition: AgentDefinition): AgentDefinition {
  checkAgent(definition);
  return Object.assign({ [AGENT]: true }, definition);
}

/** Whether `agent` made it. */
export function isAgent(value: unknown): value is AgentDefinition {
  return AGENT in Object(value);
}

/**
 * Makes a tool that gives a task to a child conversation of that agent. The tool has the agent's name and the input `{
 * task, conversation }`. The result is the child's ID and its last words, and a script gets the words alone. The model
 * passes that ID as `conversation` to continue with the same child.
 *
 * With `output`, the child must answer in JSON that fits the schema, and a script gets the value. The child has two
 * chances to correct its answer, and then the result is an error.
 *
 * - If the child ends its turn with calls still open, such as a server, its words wake the parent as a Tool Message and
 *   the call stays open. Calls that only wait for a person do not count.
 * - If the child stalls, or is stopped, deleted or damaged, the result is an error that says so. A stall also cancels
 *   the child's open calls, unless one of its agent's functions has failed.
 * - If the call is cancelled or outlasts the tool's `timeoutMs`, or the parent is stopped, the child is stopped.
 * - If a deploy removes or renames the agent, the child stalls with `unknown_agent` once it has had work for five
 *   seconds that no process has taken.
 * - Opening the parent resumes its unfinished children, and deleting the parent deletes them.
 * - A call deeper than the limit `subagentDepth` gets an error result, and no child is made.
 */
export function subagent(
  definition: AgentDefinition,
  { output }: { readonly output?: Schema } = {},
): Tool<z.infer<typeof Task>> {
  checkAgent(definition);
  const made = tool({
    name: definition.name,
    description: `Give a task to another agent, and get its answer. ${definition.description ?? ''}`.trim(),
    input: Task,
    ...(output && { output }),
    rerun: true,
    run: (input, context) => privilegesOf(context).startChild(input),
  });
  return privileged(made, definition);
}
