import type { ToolRegistry } from '../../tools/registry.js';

/** What a conversation's model is, what it is told, and what it can call. */
export interface Agent {
  readonly instructions?: string;
  readonly tools: ToolRegistry;
  readonly model?: string;
  readonly effort?: string;
}
