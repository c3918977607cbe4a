import type { StallCode } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import { CodexError, type FailureDetails } from '../errors.js';

const ADVICE = {
  not_signed_in: 'Codex is not signed in. Run `meanwhile login`, then retry.',
  usage_limit: 'The account has reached its usage limit. Wait for it to reset, or raise it, then retry.',
  rate_limited: 'The provider is limiting the rate of requests. Wait a little, then retry.',
  unknown_model:
    "The provider does not offer this model. Choose another with `model` or --model, or check the provider's address, then retry.",
  context_overflow:
    'The newest input does not fit in the context window. Send a shorter message, or use a larger model.',
  provider_unreachable: "The provider cannot be reached. Check the network and the provider's address, then retry.",
  provider_error: 'The provider is failing, or its responses keep breaking off. Wait a little, then retry.',
  provider_refused: 'The provider refused the request. Change what it objects to, or fork from before that point.',
  output_limit:
    'The model ran out of output tokens before it finished. Send a message that asks for less at a time, or lower `effort`.',
  turn_failed: 'The turn failed. Retry, and run `meanwhile doctor` if it fails again.',
} satisfies Partial<Record<StallCode, string>>;

const NO_SUMMARIES =
  'The provider gives this account no reasoning summaries. Set `model_reasoning_summary = "none"` in Codex\'s config.toml, then retry.';

type Failure = keyof typeof ADVICE;

const BY_VARIANT = new Map<string, Failure>([
  ['unauthorized', 'not_signed_in'],
  ['usageLimitExceeded', 'usage_limit'],
  ['sessionBudgetExceeded', 'usage_limit'],
  ['apiKeySpendLimitExceeded', 'usage_limit'],
  ['projectSpendLimitExceeded', 'usage_limit'],
  ['organizationSpendLimitExceeded', 'usage_limit'],
  ['rateLimitExceeded', 'rate_limited'],
  ['modelNotFound', 'unknown_model'],
  ['contextWindowExceeded', 'context_overflow'],
  ['httpConnectionFailed', 'provider_unreachable'],
  ['responseStreamConnectionFailed', 'provider_unreachable'],
  ['responseStreamDisconnected', 'provider_unreachable'],
  ['responseTooManyFailedAttempts', 'provider_error'],
  ['internalServerError', 'provider_error'],
  ['serverOverloaded', 'provider_error'],
  ['flexUnavailable', 'provider_error'],
  ['policyCapacityUnavailable', 'provider_error'],
  ['badRequest', 'provider_refused'],
  ['inferenceHookDenied', 'provider_refused'],
  ['cyberPolicy', 'provider_refused'],
  ['bioPolicy', 'provider_refused'],
  ['misalignmentPolicyViolation', 'provider_refused'],
]);

const VAGUE = new Set<Failure>(['provider_refused', 'provider_error', 'turn_failed']);
const OVERLOAD_VARIANTS = new Set(['serverOverloaded', 'flexUnavailable', 'policyCapacityUnavailable']);
const OVERLOAD_STATUSES = new Set<unknown>([503, 529]);

/** Where a web page starts: at a tag that only pages have, or at any tag that opens a response's body. */
const PAGE_START = /<(?:!doctype|html|head|body)\b|(?<=^|^unexpected status [^:]*: )\s*<[!?a-z]/i;

/** How llama-server, LM Studio, vLLM and others say that a prompt is too long. Codex knows only OpenAI's way. */
const OVERFLOW =
  /exceed_context_size|context_length_exceeded|(?:exceeds?|greater than|longer than) the \w* ?context|maximum context length|context (?:overflows|size has been exceeded)/i;

/** Whether Codex is reporting a response that the provider's content filter cut off. */
export function isFiltered(message: string): boolean {
  return message.endsWith('Incomplete response returned, reason: content_filter');
}

function byStatus(status: number): Failure | undefined {
  if (status === 401) return 'not_signed_in';
  if (status === 402) return 'usage_limit';
  if (status === 404) return 'unknown_model';
  if (status === 413) return 'context_overflow';
  if (status === 429) return 'rate_limited';
  if (status >= 500 || status === 408) return 'provider_error';
  return status >= 400 ? 'provider_refused' : undefined;
}

/**
 * Codex files a broken stream, which is worth another try, under the same variant `other` as an HTTP 400, an invalid
 * prompt and a response that was cut off, which are not. Only the message tells them apart. For an HTTP 400 it is the
 * provider's body.
 */
function byMessage(message: string): Failure {
  if (isFiltered(message) || /\binvalid prompt\b/i.test(message)) return 'provider_refused';
  if (message.endsWith('Incomplete response returned, reason: max_output_tokens')) return 'output_limit';
  if (message.startsWith('stream disconnected before completion')) return 'provider_error';
  // These two come from renewing a login. A token endpoint that refuses it for good has the variant `unauthorized`.
  if (/^Failed to refresh token: (?:5\d\d|408|429)\b/.test(message)) return 'provider_error';
  if (message.startsWith('error sending request')) return 'provider_unreachable';
  if (!/^\s*[{<]/.test(message)) return 'turn_failed';
  return message.includes('model is not supported') ? 'unknown_model' : 'provider_refused';
}

/**
 * The error for a failed turn. It goes by `codexErrorInfo` wherever that says anything, since wording changes. Unknown
 * variants are `turn_failed`.
 */
export function turnFailure(info: unknown, message = ''): CodexError {
  const [variant, detail] = isJsonObject(info) ? (Object.entries(info)[0] ?? []) : [info];
  const status = isJsonObject(detail) ? detail.httpStatusCode : undefined;
  const byInfo = (typeof status === 'number' ? byStatus(status) : undefined) ?? BY_VARIANT.get(String(variant));
  const usual = info === 'other' ? byMessage(message) : (byInfo ?? 'turn_failed');
  const code = VAGUE.has(usual) && OVERFLOW.test(message) ? 'context_overflow' : usual;
  return failure(code, message, {
    withoutReason: variant === 'internalServerError',
    overloaded: code === 'rate_limited' || OVERLOAD_VARIANTS.has(String(variant)) || OVERLOAD_STATUSES.has(status),
    retryAfterMs: waitIn(message),
    // Another process has renewed the same login, and a new Codex process reads what that one has stored.
    ...(code === 'not_signed_in' && message.includes('refresh token was already used') && { transient: true }),
  });
}

/** Codex passes on no `Retry-After` header, but OpenAI's own message names the wait. */
function waitIn(message: string): number | undefined {
  const [, amount, unit] = /try again in (\d+(?:\.\d+)?) ?(ms|s|seconds?)\b/i.exec(message) ?? [];
  return amount === undefined ? undefined : Math.ceil(Number(amount) * (unit === 'ms' ? 1 : 1000));
}

/**
 * Codex obeys a `Retry-After` between its own tries, and does not pass it on when it gives up. So its last wait, `waitedMs`,
 * stands for what the provider asks.
 */
export function withLastWait(error: CodexError, waitedMs: number): CodexError {
  if (!error.overloaded || error.retryAfterMs !== undefined) return error;
  return new CodexError(error.code, error.message, { overloaded: true, retryAfterMs: Math.ceil(waitedMs) });
}

/** A proxy answers with a whole web page, of which only the title is worth reading. */
function withoutPage(detail: string): string {
  const start = detail.search(PAGE_START);
  if (start < 0) return detail;
  const title = /<title[^<>]*>([^<]*)</i.exec(detail)?.[1]?.replace(/\s+/g, ' ').trim().slice(0, 200);
  return `${detail.slice(0, start)}a web page${title ? ` titled "${title}"` : ''}`;
}

export function failure(code: Failure, detail = '', details?: FailureDetails): CodexError {
  const advice = code === 'provider_refused' && detail.includes('reasoning.summary') ? NO_SUMMARIES : ADVICE[code];
  return new CodexError(code, detail ? `${advice} Codex said: ${withoutPage(detail).slice(0, 2000)}` : advice, details);
}

/** Codex drops the words of a refusal, so there are none to give. */
export function refusal(): CodexError {
  return new CodexError(
    'provider_refused',
    'The model declined to answer. Reword the request, or fork from before it.',
  );
}
