// The tools and the provider errors that the fakes produce and the checks recognise.
import type { ErrorCode } from './seam.js';

export const TIMEOUT_MS = 2000;
/** The `approvalTimeoutMs` of `gated`, in a run with `people`. */
export const APPROVAL_TIMEOUT_MS = 8000;
/** The `drainMs` of a close. */
export const DRAINS_MS = [0, 700, 20_000] as const;
export const UNGATED_TOOLS = ['quick', 'slow', 'repeatable', 'timed'] as const;
export const GATED_TOOLS = ['gated', 'sometimesGated'] as const;
export const TOOL_NAMES = [...UNGATED_TOOLS, ...GATED_TOOLS, 'deferring'] as const;
/** The sub-agent, which is also its tool's name. */
export const CHILD_AGENT = 'assistant';

export type Codes = readonly [ErrorCode, ...ErrorCode[]];

export const TRANSIENT: Codes = [
  'provider_error',
  'provider_unreachable',
  'rate_limited',
  'codex_timeout',
  'codex_exited',
];
export const PERMANENT: Codes = ['usage_limit', 'not_signed_in', 'unknown_model', 'provider_refused', 'turn_failed'];
