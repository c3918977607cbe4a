import type { ComponentChildren } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import type { DecideOptions } from '../../src/client/index.js';
import { revealHidden, type WholeCall } from '../../src/view/index.js';
import type { Actions } from '../conversation/actions.js';
import { Attachment } from '../conversation/attachment.js';
import { exactly } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { useNow } from '../ui/use-now.js';
import { useRemembered } from '../ui/use-remembered.js';
import { AnswerForm, type Outcome } from './answer-form.js';
import { CallDetails } from './call-details.js';
import { latestOf, marksOf, placeholderOf, summaryOf } from './call-lines.js';
import { CallIcon, timeOrState, useLook } from './call-look.js';
import { type DecisionDraft, DecisionForm } from './decision.js';
import { AskedBy, ChildFacts } from './sub-agent.js';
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
  const summary = useMemo(() => summaryOf(call), [call.arguments, approval, result, script, call.child]);
  const latest = useMemo(() => latestOf(call), [result, call.output, call.progress.length]);
  const dueAt = call.timer ? undefined : call.deferred?.dueAt;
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
        {/* The second click on Cancel lands here once the button has gone. */}
        {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button */}
        <summary ref={header} onClick={(event) => event.detail > 1 && event.preventDefault()}>
          <CallIcon call={call} />
          <span class="call-name">{name}</span>
          <span class="call-gist">{summary !== question?.text || quiet ? summary : ''}</span>
          <span class="call-approved">{marksOf(call)}</span>
          <span class="call-time">{timeOrState(call, look, now)}</span>
          <Icon name="right" />
          {!open && (quiet || !question) && <span class="call-latest">{latest || placeholderOf(call, look)}</span>}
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
      {dueAt !== undefined && <p class="call-foot">Deadline: {exactly(dueAt)}</p>}
      {call.child !== undefined && <ChildFacts call={call} id={call.child} open={open} />}
      {call.conversationId !== undefined && <AskedBy id={call.conversationId} />}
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
