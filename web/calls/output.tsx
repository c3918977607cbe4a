import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { asOnScreen } from '../../src/view/text/screen.js';
import { count } from '../ui/format.js';

/** More than a command's whole result. A tool can return millions of characters, which would freeze the layout. */
const FIRST_CHARS = 30_000;
const AT_END_PX = 4;

interface Props {
  readonly title: string;
  readonly text: string;
  /** Whether it is read from its end, as a log is. */
  readonly fromEnd: boolean;
}

/** A tool's text. A log follows its end, and stands still for as long as the reader has scrolled back in it. */
export function Output({ title, text: written, fromEnd }: Props) {
  const text = useMemo(() => asOnScreen(written), [written]);
  const box = useRef<HTMLPreElement>(null);
  const [held, setHeld] = useState<string>();
  const [room, setRoom] = useState(FIRST_CHARS);
  const whole = held ?? text;
  const shown = fromEnd ? whole.slice(-room) : whole.slice(0, room);
  useLayoutEffect(() => {
    if (fromEnd && held === undefined) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text, fromEnd, held]);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) => {
    if (fromEnd) setHeld(scrollHeight - scrollTop - clientHeight < AT_END_PX ? undefined : whole);
  };
  const toEnd = () => {
    box.current?.focus({ preventScroll: true });
    setHeld(undefined);
  };
  const more = whole.length > room && (
    <button type="button" class="more" onClick={() => setRoom(room * 4)}>
      Show more ({count(whole.length - room)} characters left)
    </button>
  );
  return (
    <div class="call-output">
      <h2>{title}</h2>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keys scroll it */}
      <pre ref={box} tabIndex={0} onScroll={onScroll}>
        {fromEnd && more}
        {shown}
        {!fromEnd && more}
      </pre>
      {whole !== text && (
        <button type="button" class="button small" onClick={toEnd}>
          Newer output
        </button>
      )}
    </div>
  );
}
