/**
 * Counts of tokens. The provider reports nothing for a response that is cut off, so such a response counts as an
 * estimate of one token for every three bytes.
 */
export interface Usage {
  /** All the tokens that the model read, cached or not. */
  readonly inputTokens: number;
  /** The part of `inputTokens` that came from the prompt cache. */
  readonly cachedInputTokens: number;
  /** All the tokens that the model wrote, its reasoning included. */
  readonly outputTokens: number;
  /** The part of `outputTokens` that was reasoning. Absent if there was none. */
  readonly reasoningTokens?: number;
  /** The part of `inputTokens` that was written to the prompt cache. Absent if there was none. */
  readonly cacheWriteInputTokens?: number;
}

/**
 * A sum from the usage ledger. The write that adds a response's tokens to its conversation also stores the ledger's
 * entry, so the two always agree. Entries are never removed.
 *
 * - A sub-agent counts under its own model, and under the context that it got with its task.
 * - A checkpoint's summary counts like any other response.
 * - A failed turn counts with each response that it finished. Codex reports no tokens for the response that failed.
 * - A response that a stop, a close or a delete cuts off counts as an estimate, because the provider bills it.
 * - A response that was not yet stored at a crash is missing.
 * - After a change of context, earlier tokens stay with the earlier context.
 * - A fork or an import adds nothing. Only what the copy uses from then on counts.
 * - An upgrade from storage format 1 or 2 adds nothing, because those formats did not record when tokens were used.
 *   Each conversation keeps its own total.
 * - A restore takes the ledger back to the time of the backup.
 */
export interface UsageReport extends Usage {
  /** The same tokens, split by the name of the model. */
  readonly byModel: Readonly<Record<string, Usage>>;
}

export const NO_USAGE: Usage = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 };

/** `a` plus `b`, or with a `sign` of -1, `a` less `b`. */
export function sumUsage(a: Usage, b: Usage, sign: 1 | -1 = 1): Usage {
  const sum = (key: keyof Usage) => (a[key] ?? 0) + sign * (b[key] ?? 0);
  const reasoningTokens = sum('reasoningTokens');
  const cacheWriteInputTokens = sum('cacheWriteInputTokens');
  return {
    inputTokens: sum('inputTokens'),
    cachedInputTokens: sum('cachedInputTokens'),
    outputTokens: sum('outputTokens'),
    ...(reasoningTokens > 0 && { reasoningTokens }),
    ...(cacheWriteInputTokens > 0 && { cacheWriteInputTokens }),
  };
}

/**
 * A limit on what a conversation and all its sub-agents may use, deleted sub-agents included. Once the budget is spent,
 * they stall as `budget_exceeded` until `update({ budget })` raises it.
 *
 * A request that is under way counts as its input and 4,000 tokens of output. While those estimates would use up the
 * budget, further requests wait, so sub-agents near the limit take turns. A request is never cut off, so the last
 * requests can end past the budget.
 */
export interface Budget {
  /** The most input and output tokens, added together. */
  readonly tokens: number;
}

/** The fields of a usage as a table shows them. Each part follows its whole. */
export const USAGE_COLUMNS = [
  ['inputTokens', 'Input'],
  ['cachedInputTokens', 'Cached'],
  ['cacheWriteInputTokens', 'Cache writes'],
  ['outputTokens', 'Output'],
  ['reasoningTokens', 'Reasoning'],
] as const satisfies readonly (readonly [keyof Usage, string])[];

/** The first day of a month such as `2031-05`, and that of the next. Gives nothing for any other text. */
export function daysOfMonth(month: string): { from: string; to: string } | undefined {
  if (!/^\d{4}-(?:0[1-9]|1[0-2])$/.test(month)) return undefined;
  const [year, number] = [Number(month.slice(0, 4)), Number(month.slice(5))];
  const [nextYear, next] = number === 12 ? [year + 1, 1] : [year, number + 1];
  return { from: `${month}-01`, to: `${`${nextYear}`.padStart(4, '0')}-${`${next}`.padStart(2, '0')}-01` };
}
