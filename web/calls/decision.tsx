import { useEffect, useState } from 'preact/hooks';

/** Longer than a double click, or than it takes to see that a card has moved. */
const SETTLE_MS = 600;

interface Props {
  /** Names every call that awaits a decision. */
  readonly undecided: string;
  readonly onDecide: (approved: boolean) => void;
}

/** Approve ignores clicks for a moment after a card appears or disappears, which can move it under the pointer. */
export function Decision({ undecided, onDecide }: Props) {
  const [settled, setSettled] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(undecided), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [undecided]);
  const moving = settled !== undecided;
  const approve = ({ detail: clicks }: MouseEvent) => {
    // A key press has a click count of 0. It is always safe, since the focus moves with its card.
    if (!moving || clicks === 0) onDecide(true);
  };
  return (
    <footer>
      <span>It runs only if you approve.</span>
      <button type="button" class="button" onClick={() => onDecide(false)}>
        Deny
      </button>
      <button type="button" class="button primary" aria-disabled={moving} onClick={approve}>
        Approve
      </button>
    </footer>
  );
}
