import { LongText } from '../ui/long-text.js';

/** A longer text would push the conversation off a phone's screen. */
const OPEN_CHARS = 500;
const OPEN_LINES = 8;
const GIST_CHARS = 80;

/** A box that neither the user nor the model wrote. A long one is folded under its title and its first words. */
export function Note({ title, text, folded }: { title: string; text: string; folded?: boolean }) {
  const isLong = text.length > OPEN_CHARS || text.split('\n').length > OPEN_LINES;
  return (
    <details class="note" open={!folded && !isLong}>
      <summary>
        {title}
        {!folded && isLong && <span class="note-gist">: {text.slice(0, GIST_CHARS).toWellFormed()}…</span>}
      </summary>
      <div class="verbatim">
        <LongText text={text} />
      </div>
    </details>
  );
}
