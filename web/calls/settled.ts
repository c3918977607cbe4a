import { useEffect, useState } from 'preact/hooks';

/** Longer than a double click, or than it takes to see that a card has moved. */
const SETTLE_MS = 600;

/**
 * Buttons ignore clicks for a moment after a card appears or disappears, which can move them under the pointer.
 * `undecided` names every card that asks something.
 */
export function useSettled(undecided: string) {
  const [settled, setSettled] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(undecided), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [undecided]);
  const moving = settled !== undecided;
  const onClick = (act: () => void) => (event: MouseEvent) => {
    event.preventDefault();
    // A key press has a click count of 0. It is always safe, since the focus moves with its card.
    if (!moving || event.detail === 0) act();
  };
  return (act: () => void) => ({ 'aria-disabled': moving, onClick: onClick(act) });
}
