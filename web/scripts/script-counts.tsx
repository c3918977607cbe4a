import { Fragment } from 'preact';
import type { Script } from '../../src/view/index.js';
import { numberOf } from '../ui/format.js';

/** Such as `200 calls · 180 done · 2 failed · 18 need approval`. */
export function ScriptCounts({ script }: { script: Script }) {
  const { counts, open } = script;
  let asking = 0;
  for (const { approval } of open) if (approval) asking += 1;
  // A call's result comes just before the status that counts it.
  const stopped = Math.min(script.stopped, counts.failed);
  const parts = [
    ['is-ok', counts.done, 'done'],
    ['is-error', counts.failed - stopped, 'failed'],
    ['is-stopped', stopped, 'stopped'],
    ['is-running', counts.calls - counts.done - counts.failed - asking, 'open'],
    ['is-asking', asking, asking === 1 ? 'needs approval' : 'need approval'],
  ] as const;
  return (
    <span class="script-counts">
      <span>{numberOf(counts.calls, 'call')}</span>
      {parts
        .filter(([, amount]) => amount > 0)
        .map(([look, amount, label]) => (
          <Fragment key={look}>
            {' · '}
            <span class={look}>{`${numberOf(amount)} ${label}`}</span>
          </Fragment>
        ))}
    </span>
  );
}
