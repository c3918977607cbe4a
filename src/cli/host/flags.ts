export interface StoreFlags {
  readonly data?: string;
  readonly store?: string;
  readonly capacity?: number;
}

export interface AgentFlags extends StoreFlags {
  readonly tools?: readonly string[];
  readonly workspace?: string;
  readonly mcp?: readonly string[];
  readonly model?: string;
  readonly effort?: string;
  readonly instructions?: string;
}
