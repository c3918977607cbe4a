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
  readonly name: string;
  readonly input: unknown;
  /** The name of the agent whose tool it is, which can be a sub-agent. */
  readonly agent: string;
}

/**
 * Returns the text to store and show in place of one from a tool. It can be given its own output again. If it throws or
 * returns no string, the text is withheld.
 */
export type Redact = (text: string, conversation: { readonly context: Context }) => string;

export type ToolList = readonly (Tool | ToolSource)[];

/** What a conversation's model is, what it is told, and what it can call. */
export interface AgentDefinition {
  /** Stored with each of its conversations. Up to 128 characters, with no spaces. */
  readonly name: string;
  /** What a model reads about it when it is a sub-agent. */
  readonly description?: string;
  /** They follow those on how boxes and tools work. A function is called before each turn; new text costs the prompt cache. */
  readonly instructions?: string | ((conversation: ConversationRef) => string | Promise<string>);
  /**
   * A function is called before each turn. It is also called before a call is checked or cancelled, if the conversation has
   * been loaded or its context has been set since. If it fails, the conversation stalls and keeps its open calls.
   */
  readonly tools?: ToolList | ((conversation: ConversationRef) => ToolList | Promise<ToolList>);
  /** Both default to the user's Codex settings. */
  readonly model?: string;
  readonly effort?: string;
  /** Set it to false to take away the `script` tool, which every agent that has tools is given. */
  readonly scripts?: boolean;
  /** Gives the model Codex's own web search. */
  readonly webSearch?: boolean;
  readonly budget?: Budget;
  /**
   * Runs around every run of a tool, in its sub-agents and on workers too. What it returns or throws is the result. `next`
   * runs the tool. Given another input, `next` rejects if that fails the tool's schema or would need approval.
   */
  wrapCall?(call: WrappedCall, next: (input?: unknown) => Promise<unknown>): unknown;
  /** Sees every text from a tool, its sub-agents' too, before that is stored or shown. */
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

/** Defines an agent. Throws at once if a field is wrong. Its tools are checked by `open`, so that it can list itself among them. */
export function agent(definition: AgentDefinition): AgentDefinition {
  checkAgent(definition);
  return Object.assign({ [AGENT]: true }, definition);
}

/** Whether `agent` made it. */
export function isAgent(value: unknown): value is AgentDefinition {
  return AGENT in Object(value);
}

/**
 * A tool that gives a task to a child conversation of that agent. Its result is the child's last words, with the child's
 * ID; a script gets the words alone. With `output`, the child must answer in JSON that fits that schema, and a script gets
 * the value. A child that has not corrected its answer after two requests gives an error result.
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
