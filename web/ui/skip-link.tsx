/** Moves the focus past a long run of controls, to the element that `to` selects. It shows only while it has the focus. */
export function SkipLink({ label, to }: { label: string; to: string }) {
  const skip = () => {
    const target = document.querySelector<HTMLElement>(to);
    // An element that is no control can take the focus only with a tab index.
    if (target && target.tabIndex < 0) target.tabIndex = -1;
    target?.focus();
  };
  // A real link would replace the address's fragment, which names the conversation.
  return (
    <button type="button" class="button skip" onClick={skip}>
      {label}
    </button>
  );
}
