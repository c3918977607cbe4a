import type { RefObject } from 'preact';
import { useEffect } from 'preact/hooks';

const CONTROLS = 'a[href], summary, :is(button, input, select, textarea):enabled, [tabindex="0"]';

/**
 * Makes Tab enter a list where the reader is. The browser would go to the first or last control in the document, or on
 * from one that has been scrolled away, and take the view there.
 */
export function useTabEntry(viewport: RefObject<HTMLElement | null>): void {
  useEffect(() => {
    const view = viewport.current;
    if (!view) return;
    let entry: { readonly top: number; readonly backwards: boolean } | undefined;
    const onKey = ({ key, shiftKey, target }: KeyboardEvent) => {
      const isAtPlace = target instanceof Element && target !== view && view.contains(target) && isInView(target, view);
      entry = key === 'Tab' && !isAtPlace ? { top: view.scrollTop, backwards: shiftKey } : undefined;
      // The browser moves the focus in the same task, and any later move is not this key's.
      setTimeout(() => {
        entry = undefined;
      });
    };
    const onFocus = ({ target }: FocusEvent) => {
      if (!entry || target === view) return;
      const { top, backwards } = entry;
      entry = undefined;
      view.scrollTop = top;
      const shown = [...view.querySelectorAll<HTMLElement>(CONTROLS)].filter((each) => each.checkVisibility());
      const inView = shown.filter((each) => isInView(each, view));
      const isBelow = (each: Element) => each.getBoundingClientRect().top > view.getBoundingClientRect().top;
      // Going forwards from the list itself must lead somewhere else, or the key would be trapped.
      if (inView.length === 0 && !backwards) (shown.find(isBelow) ?? shown.at(-1))?.focus();
      else (inView.at(backwards ? -1 : 0) ?? view).focus({ preventScroll: true });
    };
    const ending = new AbortController();
    document.addEventListener('keydown', onKey, { signal: ending.signal });
    view.addEventListener('focusin', onFocus, { signal: ending.signal });
    return () => ending.abort();
  }, []);
}

function isInView(element: Element, view: Element): boolean {
  const [own, frame] = [element.getBoundingClientRect(), view.getBoundingClientRect()];
  return own.bottom > frame.top && own.top < frame.bottom;
}
