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
