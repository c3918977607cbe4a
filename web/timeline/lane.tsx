import { useMemo } from 'preact/hooks';
import { revealHidden, type WholeCall } from '../../src/view/index.js';
import { summaryOf } from '../calls/call-card.js';
import { runStartOf, timeOrState, useLook } from '../calls/call-look.js';
import { serverNow } from '../ui/server-clock.js';

/** Where a span of time lies on the axis. */
export type Place = (from: number, to?: number) => { left: string; width?: string };

interface Props {
  readonly call: WholeCall;
  readonly place: Place;
  readonly onPick: (call: WholeCall) => void;
}

export function Lane({ call, place, onPick }: Props) {
  const { startedAt, approval, approved, result } = call;
  const name = revealHidden(call.name);
  const look = useLook(call);
  const summary = useMemo(() => summaryOf(call), [call, approval, result, call.script]);
  const now = serverNow();
  const end = result?.endedAt ?? result?.at ?? now;
  const neverRan = approval !== undefined || result?.ending === 'denied' || result?.neverStarted;
  const from = neverRan ? end : (runStartOf(call) ?? startedAt);
  const isChild = call.child !== undefined;
  return (
    <button
      type="button"
      class={`lane is-${look.tone}${isChild ? ' of-child' : ''}`}
      title={`${name} ${summary}`}
      onClick={() => onPick(call)}
    >
      <span class="lane-name">
        <span class="call-name">{name}</span> {isChild && 'sub-agent: '}
        {summary}
      </span>
      <span class="track">
        {(approval || approved || result?.decision) && (
          <i class="bar undecided" style={place(startedAt, from)} title="The wait for approval" />
        )}
        {/* If nobody knows when a call ended, its bar only marks the start. */}
        {!neverRan && <i class="bar" style={place(from, result?.ending === 'unknown' ? from : end)} />}
      </span>
      <span class="lane-time">{result?.neverStarted ? 'Never started' : timeOrState(call, look, now)}</span>
    </button>
  );
}
