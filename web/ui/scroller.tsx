import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Icon } from './icon.js';

const WINDOW_ROWS = 100;
const STEP_ROWS = 25;
/** How near to an edge of the window the reader may come before it moves. */
const MARGIN_PX = 800;
const AT_END_PX = 24;

/** A request to bring a row, or else the end, into view. Each new object is acted on once. */
export interface Reveal {
  readonly row?: number;
}

interface Props {
  readonly label: string;
  readonly rows: number;
  readonly row: (index: number) => ComponentChildren;
  readonly reveal?: Reveal;
  /** What follows the last row. */
  readonly children?: ComponentChildren;
}

/** A list that follows its own end until the reader scrolls away. Only a window of its rows is in the document. */
export function Scroller({ label, rows, row, reveal, children }: Props) {
  const viewport = useRef<HTMLElement>(null);
  const list = useRef<HTMLDivElement>(null);
  /** The window's first row, while it does not follow the end. */
  const [fixedStart, setFixedStart] = useState<number>();
  const place = useRef<Place>({ start: 0, top: 0, following: true, revealed: reveal }).current;
  const lastStart = Math.max(0, rows - WINDOW_ROWS);
  const start = Math.min(fixedStart ?? lastStart, lastStart);
  const end = Math.min(rows, start + WINDOW_ROWS);
  place.start = start;

  /** Fixes the window at row `first`, or with no row makes it follow the end. */
  const moveWindow = (first: number | undefined) => {
    place.following = first === undefined;
    place.opened = undefined;
    setFixedStart(first === undefined ? undefined : Math.max(0, first));
  };

  const isAtEnd = (view: HTMLElement) => end === rows && spaceBelow(view) < AT_END_PX;

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      const view = viewport.current;
      if (!view || !place.following) return;
      view.scrollTop = view.scrollHeight;
      if (place.opened?.open && place.opened.getBoundingClientRect().top < view.getBoundingClientRect().top) {
        place.opened.scrollIntoView();
        moveWindow(place.start);
      }
      place.top = view.scrollTop;
    });
    for (const { current } of [viewport, list]) if (current) observer.observe(current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const view = viewport.current;
    if (!view) return;
    if (reveal && reveal !== place.revealed) {
      const { row: wanted } = reveal;
      if (wanted !== undefined && (wanted < start || wanted >= end)) return moveWindow(wanted - WINDOW_ROWS / 2);
      place.revealed = reveal;
      const element = wanted === undefined ? undefined : list.current?.children[wanted - start];
      element?.scrollIntoView({ block: 'center' });
      // A card may be taller than the view, and is read from its top.
      const header = element?.querySelector('summary');
      header?.scrollIntoView({ block: 'nearest' });
      header?.focus({ preventScroll: true });
      moveWindow(wanted === undefined || isAtEnd(view) ? undefined : start);
    } else if (place.anchor?.element.isConnected) {
      view.scrollTop += place.anchor.element.offsetTop - place.anchor.offset;
    }
    if (place.following) view.scrollTop = view.scrollHeight;
    place.anchor = undefined;
    place.top = view.scrollTop;
  }, [start, fixedStart, reveal]);

  const onScroll = ({ currentTarget: view }: { currentTarget: HTMLElement }) => {
    const moved = view.scrollTop - place.top;
    place.top = view.scrollTop;
    if (moved === 0) return;
    if (isAtEnd(view)) return moveWindow(undefined);
    if (place.following && moved > 0) return;
    const step = moved < 0 ? -Number(view.scrollTop < MARGIN_PX) : Number(spaceBelow(view) < MARGIN_PX);
    const first = Math.max(0, Math.min(lastStart, start + step * STEP_ROWS));
    // The middle row is in the old window and the new one, so its offset measures how far the rows have shifted.
    const element = list.current?.children[WINDOW_ROWS / 2];
    if (first !== start && element instanceof HTMLElement) place.anchor = { element, offset: element.offsetTop };
    moveWindow(first);
  };

  // Following the end of the list must not scroll away what the reader has just opened.
  const onClick = ({ target }: Event) => {
    if (!(target instanceof Element)) return;
    if (target.matches('.more')) moveWindow(start);
    else if (target.closest('summary')) place.opened = target.closest('details');
  };

  return (
    <div class="scroller">
      <section ref={viewport} aria-label={label} onScroll={onScroll} onClickCapture={onClick}>
        <div ref={list} class="rows">
          {Array.from({ length: end - start }, (_, offset) => (
            <div key={start + offset} class="row">
              {row(start + offset)}
            </div>
          ))}
          {end === rows && children}
        </div>
      </section>
      {fixedStart !== undefined && (
        <button type="button" class="button to-end" onClick={() => moveWindow(undefined)}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}

function spaceBelow(view: HTMLElement): number {
  return view.scrollHeight - view.scrollTop - view.clientHeight;
}

/** The reader's position. It is kept outside the state, since a change to it needs no render. */
interface Place {
  start: number;
  top: number;
  following: boolean;
  revealed?: Reveal;
  anchor?: { readonly element: HTMLElement; readonly offset: number };
  opened?: HTMLDetailsElement | null;
}
