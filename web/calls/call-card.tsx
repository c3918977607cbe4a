import type { ComponentChildren } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import type { DecideOptions } from '../../src/client/index.js';
import { type Call, lastLine, revealHidden, type WholeCall } from '../../src/view/index.js';
import type { Actions } from '../conversation/actions.js';
import { Attachment } from '../conversation/attachment.js';
import { codeGist, scriptLine } from '../scripts/script-text.js';
import { linkTo } from '../session.js';
import { exactly, uncoloured } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { useNow } from '../ui/use-now.js';
import { useRemembered } from '../ui/use-remembered.js';
import { AnswerForm, type Outcome } from './answer-form.js';
import { fieldsOf, gist } from './arguments.js';
import { CallDetails } from './call-details.js';
import { CallIcon, type Look, NEEDS_ANSWER, timeOrState, useLook } from './call-look.js';
import { changesGist } from './changes.js';
import { type DecisionDraft, DecisionForm } from './decision.js';
import { TerminalInput } from './terminal-input.js';

interface Props {
  readonly call: WholeCall;
  readonly undecided: string;
  readonly actions: Actions;
  /** It stays closed when it asks a person, because another card shows the request. */
  readonly quiet?: boolean;
  /** What follows its details, whether they are open or not. */
  readonly children?: ComponentChildren;
}

export function CallCard({ call, undecided, actions, quiet, children }: Props) {
  const { result, approval, question, script } = call;
  // A script can call any name.
  const name = revealHidden(call.name);
  const look = useLook(call);
  const asked = useRef(approval);
  asked.current = approval ?? asked.current;
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? (!quiet && asked.current !== undefined);
  const [draft, setDraft] = useRemembered<DecisionDraft>(`decision ${call.callId}`, { reason: '' });
  const now = useNow(look.tone === 'running', 100);
  const summary = useMemo(() => summaryOf(call), [call.arguments, approval, result, script]);
  // Cancel, Approve and Deny disappear once used, so the keyboard's focus moves to the header first.
  const header = useRef<HTMLElement>(null);
  const cancel = () => {
    header.current?.focus({ preventScroll: true });
    actions.cancel(call);
  };
  const decide = (approved: boolean, reason: string | undefined, options: DecideOptions) => {
    header.current?.focus({ preventScroll: true });
    actions.decide(call, approved, reason, { ...options, repeat: approval?.repeat ?? 0 });
  };
  const answer = (outcome: Outcome) => {
    header.current?.focus({ preventScroll: true });
    actions.answer(call, outcome);
  };
  const allOf = call.parent === undefined ? undefined : name;
  const canCancel = !call.timer && !approval && !question && !result && look.tone !== 'quiet';
  return (
    <article class={`call is-${look.tone}`} aria-label={`Call of ${name}`} data-call={call.callId}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(!open)}>
        <summary ref={header}>
          <CallIcon call={call} />
          <span class="call-name">{name}</span>
          <span class="call-gist">{summary !== question?.text || quiet ? summary : ''}</span>
          <span class="call-approved">{marksOf(call)}</span>
          <span class="call-time">{timeOrState(call, look, now)}</span>
          <Icon name="right" />
          {!open && (quiet || !question) && (
            <span class="call-latest">{uncoloured(latestOf(call)) || placeholderOf(call, look)}</span>
          )}
        </summary>
        {open && (
          <CallDetails call={call} asked={asked.current}>
            {approval && (
              <DecisionForm
                {...{ draft, allOf }}
                undecided={`${undecided} ${approval.repeat}`}
                input={approval.arguments}
                onDraft={setDraft}
                onDecide={decide}
              />
            )}
          </CallDetails>
        )}
      </details>
      {question && !quiet && (
        <AnswerForm
          key={question.repeat}
          id={`${call.callId} ${question.repeat}`}
          {...{ question, undecided }}
          onAnswer={answer}
        />
      )}
      {call.terminal && (
        <TerminalInput
          callId={call.callId}
          prompt={call.terminal.prompt}
          onInput={(text) => actions.input(call, text)}
        />
      )}
      {call.child !== undefined && <ChildLink label="Sub-agent" id={call.child} />}
      {call.conversationId !== undefined && <ChildLink label="Asked by the sub-agent" id={call.conversationId} />}
      {call.files.length > 0 && (
        <div class="call-files">
          {call.files.map((file) => (
            <Attachment key={file.boxId} {...file} actions={actions} />
          ))}
        </div>
      )}
      {canCancel && (
        <button type="button" class="button small cancel" onClick={cancel}>
          Cancel
        </button>
      )}
      {children}
    </article>
  );
}

/** What tells a call from others of the same tool: the files that it changes, or else its arguments. */
export function summaryOf({ result, approval, arguments: input, script, timer }: WholeCall): string {
  if (timer) return `${gist(input)} ms`;
  if (script) return codeGist(fieldsOf(input).find(({ name }) => name === 'code')?.value ?? '');
  const changes = result?.changes ?? approval?.preview?.changes ?? [];
  return changesGist({ changes, proposed: !result }) ?? gist(input);
}

function marksOf({ approved, result }: Call): string {
  const marks = [
    (approved || result?.decision?.approved) && 'Approved',
    (result?.input ?? approved?.input) && 'Edited',
    result?.reused && 'Reused',
  ];
  return marks.filter(Boolean).join(' · ');
}

function ChildLink({ label, id }: { label: string; id: string }) {
  return (
    <p class="call-child">
      {label}: <a href={linkTo(id)}>{id}</a>
    </p>
  );
}

function latestOf({ result, output, progress, script }: Call): string {
  if (script && result && !result.output) return scriptLine(result.text, result.status);
  if (!result) return lastLine(output ?? progress.at(-1) ?? '');
  return result.output ? lastLine(result.output) : (result.text.slice(0, 300).trim().split('\n')[0] ?? '');
}

function placeholderOf(
  { result, approval, question, deferred, child, script, timer }: Call,
  { tone, label }: Look,
): string {
  if (timer) return deferred?.dueAt === undefined ? 'A timer' : `A timer, until ${exactly(deferred.dueAt)}`;
  if (result) return 'No output';
  if (approval) return 'Open it to approve or deny';
  if (question || label === NEEDS_ANSWER) return 'Waiting for an answer, below the last message';
  if (script && tone === 'asking') return 'Waiting for approval, below the last message';
  if (script && tone === 'deferred') return 'Waiting for its calls';
  if (!deferred) return tone === 'running' ? 'Running…' : 'No result yet';
  const waiting = child === undefined ? 'Waiting for its result' : 'Waiting for the sub-agent';
  return deferred.dueAt === undefined ? waiting : `${waiting}, until ${exactly(deferred.dueAt)}`;
}
