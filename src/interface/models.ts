/** The model that a conversation uses, and those that it could. */
export interface Models {
  /** What the next turn uses: the conversation's setting, else the agent's, else Codex's. */
  readonly current: {
    readonly model: string;
    readonly effort?: string;
    /** The most tokens that the model's context may hold. Older history is summarised before it gets there. */
    readonly contextLimit: number;
  };
  /** The models of the user's plan, in Codex's order. */
  readonly available: readonly ModelChoice[];
  /**
   * As Codex last reported them to this process, and empty until then. It passes on one allowance for each response, so
   * the others can be out of date or missing.
   */
  readonly rateLimits: readonly RateLimit[];
}

export interface ModelChoice {
  readonly model: string;
  readonly description?: string;
  readonly efforts: readonly string[];
  readonly defaultEffort?: string;
}

/** How much of the plan's allowance for one period is used. */
export interface RateLimit {
  readonly usedPercent: number;
  /** Names a separate allowance, such as that of one model. Absent for the one that all models share. */
  readonly limitId?: string;
  readonly windowMinutes?: number;
  /** Milliseconds since 1970. */
  readonly resetsAt?: number;
}

/** The settings that switch to a model. The effort in use stays if that model has it. */
export function switchTo({ model, efforts, defaultEffort }: ModelChoice, { effort }: Models['current']) {
  return effort === undefined || efforts.includes(effort) ? { model } : { model, effort: defaultEffort ?? null };
}
