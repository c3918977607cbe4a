import hljs from 'highlight.js/lib/common';
import type { ComponentChildren } from 'preact';
import { Growing } from '../words.js';

/** Some grammars take quadratic time, so the rest of a longer block stays plain. */
const MAX_CHARS = 20_000;
/** All that the highlighter writes: a span's start, its end, or escaped text. */
const PIECE = /<span class="([^"]*)">|<\/span>|([^<]+)/g;
const ESCAPES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" };

/** Code as a flat run of spans, each with the class of its innermost token. An unknown language gives nothing. */
export function highlight(code: string, language: string): ComponentChildren[] | undefined {
  if (!hljs.getLanguage(language)) return undefined;
  const { value } = hljs.highlight(code.slice(0, MAX_CHARS), { language, ignoreIllegals: true });
  const open: string[] = [];
  const spans: ComponentChildren[] = [];
  const add = (text: string) =>
    spans.push(
      <span class={open.at(-1)}>
        <Growing text={text} />
      </span>,
    );
  for (const [, token, text] of value.matchAll(PIECE)) {
    if (text !== undefined) add(text.replace(/&[^;]+;/g, (escaped) => ESCAPES[escaped] ?? escaped));
    else if (token !== undefined) open.push(token);
    else open.pop();
  }
  if (code.length > MAX_CHARS) add(code.slice(MAX_CHARS));
  return spans;
}
