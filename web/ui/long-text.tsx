import { useState } from 'preact/hooks';
import { count } from './format.js';
import { Lines } from './words.js';

const FIRST_CHARS = 10_000;

/** Shows plain text a part at a time. A result can have millions of characters, which would freeze the layout. */
export function LongText({ text }: { text: string }) {
  const { part, more } = useFirstPart(text, FIRST_CHARS);
  return (
    <>
      <Lines text={part} />
      {more}
    </>
  );
}

/** The start of a text, and a button for more while there is any. */
export function useFirstPart(text: string, firstChars: number) {
  const [shown, setShown] = useState(firstChars);
  const showMore = ({ currentTarget: { parentElement } }: { currentTarget: HTMLElement }) => {
    // The button goes with the last part, and would take the keyboard's place with it.
    if (text.length <= shown * 4 && parentElement) {
      parentElement.tabIndex = Math.max(-1, parentElement.tabIndex);
      parentElement.focus({ preventScroll: true });
    }
    setShown(shown * 4);
  };
  const more = text.length > shown && (
    <button type="button" class="more" onClick={showMore}>
      Show more ({count(text.length - shown)} characters left)
    </button>
  );
  return { part: text.slice(0, shown), more };
}
