import { useEffect, useMemo, useState } from 'preact/hooks';
import { Growing } from '../words.js';

type Highlighter = typeof import('./highlight.js');

let loaded: Highlighter | undefined;

export function CodeBlock({ text, language }: { text: string; language: string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  const highlighter = useHighlighter(language !== '');
  const spans = useMemo(() => highlighter?.highlight(text, language), [highlighter, text, language]);
  return (
    <figure class="code" dir="ltr">
      <figcaption>
        <span>{language}</span>
        {isSecureContext && (
          <button type="button" onClick={copy} onBlur={() => setCopied(false)}>
            {copied ? 'Copied' : 'Copy'}
          </button>
        )}
      </figcaption>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll a long line */}
      <pre tabIndex={0}>
        <code>{spans ?? <Growing text={text} />}</code>
      </pre>
    </figure>
  );
}

/** The grammars are about as large as the rest of the page, so they load when code first needs them. */
function useHighlighter(needed: boolean): Highlighter | undefined {
  const [highlighter, setHighlighter] = useState(loaded);
  useEffect(() => {
    if (!needed || highlighter) return;
    import('./highlight.js').then(
      (module) => {
        loaded = module;
        setHighlighter(module);
      },
      // The code can be read without colours.
      () => undefined,
    );
  }, [needed]);
  return highlighter;
}
