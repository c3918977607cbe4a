import { useRef } from 'preact/hooks';
import { directionOf, hasRightToLeft, splitAtLatinRuns } from './direction.js';

/** Plain text, each of whose lines runs in the direction of most of its words. */
export function Lines({ text }: { text: string }) {
  if (!hasRightToLeft(text)) return <Growing text={text} />;
  const lines = text.split(/(?<=\n)/).map((line, key) => {
    if (!hasRightToLeft(line)) return line;
    const dir = directionOf(line);
    return (
      <span key={key} class="line" dir={dir}>
        <Words text={line} dir={dir} />
      </span>
    );
  });
  return <>{lines}</>;
}

/** A part of a line that runs in the direction `dir`. From right to left, `C++` or `./build.sh --fast` keeps its own order. */
export function Words({ text, dir }: { text: string; dir: 'ltr' | 'rtl' }) {
  const parts = (dir === 'rtl' ? splitAtLatinRuns(text) : [text]).map((part, key) =>
    key % 2 === 0 ? (
      <Growing key={key} text={part} />
    ) : (
      <span key={key} class="latin-run">
        <Growing text={part} />
      </span>
    ),
  );
  return <>{parts}</>;
}

/** Puts what is added to a text in a node of its own, since a change to a node would end a selection in it. */
export function Growing({ text }: { text: string }) {
  const shown = useRef({ text: '', pieces: [] as string[] }).current;
  if (text !== shown.text) {
    shown.pieces = text.startsWith(shown.text) ? [...shown.pieces, text.slice(shown.text.length)] : [text];
    shown.text = text;
  }
  return <>{shown.pieces}</>;
}
