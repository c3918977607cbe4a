import { Fragment } from 'preact';
import { useContext, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ConversationStatus } from '../../src/index.js';
import { isBusy, isThinking, type WholeCall } from '../../src/view/index.js';
import { ContactContext } from '../calls/call-look.js';
import { countOpen } from '../scripts/open-calls.js';
import { duration, exactly } from '../ui/format.js';
import { Icon, IconButton } from '../ui/icon.js';
import { type PagedHistory, useEarlier } from '../ui/scroller/use-earlier.js';
import { useNow } from '../ui/use-now.js';
import { Lane, type Place } from './lane.js';
import { ScriptLanes } from './script-lanes.js';
import type { Stretch } from './stretches.js';

const STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
const MAX_TICKS = 6;

interface Props {
  readonly history: PagedHistory;
  readonly stretches: readonly Stretch[];
  /** When the model last started again after a failed turn. */
  readonly retriedAt: number;
  readonly status: ConversationStatus;
  /** With `tool`, the call stands for all of its script's calls to that tool. */
  readonly onPick: (call: WholeCall, tool?: string) => void;
}

/** The model and each call on one time axis. */
export function Timeline({ history, stretches, retriedAt, status, onPick }: Props) {
  const [open, setOpen] = useState(true);
  /** A box in the chosen stretch, which may not be loaded yet. */
  const [chosen, setChosen] = useState<number>();
  useEarlier(history, chosen);
  const last = stretches.length - 1;
  const index =
    chosen === undefined
      ? last
      : Math.max(
          0,
          stretches.findLastIndex(({ firstBoxId }) => firstBoxId <= chosen),
        );
  const stretch = stretches[index];
  const contact = useContext(ContactContext);
  const live = index === last && isBusy(status) && contact === 'live';
  const onlyWaits = status.state !== 'running' && countOpen(status.calls).running === 0;
  const now = useNow(live && open, onlyWaits ? 1000 : 100);
  const lanes = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    lanes.current?.scrollTo({ top: live ? lanes.current.scrollHeight : 0 });
  }, [stretch, stretch?.calls.length]);
  if (!stretch) return null;

  const end = live ? Math.max(now, stretch.to) : stretch.to;
  // An import with no times gives every box the same one.
  const timed = end > stretch.from;
  const length = Math.max(end - stretch.from, 100);
  const share = (at: number) => Math.min(1, Math.max(0, (at - stretch.from) / length)) * 100;
  const place: Place = (from, to) => ({
    left: `${share(from)}%`,
    ...(to !== undefined && { width: `${share(to) - share(from)}%` }),
  });
  const responses = [...stretch.responses];
  // No box enters history while the model writes, so it has been at work since the last one, or the retry.
  if (live && isThinking(status)) {
    responses.push({ from: Math.max(stretch.to, retriedAt), to: end });
  }
  const earlier = () => setChosen(stretch.firstBoxId - 1);
  const later = () => setChosen(index + 1 === last ? undefined : stretches[index + 1]?.firstBoxId);
  const isWhole = history.firstBoxId === 1;
  const modelMs = responses.reduce((sum, { from, to }) => sum + to - from, 0);

  return (
    <section class="timeline" aria-label="Timeline">
      <header>
        <button type="button" class="disclosure" aria-expanded={open} onClick={() => setOpen(!open)}>
          <Icon name="right" /> Timeline
        </button>
        <span class="legend" title={`From ${exactly(stretch.from)}`}>
          <i class="mark" /> message
        </span>
        {(last > 0 || !isWhole) && (
          <span class="pager">
            <IconButton icon="left" label="Earlier work" disabled={stretch.firstBoxId === 1} onClick={earlier} />
            {isWhole && `${index + 1} of ${last + 1}`}
            <IconButton icon="right" label="Later work" disabled={index === last} onClick={later} />
          </span>
        )}
      </header>
      {open && (
        <div class="lanes" ref={lanes}>
          <div class="lane model">
            <span class="lane-name">Model</span>
            <span class="track">
              {responses.map(({ from, to }, key) => (
                <i key={key} class="bar" style={place(from, to)} title={duration(to - from)} />
              ))}
              {stretch.messages.map((at, key) => (
                <i key={key} class="mark" style={place(at)} title={`A message, ${exactly(at)}`} />
              ))}
            </span>
            <span class="lane-time">{modelMs > 0 && duration(modelMs)}</span>
          </div>
          {stretch.calls.map((call) => (
            <Fragment key={call.callId}>
              <Lane {...{ call, place, onPick }} />
              {call.script && <ScriptLanes script={call.script} from={stretch.from} {...{ length, place, onPick }} />}
            </Fragment>
          ))}
          <div class="lane axis" aria-hidden="true">
            <span />
            <span class="track">
              {timed &&
                ticks(length).map((ms) => (
                  <span key={ms} class="tick" style={place(stretch.from + ms)}>
                    {ms === 0 ? '0' : duration(ms).replace(/\.0| 0[sm]$/, '')}
                  </span>
                ))}
            </span>
          </div>
        </div>
      )}
    </section>
  );
}

/** Round offsets along an axis of `length` milliseconds. */
function ticks(length: number): number[] {
  const least = length / MAX_TICKS / 1000;
  const step = (STEPS_S.find((seconds) => seconds >= least) ?? Math.ceil(least / 86_400) * 86_400) * 1000;
  return Array.from({ length: Math.floor(length / step) + 1 }, (_, index) => index * step);
}
