import type { StallCode } from '../boxes/errors.js';
import { isJsonObject } from '../boxes/json-text.js';
import { CodexError } from './errors.js';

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
  turn_failed: 'The turn failed. Retry, and run `meanwhile doctor` if it fails again.',
} satisfies Partial<Record<StallCode, string>>;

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
 * Codex files a broken stream, which is worth another try, and an HTTP 400, which is not, under the one variant `other`.
 * Only the message tells them apart: it has a fixed opening for the first, and is the provider's body for the second.
 */
function byMessage(message: string): Failure {
  if (message.startsWith('stream disconnected before completion')) return 'provider_error';
  if (!message.startsWith('{')) return 'turn_failed';
  return message.includes('model is not supported') ? 'unknown_model' : 'provider_refused';
}

/** Goes by `codexErrorInfo` wherever that says anything, since wording changes. Unknown variants are `turn_failed`. */
export function classify(info: unknown, message = ''): Failure {
  if (info === 'other') return byMessage(message);
  const [variant, detail] = isJsonObject(info) ? (Object.entries(info)[0] ?? []) : [info];
  const status = isJsonObject(detail) ? detail.httpStatusCode : undefined;
  return (
    (typeof status === 'number' ? byStatus(status) : undefined) ?? BY_VARIANT.get(String(variant)) ?? 'turn_failed'
  );
}

export function failure(code: Failure, detail = ''): CodexError {
  return new CodexError(code, detail ? `${ADVICE[code]} Codex said: ${detail.slice(0, 2000)}` : ADVICE[code]);
}
