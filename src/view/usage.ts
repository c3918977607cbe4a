/**
 * Tokens. `cachedInputTokens` is a part of `inputTokens`. The provider reports nothing for a response that is stopped,
 * so that counts as an estimate of one token for three bytes.
 */
export interface Usage {
  readonly inputTokens: number;
  readonly cachedInputTokens: number;
  readonly outputTokens: number;
  /** A part of `outputTokens`. Left out if there are none. */
  readonly reasoningTokens?: number;
  /** A part of `inputTokens`. Left out if there are none. */
  readonly cacheWriteInputTokens?: number;
}

/** The tokens of many conversations. */
export interface UsageReport extends Usage {
  /** The same tokens, split by the model's name. */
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

/** The most input and output tokens that a conversation and its children may use. */
export interface Budget {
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
