import { visibleWidth } from '@earendil-works/pi-tui';
import type { ConversationStatus } from '../../../client/index.js';
import { dim } from '../../output/style.js';

/** The line under the input: the keys that matter now, and the conversation's tokens. */
export function footer(status: ConversationStatus | undefined, width: number): string {
  if (!status) return '';
  const { state, calls, usage } = status;
  const hints = [state === 'running' && 'Esc stops the model', calls.length > 0 && '/jobs', '/help'];
  const left = `  ${hints.filter(Boolean).join(' · ')}`;
  const cached = usage.cachedInputTokens > 0 ? ` (${compact(usage.cachedInputTokens)} cached)` : '';
  const right = `tokens: ${compact(usage.inputTokens)} in${cached}, ${compact(usage.outputTokens)} out`;
  return dim(`${left}${' '.repeat(Math.max(2, width - visibleWidth(left + right) - 2))}${right}`);
}

/** `Intl.NumberFormat` does this too, but loading its data would delay the first screen. */
function compact(amount: number): string {
  const rounded = (unit: number) => Math.round((amount / unit) * 10) / 10;
  if (amount < 1000) return String(amount);
  return rounded(1e3) < 1000 ? `${rounded(1e3)}K` : `${rounded(1e6)}M`;
}
