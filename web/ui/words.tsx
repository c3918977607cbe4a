import { useRef } from 'preact/hooks';

const RIGHT_TO_LEFT = '[\\p{sc=Hebrew}\\p{sc=Arabic}\\p{sc=Syriac}\\p{sc=Thaana}\\p{sc=Nko}]';
/** The rest of a line whose first letter is of such a script. */
const RIGHT_TO_LEFT_LINE = new RegExp(`(?<=^[^\\p{L}\\n]{0,80})(${RIGHT_TO_LEFT}.*)`, 'mu');
/** ASCII words in a row, less the punctuation that belongs to the sentence around them. */
const COMMAND = /((?:(?<= )[-./~$`]{1,4})?[a-z](?:[ -~]*(?:[\w/`]|\(\)))?)/i;

export function startsRightToLeft(text: string): boolean {
  return RIGHT_TO_LEFT_LINE.test(text.match(/\p{L}/u)?.[0] ?? '');
}

/**
 * Plain text. In a line that runs from right to left, a command such as `./build.sh --fast` keeps its own order.
 * `rightToLeft` says that the whole text is part of such a line.
 */
export function Words({ text, rightToLeft }: { text: string; rightToLeft?: boolean }) {
  const parts = (rightToLeft ? ['', text] : text.split(RIGHT_TO_LEFT_LINE)).flatMap((part, index) => {
    if (index % 2 === 0) return <Growing text={part} />;
    return part.split(COMMAND).map((run, at) => (at % 2 === 0 ? <Growing text={run} /> : <bdi dir="ltr">{run}</bdi>));
  });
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
