import { type Call, durationOf, ENDING_LABELS } from '../../src/view/index.js';
import { duration } from '../ui/format.js';
import { Icon, type IconName } from '../ui/icon.js';

/** How the cards and the timeline show the state of a call. `tone` names a CSS class, `is-<tone>`. */
export interface Look {
  readonly tone: 'running' | 'deferred' | 'asking' | 'ok' | 'error' | 'ended';
  readonly icon: IconName;
  readonly label: string;
}

export function lookOf({ result, approval, deferred }: Call): Look {
  if (result) {
    const label = ENDING_LABELS[result.ending];
    if (result.ending === 'done') return { tone: 'ok', icon: 'check', label };
    if (result.ending === 'failed') return { tone: 'error', icon: 'cross', label };
    return { tone: 'ended', icon: result.ending === 'timed_out' ? 'clock' : 'stop', label };
  }
  if (approval) return { tone: 'asking', icon: 'pause', label: 'Needs approval' };
  if (deferred) return { tone: 'deferred', icon: 'clock', label: 'Waiting' };
  return { tone: 'running', icon: 'spinner', label: 'Running' };
}

/** How long a call has taken, or its state in words where a length would mislead or is not known. */
export function timeOrState(call: Call, now: number): string {
  const { tone, label } = lookOf(call);
  if (tone === 'ended' || tone === 'deferred') return label;
  const took = call.result ? durationOf(call) : now - (call.startedAt ?? now);
  return took === undefined ? label : duration(took);
}

/** How an ended call ended, and after how long if that is known. */
export function endingText(call: Call): string {
  const took = durationOf(call);
  return lookOf(call).label + (took === undefined ? '' : ` after ${duration(took)}`);
}

export function CallIcon({ call }: { call: Call }) {
  const { tone, icon, label } = lookOf(call);
  return (
    <span class={`call-icon is-${tone}`} role="img" aria-label={label}>
      <Icon name={icon} />
    </span>
  );
}
