import type { RefObject } from 'preact';
import { useEffect } from 'preact/hooks';

/** How much of the view's height a page key scrolls. */
const PAGE_SHARE = 0.875;

/**
 * Handles the keys that move far through a list. A browser knows only the rows that are in the document, and its smooth
 * scrolling aims at a position that changes as they come and go.
 */
export function useListKeys(viewport: RefObject<HTMLElement | null>, toStart: () => void, toEnd: () => void): void {
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const view = viewport.current;
      if (!view || !isForList(event, view)) return;
      if (event.key === 'Home') toStart();
      else if (event.key === 'End') toEnd();
      else if (event.key === 'PageUp') view.scrollTop -= view.clientHeight * PAGE_SHARE;
      else if (event.key === 'PageDown') view.scrollTop += view.clientHeight * PAGE_SHARE;
      else return;
      event.preventDefault();
    };
    document.addEventListener('keydown', onKey);
    return () => document.removeEventListener('keydown', onKey);
  }, []);
}

/** Whether a key is meant for the list, and not for a field or a scrolling part inside it. */
function isForList({ key, target, shiftKey, altKey }: KeyboardEvent, view: HTMLElement): boolean {
  if (shiftKey || altKey || !(target instanceof Element)) return false;
  if (target === view || target === document.body) return true;
  if (target.scrollHeight > target.clientHeight + 1) return false;
  // The focus is mostly in the message box, which needs Home and End but has no pages of its own.
  if (target.matches('textarea')) return key.startsWith('Page');
  return view.contains(target) && !target.matches('input');
}
