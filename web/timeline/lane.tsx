import { useMemo } from 'preact/hooks';
import { revealHidden, type WholeCall } from '../../src/view/index.js';
import { summaryOf } from '../calls/call-lines.js';
import { timeOrState, useLook } from '../calls/call-look.js';
import { serverNow } from '../ui/server-clock.js';
import { spansOfCall } from './call-spans.js';

const TITLES = { undecided: 'The wait for approval', 'cut-off': 'A run that was cut off', run: undefined };

/** Where a span of time lies on the axis. */
export type Place = (from: number, to?: number) => { left: string; width?: string };

interface Props {
  readonly call: WholeCall;
  readonly place: Place;
  readonly onPick: (call: WholeCall) => void;
}

export function Lane({ call, place, onPick }: Props) {
  const { approval, result } = call;
  const name = revealHidden(call.name);
  const look = useLook(call);
  const summary = useMemo(() => summaryOf(call), [call, approval, result, call.script, call.child]);
  const now = serverNow();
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
        {spansOfCall(call, now).map(({ kind, from, to }, key) => (
          <i key={key} class={`bar ${kind}`} style={place(from, to)} title={TITLES[kind]} />
        ))}
      </span>
      <span class="lane-time">{result?.neverStarted ? 'Never started' : timeOrState(call, look, now)}</span>
    </button>
  );
}
