import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useMemo } from 'preact/hooks';

interface Props {
  readonly label: string;
  readonly open: boolean;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

/** What stands beside the page on a wide screen, and covers it as a dialog on a narrow one. */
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
    matchMedia('(width > 50rem)').addEventListener('change', onClose, { signal });
    return () => closed.abort();
  }, [open]);
  return (
    <div class="drawer" {...(open && { role: 'dialog', 'aria-modal': true, 'aria-label': label })}>
      {children}
    </div>
  );
}
