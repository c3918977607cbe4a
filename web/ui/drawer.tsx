import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';

const wide = matchMedia('(width > 50rem)');
/** The state of the entry that an open drawer adds to the browser's history. */
const ENTRY = 'drawer';

/** Whether the drawer is open. It is an entry of the browser's history, so that Back closes it. */
export function useDrawer() {
  const isAtEntry = () => history.state === ENTRY && !wide.matches;
  const [open, setOpen] = useState(isAtEntry);
  useLayoutEffect(() => {
    const done = new AbortController();
    for (const type of ['popstate', 'hashchange'])
      addEventListener(type, () => setOpen(isAtEntry()), { signal: done.signal });
    return () => done.abort();
  }, []);
  return {
    open,
    show() {
      if (history.state !== ENTRY) history.pushState(ENTRY, '');
      setOpen(true);
    },
    close() {
      if (history.state !== ENTRY) return setOpen(false);
      // A second press, before the browser has gone back, must not go back further.
      history.replaceState(null, '');
      history.back();
    },
  };
}

interface Props {
  readonly label: string;
  readonly open: boolean;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

/** What stands beside the page on a wide screen, and covers it as a dialog on a narrow one. A link in it closes it. */
export function Drawer({ label, open, onClose, children }: Props) {
  // This is read while rendering, since what is covered loses the focus.
  const opener = useMemo(() => (open ? document.activeElement : null), [open]);
  useEffect(
    () => () => {
      const isLost = !document.activeElement?.checkVisibility() || document.activeElement === document.body;
      if (isLost && opener instanceof HTMLElement) opener.focus();
    },
    [opener],
  );
  useLayoutEffect(() => {
    if (!open) return;
    const closed = new AbortController();
    const { signal } = closed;
    addEventListener('keydown', ({ key }) => key === 'Escape' && onClose(), { signal });
    wide.addEventListener('change', onClose, { signal });
    return () => closed.abort();
  }, [open]);
  // The link's target takes the place of the drawer's entry, so Back leads to what the drawer covered.
  const follow = (event: MouseEvent) => {
    const link = event.target instanceof Element && event.target.closest('a');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.hash === location.hash) onClose();
    else location.replace(link.href);
  };
  return (
    <div class="drawer" {...(open && { role: 'dialog', 'aria-modal': true, 'aria-label': label, onClick: follow })}>
      {children}
    </div>
  );
}
