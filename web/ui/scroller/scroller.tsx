import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { count } from '../format.js';
import { Icon } from '../icon.js';
import { ReadingPlace, savedSpot } from './reading-place.js';
import { type Goal, type Rows, RowWindow } from './row-window.js';
import { type PagedHistory, useEarlier } from './use-earlier.js';
import { useListKeys } from './use-list-keys.js';
import { usePointedCard } from './use-pointed-card.js';
import { useTabEntry } from './use-tab-entry.js';

/** A request to bring a box's row, or else the end, into view. Each new object is acted on once. */
export interface Reveal {
  readonly boxId?: number;
  /** The card of a call that has no row of its own: a script's or a child's. */
  readonly callId?: string;
  /** For a script's row: the tool whose calls it is to list. */
  readonly tool?: string;
}

interface Props {
  readonly label: string;
  readonly history: PagedHistory;
  readonly rows: Rows;
  /** A row's element, which is in the document for as long as its key is. */
  readonly row: (index: number) => { readonly key: string | number; readonly content: ComponentChildren };
  readonly reveal?: Reveal;
  /** What follows the last row. */
  readonly children?: ComponentChildren;
}

/** A list that follows its own end until the reader scrolls away. Only a window of its rows is in the document. */
export function Scroller({ label, history, rows, row, reveal, children }: Props) {
  const viewport = useRef<HTMLElement>(null);
  const [, setRenders] = useState(0);
  const render = () => setRenders((renders) => renders + 1);
  const [place] = useState(() => new ReadingPlace(history.id));
  const [shown] = useState(() => new RowWindow(place, savedSpot(history.id)));
  const revealed = useRef(reveal);
  if (reveal && reveal !== revealed.current) shown.goal = reveal;
  revealed.current = reveal;

  const hadFocus = viewport.current?.contains(document.activeElement);
  // The reader may have scrolled since the last scroll event, and the rows are about to change.
  if (viewport.current) place.notice(viewport.current, shown.hasEnd);
  shown.move(rows, history.firstBoxId);
  const hasGap = history.firstShownBoxId < history.firstBoxId;
  const neededBoxId = Math.min(shown.neededBoxId ?? history.firstBoxId, history.firstShownBoxId);
  const loading = useEarlier(history, neededBoxId);

  const catchUp = () => shown.isBehind && render();
  const goTo = (goal: Goal) => {
    shown.goal = goal;
    render();
  };
  useListKeys(
    viewport,
    () => goTo({ boxId: 1 }),
    () => goTo({}),
  );
  useTabEntry(viewport);
  usePointedCard(viewport, (card) => {
    place.pin(card);
    if (!card) render();
  });

  useLayoutEffect(() => {
    const view = viewport.current;
    if (!view) return;
    shown.arrive(view);
    place.restore(view);
    // The row that had the focus may have left the window, and the keys would then reach nothing.
    if (hadFocus && document.activeElement === document.body) view.focus({ preventScroll: true });
    catchUp();
  });

  useLayoutEffect(() => {
    const view = viewport.current;
    if (!view) return;
    const observer = new ResizeObserver(() => {
      // A list that was opened while it was covered has yet to go to its place.
      shown.arrive(view);
      place.notice(view, shown.hasEnd);
      place.restore(view);
      catchUp();
    });
    for (const element of [view, ...view.children]) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const onScroll = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    place.notice(currentTarget, shown.hasEnd);
    catchUp();
  };
  const onClick = ({ target, currentTarget }: { target: EventTarget | null; currentTarget: HTMLElement }) => {
    if (!(target instanceof Element)) return;
    if (target.matches('.more')) place.stay(currentTarget);
    else if (target.closest('summary')) place.opened = target.closest('details');
  };
  const toEnd = () => {
    viewport.current?.focus({ preventScroll: true });
    goTo({});
  };

  return (
    <div class="scroller">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keys scroll it */}
      <section ref={viewport} tabIndex={0} aria-label={label} onScroll={onScroll} onClickCapture={onClick}>
        <div class="rows">
          {shown.indexes.map((index) => {
            const { key, content } = row(index);
            return (
              <div key={key} class="row" data-box={rows.boxIdAt(index)}>
                {content}
              </div>
            );
          })}
          {shown.hasEnd && children}
        </div>
      </section>
      {loading === 'failing' && (
        <p class="unloaded" role="alert">
          Earlier messages could not be loaded. Trying again…
        </p>
      )}
      {loading === 'loading' && (shown.goal || hasGap) && (
        <p class="unloaded">Loading earlier messages: {count(history.firstBoxId - neededBoxId)} boxes to go…</p>
      )}
      {shown.isAway && (
        <button type="button" class="button to-end" onClick={toEnd}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}
