import { useEffect, useState } from 'preact/hooks';
import type { Call } from '../../src/view/index.js';

/** Longer than a double click, or than it takes to see that a card has moved. */
const SETTLE_MS = 600;

interface Props {
  /** Names every call that awaits a decision. */
  readonly undecided: string;
  readonly reason: string;
  readonly onReason: (reason: string) => void;
  /** The call's tool, if a script made the call, so that one decision can cover all of its calls to that tool. */
  readonly allOf?: string;
  readonly onDecide: (approved: boolean, all?: boolean) => void;
}

/** The buttons ignore clicks for a moment after a card appears or disappears, which can move them under the pointer. */
export function DecisionForm({ undecided, reason, onReason, allOf, onDecide }: Props) {
  const [settled, setSettled] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(undecided), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [undecided]);
  const moving = settled !== undecided;
  const decide = (event: MouseEvent, approved: boolean, all?: boolean) => {
    event.preventDefault();
    // A key press has a click count of 0. It is always safe, since the focus moves with its card.
    if (!moving || event.detail === 0) onDecide(approved, all);
  };
  return (
    <form class="decision">
      <input
        aria-label="Reason"
        placeholder="Reason (optional)"
        dir="auto"
        value={reason}
        onInput={({ currentTarget }) => onReason(currentTarget.value)}
      />
      <button type="submit" class="button" aria-disabled={moving} onClick={(event) => decide(event, false)}>
        Deny
      </button>
      <button type="button" class="button primary" aria-disabled={moving} onClick={(event) => decide(event, true)}>
        Approve
      </button>
      {allOf !== undefined && (
        <fieldset class="decision-all" aria-label={`All of this script's calls to ${allOf}`}>
          <p>
            All of this script's calls to <span class="call-name">{allOf}</span>, also later ones with other arguments
          </p>
          <button type="button" class="button" aria-disabled={moving} onClick={(event) => decide(event, false, true)}>
            Deny all
          </button>
          <button type="button" class="button" aria-disabled={moving} onClick={(event) => decide(event, true, true)}>
            Approve all
          </button>
        </fieldset>
      )}
    </form>
  );
}

/** Such as `Denied by ana: Not today.`, if the call was approved or denied. */
export function decisionText({ result, approved }: Call): string | undefined {
  const decision = result?.decision ?? (approved && { ...approved, approved: true });
  if (!decision) return undefined;
  const { by, reason } = decision;
  return `${decision.approved ? 'Approved' : 'Denied'}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
}
