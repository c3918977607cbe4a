import { useEffect, useState } from 'preact/hooks';

const SHOWN_MS = 3000;

/** Copies a text to the clipboard. `outcome` says for a moment whether the browser has taken it. */
export function useCopy(textOf: () => string) {
  const [last, setLast] = useState<{ outcome: 'Copied' | 'Not copied' }>();
  useEffect(() => {
    if (!last) return;
    const timer = setTimeout(() => setLast(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [last]);
  const copy = () =>
    navigator.clipboard.writeText(textOf()).then(
      () => setLast({ outcome: 'Copied' }),
      () => setLast({ outcome: 'Not copied' }),
    );
  return { copy, outcome: last?.outcome };
}
