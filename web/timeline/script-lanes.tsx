import { useState } from 'preact/hooks';
import { revealHidden, type Script, type WholeCall } from '../../src/view/index.js';
import { isWhole } from '../scripts/call-filter.js';
import { ScriptCounts } from '../scripts/script-counts.js';
import { numberOf } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { Lane, type Place } from './lane.js';
import { spansOf } from './tool-spans.js';

/** A script with more calls has a lane for each tool, and the tools past this many share the last lane. */
const MAX_LANES = 20;

interface Props {
  readonly script: Script;
  /** The start and the length of the axis. */
  readonly from: number;
  readonly length: number;
  readonly place: Place;
  readonly onPick: (call: WholeCall, tool?: string) => void;
}

/** The lanes of a script's calls, folded under their counts. */
export function ScriptLanes(props: Props) {
  const { script, place, onPick } = props;
  const [open, setOpen] = useState(false);
  if (script.calls.length === 0) return null;
  return (
    <div class="script-lanes">
      <button type="button" class="disclosure" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name="right" />
        <ScriptCounts script={script} />
      </button>
      {open &&
        (script.calls.length > MAX_LANES ? (
          <ToolLanes {...props} />
        ) : (
          script.calls.filter(isWhole).map((call) => <Lane key={call.callId} {...{ call, place, onPick }} />)
        ))}
    </div>
  );
}

function ToolLanes({ script, from, length, place, onPick }: Props) {
  const byTool = new Map<string, [WholeCall, ...WholeCall[]]>();
  for (const each of script.calls.filter(isWhole)) {
    const { name } = each;
    const tool = byTool.has(name) || byTool.size < MAX_LANES ? name : '';
    const calls = byTool.get(tool);
    if (calls) calls.push(each);
    else byTool.set(tool, [each]);
  }
  return (
    <>
      {[...byTool].map(([tool, calls]) => (
        <button key={tool} type="button" class="lane" onClick={() => onPick(calls[0], tool)}>
          <span class="lane-name">{tool ? <span class="call-name">{revealHidden(tool)}</span> : 'Other tools'}</span>
          <span class="track">
            {spansOf(calls, from, length).map((span, key) => (
              <i
                key={key}
                class={span.tone === 'asking' ? 'bar undecided' : `bar is-${span.tone}`}
                style={place(span.from, span.to)}
              />
            ))}
          </span>
          <span class="lane-time">×{numberOf(calls.length)}</span>
        </button>
      ))}
    </>
  );
}
