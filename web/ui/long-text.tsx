import { useState } from 'preact/hooks';
import { count } from './format.js';

const FIRST_CHARS = 10_000;

/** Shows plain text a part at a time. A result can have millions of characters, which would freeze the layout. */
export function LongText({ text }: { text: string }) {
  const [shown, setShown] = useState(FIRST_CHARS);
  if (text.length <= shown) return <>{text}</>;
  return (
    <>
      {text.slice(0, shown)}
      <button type="button" class="more" onClick={() => setShown(shown * 4)}>
        Show more ({count(text.length - shown)} characters left)
      </button>
    </>
  );
}
