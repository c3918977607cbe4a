// The tools and the provider errors that the fakes produce and the checks recognise.
import type { ErrorCode } from './seam.js';

export const TIMEOUT_MS = 2000;
export const UNGATED_TOOLS = ['quick', 'slow', 'repeatable', 'timed'] as const;
export const TOOL_NAMES = [...UNGATED_TOOLS, 'gated', 'sometimesGated'] as const;

export type Codes = readonly [ErrorCode, ...ErrorCode[]];

export const TRANSIENT: Codes = [
  'provider_error',
  'provider_unreachable',
  'rate_limited',
  'codex_timeout',
  'codex_exited',
];
export const PERMANENT: Codes = ['usage_limit', 'not_signed_in', 'unknown_model', 'provider_refused', 'turn_failed'];
