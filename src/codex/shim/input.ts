import type { Input, PastMessage } from '../provider.js';

/** How a consumer's boxes read to the model. */
export interface BoxReader<B> {
  /** Returns the text that the model reads for a box. */
  boxText(box: B): string;
  /** A picture to show after the box's text, as a `data:` URL. */
  boxImage?(box: B): string | undefined;
  /** For a box that the model itself wrote: the text that leads up to it, and its words, to replay in the model's role. */
  boxSpeech?(box: B): { readonly lead: string; readonly text: string } | undefined;
}

/** Joins boxes, and then `closing`, into one user message. */
export function inputOf<B>(reader: BoxReader<B>, boxes: readonly B[], ...closing: string[]): Input {
  const parts: (string | { image: string })[] = [];
  let texts: string[] = [];
  for (const box of boxes) {
    texts.push(reader.boxText(box));
    const image = reader.boxImage?.(box);
    if (image === undefined) continue;
    parts.push(texts.join('\n'), { image });
    texts = [''];
  }
  const rest = [...texts, ...closing].join('\n');
  return parts.length === 0 ? rest : [...parts, ...(rest ? [rest] : [])];
}

/** Cuts a submission at each box of the model's own words. What follows the last of them is the turn's input. */
export function splitByRole<B>(reader: BoxReader<B>, boxes: readonly B[]): { history: PastMessage[]; input: Input } {
  const history: PastMessage[] = [];
  let unsent: B[] = [];
  for (const box of boxes) {
    const speech = reader.boxSpeech?.(box);
    if (speech) {
      history.push(
        { role: 'user', input: inputOf(reader, unsent, speech.lead) },
        { role: 'assistant', input: speech.text },
      );
      unsent = [];
    } else {
      unsent.push(box);
    }
  }
  return { history, input: inputOf(reader, unsent) };
}
