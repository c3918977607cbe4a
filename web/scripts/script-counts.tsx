import { Fragment } from 'preact';
import type { Script } from '../../src/view/index.js';
import { countsByState } from '../../src/view/script-summary.js';
import { numberOf } from '../ui/format.js';

/** Such as `200 calls · 180 done · 2 failed · 18 need approval`. */
export function ScriptCounts({ script }: { script: Script }) {
  const { counts } = script;
  const { done, failed, stopped, open } = countsByState(counts, script);
  let asking = 0;
  for (const { approval } of script.open) if (approval) asking += 1;
  const parts = [
    ['is-ok', done, 'done'],
    ['is-error', failed, 'failed'],
    ['is-stopped', stopped, 'stopped'],
    ['is-running', open - asking, 'open'],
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
