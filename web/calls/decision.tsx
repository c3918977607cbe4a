import { useMemo, useState } from 'preact/hooks';
import { messageOf } from '../../src/base/errors.js';
import type { DecideOptions, Decision } from '../../src/client/index.js';
import { editableFields, withEdits } from '../../src/view/edit.js';
import type { Call } from '../../src/view/index.js';
import { useRight } from '../rights.js';
import { EditFields, type Edits } from './edit-fields.js';
import { useSettled } from './settled.js';

/** What the user has typed. `edits` is present once they have chosen to edit. */
export interface DecisionDraft {
  readonly reason: string;
  readonly edits?: Edits;
}

interface Props {
  /** The input that awaits the decision, as JSON. */
  readonly input: string;
  /** Names every call that waits for a person. */
  readonly undecided: string;
  readonly draft: DecisionDraft;
  readonly onDraft: (draft: DecisionDraft) => void;
  /** The call's tool, if a script made the call, so that one decision can cover all of its calls to that tool. */
  readonly allOf?: string;
  readonly onDecide: (approved: boolean, reason: string | undefined, options: DecideOptions) => void;
}

export function DecisionForm({ input, undecided, draft, onDraft, allOf, onDecide }: Props) {
  const { reason, edits } = draft;
  const button = useSettled(undecided);
  const [problem, setProblem] = useState<string>();
  const canEdit = useMemo(() => editableFields(input).length > 0, [input]);
  const mayDecide = useRight('decide');
  const decide = (approved: boolean, all?: boolean) => {
    try {
      const edited = approved && edits?.size ? withEdits(input, edits) : undefined;
      setProblem(undefined);
      onDecide(approved, reason.trim() || undefined, { all, input: edited });
    } catch (error) {
      setProblem(messageOf(error));
    }
  };
  if (!mayDecide) return <p class="decision">Waiting for somebody who may approve or deny it.</p>;
  return (
    <form class="decision" onSubmit={(event) => event.preventDefault()}>
      {edits && <EditFields input={input} edits={edits} onEdits={(next) => onDraft({ reason, edits: next })} />}
      {edits && problem && (
        <p class="refusal" role="alert">
          {problem}
        </p>
      )}
      <input
        aria-label="Reason"
        placeholder="Reason (optional)"
        dir="auto"
        value={reason}
        onInput={({ currentTarget }) => onDraft({ edits, reason: currentTarget.value })}
      />
      {/* Enter in the reason denies, unless the user is editing, and so means to approve. */}
      <button type={edits ? 'button' : 'submit'} class="button" {...button(() => decide(false))}>
        Deny
      </button>
      <button type="button" class="button primary" {...button(() => decide(true))}>
        {edits ? 'Approve as edited' : 'Approve'}
      </button>
      {canEdit && (
        <button type="button" class="button" onClick={() => onDraft({ reason, edits: edits ? undefined : new Map() })}>
          {edits ? 'Discard edits' : 'Edit'}
        </button>
      )}
      {allOf !== undefined && !edits && (
        <fieldset class="decision-all" aria-label={`All of this script's calls to ${allOf}`}>
          <p>
            All of this script's calls to <span class="call-name">{allOf}</span>, also later ones with other arguments
          </p>
          <button type="button" class="button" {...button(() => decide(false, true))}>
            Deny all
          </button>
          <button type="button" class="button" {...button(() => decide(true, true))}>
            Approve all
          </button>
        </fieldset>
      )}
    </form>
  );
}

/** The answer to a call's request for approval, if it has had one. */
export function decisionOf({ result, approved }: Call): Decision | undefined {
  return result?.decision ?? (approved && { ...approved, approved: true });
}

/** Such as `Denied by ana: Not today.` */
export function decisionText({ approved, by, reason }: Decision): string {
  return `${approved ? 'Approved' : 'Denied'}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
}
