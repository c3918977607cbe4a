import { useMemo, useRef, useState } from 'preact/hooks';
import { type Call, lastLine, type WholeCall } from '../../src/view/index.js';
import type { Actions } from '../conversation/actions.js';
import { Attachment } from '../conversation/attachment.js';
import { linkTo } from '../session.js';
import { exactly, uncoloured } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { useNow } from '../ui/use-now.js';
import { gist } from './arguments.js';
import { CallDetails } from './call-details.js';
import { CallIcon, type Look, timeOrState, useLook } from './call-look.js';
import { changesGist } from './changes.js';
import { DecisionForm } from './decision.js';

interface Props {
  readonly call: WholeCall;
  readonly undecided: string;
  readonly actions: Actions;
}

export function CallCard({ call, undecided, actions }: Props) {
  const { name, result, approval } = call;
  const look = useLook(call);
  const asked = useRef(approval);
  asked.current = approval ?? asked.current;
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? asked.current !== undefined;
  // The form goes when the card is closed, and what was typed in it must not.
  const [reason, setReason] = useState('');
  const now = useNow(look.tone === 'running', 100);
  const summary = useMemo(() => summaryOf(call), [call.arguments, approval, result]);
  // Cancel, Approve and Deny disappear once used, so the keyboard's focus moves to the header first.
  const header = useRef<HTMLElement>(null);
  const cancel = () => {
    header.current?.focus({ preventScroll: true });
    actions.cancel(call);
  };
  const decide = (approved: boolean) => {
    header.current?.focus({ preventScroll: true });
    actions.decide(call, approved, reason.trim() || undefined);
  };
  return (
    <article class={`call is-${look.tone}`} aria-label={`Call of ${name}`}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(!open)}>
        <summary ref={header}>
          <CallIcon call={call} />
          <span class="call-name">{name}</span>
          <span class="call-gist">{summary}</span>
          <span class="call-approved">{(call.approved || result?.decision?.approved) && 'Approved'}</span>
          <span class="call-time">{timeOrState(call, look, now)}</span>
          <Icon name="right" />
          {!open && <span class="call-latest">{uncoloured(latestOf(call)) || placeholderOf(call, look)}</span>}
        </summary>
        {open && (
          <CallDetails call={call} asked={asked.current}>
            {approval && <DecisionForm undecided={undecided} reason={reason} onReason={setReason} onDecide={decide} />}
          </CallDetails>
        )}
      </details>
      {call.child !== undefined && <ChildLink label="Sub-agent" id={call.child} />}
      {call.conversationId !== undefined && <ChildLink label="Asked by the sub-agent" id={call.conversationId} />}
      {call.files.length > 0 && (
        <div class="call-files">
          {call.files.map((file) => (
            <Attachment key={file.boxId} {...file} actions={actions} />
          ))}
        </div>
      )}
      {(look.tone === 'running' || look.tone === 'deferred') && (
        <button type="button" class="button small cancel" onClick={cancel}>
          Cancel
        </button>
      )}
    </article>
  );
}

/** What tells a call from others of the same tool: the files that it changes, or else its arguments. */
export function summaryOf({ result, approval, arguments: input }: WholeCall): string {
  const changes = result?.changes ?? approval?.preview?.changes ?? [];
  return changesGist({ changes, proposed: !result }) ?? gist(input);
}

function ChildLink({ label, id }: { label: string; id: string }) {
  return (
    <p class="call-child">
      {label}: <a href={linkTo(id)}>{id}</a>
    </p>
  );
}

function latestOf({ result, output, progress }: Call): string {
  if (!result) return lastLine(output ?? progress.at(-1) ?? '');
  return result.output ? lastLine(result.output) : (result.text.slice(0, 300).trim().split('\n')[0] ?? '');
}

function placeholderOf({ result, approval, deferred, child }: Call, { tone }: Look): string {
  if (result) return 'No output';
  if (approval) return 'Open it to approve or deny';
  if (!deferred) return tone === 'running' ? 'Running…' : 'No result yet';
  const waiting = child === undefined ? 'Waiting for its result' : 'Waiting for the sub-agent';
  return deferred.dueAt === undefined ? waiting : `${waiting}, until ${exactly(deferred.dueAt)}`;
}
