import { useMemo } from 'preact/hooks';
import { lazyModule } from '../lazy-module.js';
import { useCopy } from '../use-copy.js';
import { Growing } from '../words.js';

/** The grammars are about as large as the rest of the page. */
const useHighlighter = lazyModule(() => import('./highlight.js'));

interface Props {
  /** What is shown, which may be only the start of the code. */
  readonly text: string;
  readonly language: string;
  /** All of the code, as it was written. */
  readonly source: () => string;
}

export function CodeBlock({ text, language, source }: Props) {
  const { copy, outcome } = useCopy(source);
  const highlighter = useHighlighter(language !== '');
  const spans = useMemo(() => highlighter?.highlight(text, language), [highlighter, text, language]);
  return (
    <figure class="code" dir="ltr">
      <figcaption>
        <span>{language}</span>
        {isSecureContext && (
          <button type="button" onClick={copy}>
            {outcome ?? 'Copy'}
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
