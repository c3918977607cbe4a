import type { Context } from '../../base/context.js';

export interface StoreFlags {
  readonly data?: string;
  readonly store?: string;
  readonly capacity?: number;
}

export interface AgentFlags extends StoreFlags {
  readonly tools?: readonly string[];
  readonly agent?: string;
  readonly workspace?: string;
  readonly mcp?: readonly string[];
  readonly model?: string;
  readonly effort?: string;
  readonly instructions?: string;
  readonly allow?: readonly string[];
  readonly readable?: readonly string[];
  readonly approveChanges?: boolean;
  readonly search?: boolean;
  /** `false` comes from `--no-scripts`. */
  readonly scripts?: false;
}

/** What a conversation is given when it is made. */
export interface OriginFlags {
  readonly agent?: string;
  readonly context?: Context;
  readonly title?: string;
  readonly timeZone?: string;
}

export interface ConversationFlags extends AgentFlags, OriginFlags {
  readonly conversation?: string;
  readonly attach?: readonly string[];
  readonly budget?: number;
}
