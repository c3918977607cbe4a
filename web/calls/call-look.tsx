import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { type Call, durationOf, endingLabel, isQueued } from '../../src/view/index.js';
import { awaitedBy } from '../scripts/open-calls.js';
import { duration } from '../ui/format.js';
import { Icon, type IconName } from '../ui/icon.js';
import { runStartOf } from './runs.js';

/** Whether the page can see a process at work on the conversation. Without one, it cannot say that a call runs. */
export type Contact = 'live' | 'lost' | 'paused';
export const ContactContext = createContext<Contact>('live');

/** How the cards and the timeline show the state of a call. `tone` names a CSS class, `is-<tone>`. */
export interface Look {
  readonly tone: 'running' | 'deferred' | 'asking' | 'ok' | 'error' | 'ended' | 'quiet';
  readonly icon: IconName;
  readonly label: string;
}

export const NEEDS_ANSWER = 'Needs an answer';

export function useLook(call: Call): Look {
  const { result, approval, question, deferred, script } = call;
  const contact = useContext(ContactContext);
  if (result) {
    const label = endingLabel(result);
    if (result.ending === 'done') return { tone: 'ok', icon: 'check', label };
    if (result.ending === 'failed') return { tone: 'error', icon: 'cross', label };
    if (result.ending === 'unknown') return { tone: 'ended', icon: 'question', label };
    return { tone: 'ended', icon: result.ending === 'timed_out' ? 'clock' : 'stop', label };
  }
  const awaited = script && awaitedBy(script.open);
  if (approval || awaited === 'approval') return { tone: 'asking', icon: 'pause', label: 'Needs approval' };
  if (question || awaited === 'answer') return { tone: 'asking', icon: 'question', label: NEEDS_ANSWER };
  if (deferred || awaited) return { tone: 'deferred', icon: 'clock', label: 'Waiting' };
  if (contact === 'lost') return { tone: 'quiet', icon: 'question', label: 'No connection' };
  if (contact === 'paused') return { tone: 'quiet', icon: 'question', label: 'Not running' };
  if (isQueued(call)) return { tone: 'deferred', icon: 'clock', label: 'Queued' };
  return { tone: 'running', icon: 'spinner', label: 'Running' };
}

/** How long a call's tool has run, or the call's state in words where a length would mislead or is not known. */
export function timeOrState(call: Call, { tone, label }: Look, now: number): string {
  if (tone === 'running') return duration(now - (runStartOf(call) ?? now));
  const took = tone === 'ok' || tone === 'error' ? durationOf(call) : undefined;
  return took === undefined ? label : duration(took);
}

/** How an ended call ended, and after how long if that is known. */
export function endingText(call: Call): string {
  const took = durationOf(call);
  return (call.result ? endingLabel(call.result) : '') + (took === undefined ? '' : ` after ${duration(took)}`);
}

export function CallIcon({ call }: { call: Call }) {
  const { tone, icon, label } = useLook(call);
  return (
    <span class={`call-icon is-${tone}`} role="img" aria-label={label}>
      <Icon name={icon} />
    </span>
  );
}
