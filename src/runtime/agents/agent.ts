import { z } from 'zod';
import type { Context } from '../../base/context.js';
import type { ToolRegistry } from '../../tools/registry.js';
import type { Tool, ToolContext, ToolSource } from '../../tools/tool.js';
import { callable, ToolName } from '../../tools/tool.js';
import type { Budget } from '../../view/usage.js';
import { BudgetSchema, parseArgument } from '../arguments.js';

/** The agent that `open`'s own options describe. Conversations of format 1 belong to it. */
export const DEFAULT_AGENT = 'default';

// Registered symbols, since the command and a user's module may each have loaded a copy of this package.
/** On a sub-agent's tool: the agent that it starts. */
export const SUBAGENT = Symbol.for('meanwhile.subagent');
/** On a tool's context in a conversation's owner: a `StartChild`. */
export const START_CHILD = Symbol.for('meanwhile.startChild');

/** Defers the call to a new child conversation, or to the earlier one named by `conversation`. */
export type StartChild = (child: { agent: AgentDefinition; task: string; conversation?: string }) => Promise<void>;

/** One run of a tool, as `wrapCall` sees it. */
export interface WrappedCall extends ToolContext {
  readonly name: string;
  readonly input: unknown;
}

/** What a conversation's model is, what it is told, and what it can call. */
export interface AgentDefinition {
  /** Stored with each of its conversations. Up to 128 characters, with no spaces. */
  readonly name: string;
  /** What a model reads about it when it is a sub-agent. */
  readonly description?: string;
  /** They follow those on how boxes and tools work. A function is called before each turn; new text costs the prompt cache. */
  readonly instructions?:
    | string
    | ((conversation: { readonly context: Context; readonly conversationId: string }) => string);
  readonly tools?: readonly (Tool | ToolSource)[];
  /** Both default to the user's Codex settings. */
  readonly model?: string;
  readonly effort?: string;
  /** Gives the model Codex's own web search. */
  readonly webSearch?: boolean;
  readonly budget?: Budget;
  /** Runs around every run of a tool, on workers too. `next` runs the tool. What this returns or throws is the result. */
  wrapCall?(call: WrappedCall, next: (input?: unknown) => Promise<unknown>): unknown;
}

/** A definition whose tools are checked and ready. */
export interface Agent extends Omit<AgentDefinition, 'tools'> {
  readonly tools: ToolRegistry;
}

const Definition = z.strictObject({
  name: ToolName,
  description: z.string().optional(),
  instructions: z.union([z.string(), callable], 'expected a string or a function').optional(),
  tools: z.array(z.unknown()).optional(),
  model: z.string().min(1).optional(),
  effort: z.string().min(1).optional(),
  webSearch: z.boolean().optional(),
  budget: BudgetSchema.optional(),
  wrapCall: callable.optional(),
});

export function checkAgent(definition: AgentDefinition): void {
  parseArgument(
    typeof definition?.name === 'string' ? `agent ${JSON.stringify(definition.name)}` : 'agent',
    Definition,
    definition,
  );
}
