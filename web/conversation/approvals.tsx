import { Fragment } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ConversationStatus } from '../../src/index.js';
import { type Call, revealHidden } from '../../src/view/index.js';
import { CallCard } from '../calls/call-card.js';
import { numberOf } from '../ui/format.js';
import type { Actions } from './actions.js';

/** A script can ask thousands of times at once, so each of its tools has this many cards at first. */
const FIRST_CARDS = 3;
const MORE_CARDS = 20;

type Request = Pick<Call, 'callId' | 'name' | 'parent' | 'approval' | 'question'>;

interface Props {
  readonly calls: readonly Call[];
  readonly undecided: string;
  readonly actions: Actions;
}

/** A card for each of the calls that waits for a decision or an answer. It needs no history to be loaded. */
export function Approvals({ calls, undecided, actions }: Props) {
  const [added, setAdded] = useState<Readonly<Record<string, number>>>({});
  const groups = [...groupsOf(calls)].map(([key, all]) => {
    const shown = all.slice(0, FIRST_CARDS + (added[key] ?? 0));
    return { key, shown, hidden: all.length - shown.length };
  });
  const onScreen = [undecided, ...groups.flatMap(({ shown }) => shown.map(({ callId }) => callId))].join();

  // A decided card goes, and the keyboard moves on to the one that takes its place.
  const list = useRef<HTMLDivElement>(null);
  const focused = [...(list.current?.children ?? [])].findIndex((child) => child.contains(document.activeElement));
  useLayoutEffect(() => {
    if (focused < 0 || document.activeElement !== document.body) return;
    const next = list.current?.children[focused]?.querySelector('summary') ?? list.current?.querySelector('summary');
    next?.focus({ preventScroll: true });
  });

  return (
    <div class="after-rows" ref={list}>
      {groups.map(({ key, shown, hidden }) => (
        <Fragment key={key}>
          {shown.map((call) => {
            const { callId, name, startedAt } = call;
            if (name === undefined || startedAt === undefined) return null;
            const whole = { ...call, arguments: call.approval?.arguments ?? call.arguments ?? '{}', name, startedAt };
            return <CallCard key={callId} call={whole} undecided={onScreen} actions={actions} />;
          })}
          {hidden > 0 && (
            <button
              type="button"
              class="more"
              onClick={() => setAdded({ ...added, [key]: (added[key] ?? 0) + MORE_CARDS })}
            >
              Show more ({numberOf(hidden, 'request')} for {revealHidden(shown[0]?.name ?? '')} left)
            </button>
          )}
        </Fragment>
      ))}
    </div>
  );
}

/** Names the requests that take room on the page. One that only adds to a count moves nothing. */
export function undecidedIn({ calls }: ConversationStatus): string {
  const placed = [...groupsOf(calls).values()].flatMap((group) => group.slice(0, FIRST_CARDS + 1));
  return placed.map(({ callId }) => callId).join();
}

/** The calls that wait for a person, grouped by script and tool, as one decision can cover such a group. */
function groupsOf<T extends Request>(calls: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const call of calls) {
    if (!call.approval && !call.question) continue;
    const key = call.parent === undefined ? call.callId : `${call.parent} ${call.name} ${!call.question}`;
    const group = groups.get(key);
    if (group) group.push(call);
    else groups.set(key, [call]);
  }
  return groups;
}
