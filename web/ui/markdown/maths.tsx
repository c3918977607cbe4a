import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { lazyModule } from '../lazy-module.js';

const useMathml = lazyModule(() => import('./mathml.js'));

/** A formula. Its `source` is shown until the library has loaded, and for good if the TeX cannot be read. */
export function Maths({ tex, source, display }: { tex: string; source: string; display: boolean }) {
  const library = useMathml(true);
  const formula = useMemo(() => library?.mathmlOf(tex, display), [library, tex, display]);
  const holder = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => formula && holder.current?.replaceChildren(formula), [formula]);
  const name = display ? 'maths display' : 'maths';
  // The arrow keys scroll a wide formula.
  if (formula) return <span key="formula" ref={holder} class={name} dir="ltr" tabIndex={display ? 0 : undefined} />;
  return (
    <span key="source" class={`${name} verbatim`} dir="ltr">
      {source}
    </span>
  );
}
