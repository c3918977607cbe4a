import type { RefObject } from 'preact';
import { useEffect } from 'preact/hooks';

/** A mouse that has rested this long was left there, unless it is on something that waits for a click. */
const REST_MS = 2000;
const AIMED_AT = '.call.is-asking:hover, .call button:hover';

/** Reports each card that the mouse comes to, and then none once the reader has turned to something else. */
export function usePointedCard(viewport: RefObject<HTMLElement | null>, onPoint: (card?: Element) => void): void {
  useEffect(() => {
    const view = viewport.current;
    if (!view) return;
    let timer: number | undefined;
    const release = () => {
      if (timer === undefined) return;
      clearTimeout(timer);
      timer = undefined;
      onPoint();
    };
    const awaitRest = () => {
      clearTimeout(timer);
      timer = window.setTimeout(() => (view.querySelector(AIMED_AT) ? awaitRest() : release()), REST_MS);
    };
    // The last card is still held while the mouse crosses the gap to the next.
    const onMove = ({ target, pointerType }: PointerEvent) => {
      const card = pointerType === 'mouse' && target instanceof Element && target.closest('.call');
      if (card) onPoint(card);
      if (card || timer !== undefined) awaitRest();
    };
    const onKey = ({ target }: Event) => (target instanceof Node && view.contains(target)) || release();
    const ending = new AbortController();
    const { signal } = ending;
    view.addEventListener('pointermove', onMove, { signal });
    view.addEventListener('pointerleave', release, { signal });
    document.addEventListener('keydown', onKey, { signal });
    return () => {
      ending.abort();
      clearTimeout(timer);
    };
  }, []);
}
