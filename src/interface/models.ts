/** The model that a conversation uses, and the models that it could use. */
export interface Models {
  /** What the next turn uses. The conversation's setting comes first, then the agent's, and then Codex's. */
  readonly current: {
    readonly model: string;
    readonly effort?: string;
    /** The most tokens that the model's context may hold. Older history is summarised before that size is reached. */
    readonly contextLimit: number;
  };
  /** The models of the user's plan, in Codex's order. If the model is a local one, these are its server's models. */
  readonly available: readonly ModelChoice[];
  /**
   * The plan's rate limits as Codex last reported them to this process. The list is empty until then. Codex reports one
   * allowance with each response, so the other allowances can be out of date or missing.
   */
  readonly rateLimits: readonly RateLimit[];
}

/** A model that the user's plan, or a local server, offers. */
export interface ModelChoice {
  /** The model's name, as `update({ model })` takes it. */
  readonly model: string;
  /** Codex's description of the model. */
  readonly description?: string;
  /** The reasoning efforts that the model supports. */
  readonly efforts: readonly string[];
  /** The effort that the model uses if none is set. */
  readonly defaultEffort?: string;
}

/** How much of the plan's allowance for one period is used. */
export interface RateLimit {
  /** The used part of the allowance, in percent. */
  readonly usedPercent: number;
  /** The name of a separate allowance, such as that of one model. Absent for the allowance that all models share. */
  readonly limitId?: string;
  /** The length of the period, in minutes. */
  readonly windowMinutes?: number;
  /** When the period ends, in milliseconds since 1970. */
  readonly resetsAt?: number;
}

/** The settings that switch to a model. The effort in use stays if that model has it. */
export function switchTo({ model, efforts, defaultEffort }: ModelChoice, { effort }: Models['current']) {
  return effort === undefined || efforts.includes(effort) ? { model } : { model, effort: defaultEffort ?? null };
}
