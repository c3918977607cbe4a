import { useRef, useState } from 'preact/hooks';
import type { Script } from '../../src/view/index.js';
import { CallCard } from '../calls/call-card.js';
import type { Actions } from '../conversation/actions.js';
import { numberOf } from '../ui/format.js';
import { Icon, IconButton } from '../ui/icon.js';
import type { Reveal } from '../ui/scroller/scroller.js';
import { type CallFilter, filterCalls, STATES } from './call-filter.js';
import { ScriptCounts } from './script-counts.js';

const PAGE_CALLS = 20;

/** What the reader has chosen to see. It is kept by script, since a row that scrolls far away leaves the document. */
interface Choice extends CallFilter {
  readonly isOpen: boolean;
  readonly page: number;
  /** The last request that has been acted on. */
  readonly reveal?: Reveal;
}

const FOLDED: Choice = { isOpen: false, state: 'All', search: '', page: 0 };
const choices = new WeakMap<Script, Choice>();

interface Props {
  readonly script: Script;
  readonly reveal?: Reveal;
  readonly undecided: string;
  readonly actions: Actions;
}

/** A script's calls, folded under their counts. Only one page of them is in the document. */
export function ScriptCalls({ script, reveal, undecided, actions }: Props) {
  const [, setRenders] = useState(0);
  const choice = choiceFor(script, reveal);
  choices.set(script, choice);
  const choose = (change: Partial<Choice>) => {
    choices.set(script, { ...choice, ...change });
    setRenders((renders) => renders + 1);
  };
  if (script.calls.length === 0) return null;
  return (
    <div class="script-calls">
      <button
        type="button"
        class="disclosure"
        aria-expanded={choice.isOpen}
        onClick={() => choose({ isOpen: !choice.isOpen })}
      >
        <Icon name="right" />
        <ScriptCounts script={script} />
      </button>
      {choice.isOpen && <CallList {...{ script, choice, undecided, actions }} onChoose={choose} />}
    </div>
  );
}

/** A request takes effect in the render that brings it, because the list then scrolls to the call's card. */
function choiceFor(script: Script, reveal: Reveal | undefined): Choice {
  const choice = choices.get(script) ?? FOLDED;
  if (!reveal || reveal === choice.reveal || reveal.callId === undefined) return choice;
  const filter = { ...FOLDED, search: reveal.tool ?? '' };
  const index = filterCalls(script.calls, filter).findIndex(({ callId }) => callId === reveal.callId);
  return { ...filter, reveal, isOpen: true, page: Math.floor(Math.max(0, index) / PAGE_CALLS) };
}

function CallList(props: Omit<Props, 'reveal'> & { choice: Choice; onChoose: (change: Partial<Choice>) => void }) {
  const { script, choice, actions, onChoose } = props;
  const found = filterCalls(script.calls, choice);
  const last = Math.max(0, Math.ceil(found.length / PAGE_CALLS) - 1);
  const page = Math.min(choice.page, last);
  const from = page * PAGE_CALLS;
  const shown = found.slice(from, from + PAGE_CALLS);
  const undecided = [props.undecided, ...shown.flatMap(({ callId, approval }) => (approval ? callId : []))].join();
  const range = useRef<HTMLElement>(null);
  const turnTo = (to: number) => {
    // The button is about to be disabled, and would take the keyboard's place with it.
    if (to === 0 || to === last) range.current?.focus({ preventScroll: true });
    onChoose({ page: to });
  };
  return (
    <div class="script-list">
      {script.calls.length > PAGE_CALLS || choice.search !== '' ? (
        <div class="script-filter">
          <select
            class="field"
            aria-label="Calls to show"
            value={choice.state}
            onChange={({ currentTarget }) => onChoose({ state: currentTarget.value as Choice['state'], page: 0 })}
          >
            {Object.keys(STATES).map((state) => (
              <option key={state}>{state}</option>
            ))}
          </select>
          <input
            type="search"
            class="field"
            aria-label="Find calls"
            placeholder="Find by tool or arguments"
            value={choice.search}
            onInput={({ currentTarget }) => onChoose({ search: currentTarget.value, page: 0 })}
          />
          {found.length > 0 && (
            <span class="pager">
              <IconButton icon="first" label="First calls" disabled={page === 0} onClick={() => turnTo(0)} />
              <IconButton icon="left" label="Earlier calls" disabled={page === 0} onClick={() => turnTo(page - 1)} />
              <span ref={range} tabIndex={-1}>
                {`${numberOf(from + 1)}–${numberOf(from + shown.length)} of ${numberOf(found.length)}`}
              </span>
              <IconButton icon="right" label="Later calls" disabled={page === last} onClick={() => turnTo(page + 1)} />
              <IconButton icon="last" label="Last calls" disabled={page === last} onClick={() => turnTo(last)} />
            </span>
          )}
        </div>
      ) : null}
      {script.calls.length < script.counts.calls && <p>Its earlier calls are still loading…</p>}
      {shown.map((call) => (
        <CallCard key={call.callId} {...{ call, undecided, actions }} quiet />
      ))}
      {found.length === 0 && <p>No call matches.</p>}
    </div>
  );
}
