import { Fragment } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { type Call, type CallResult, lastLine, type WholeCall } from '../../src/view/index.js';
import type { Actions } from '../conversation/actions.js';
import { Attachment } from '../conversation/attachment.js';
import { linkTo } from '../session.js';
import { exactly, fieldsOf, gist, uncoloured } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { useNow } from '../ui/use-now.js';
import { CallIcon, endingText, lookOf, timeOrState } from './call-look.js';
import { Decision } from './decision.js';

interface Props {
  readonly call: WholeCall;
  readonly undecided: string;
  readonly actions: Actions;
}

export function CallCard({ call, undecided, actions }: Props) {
  const { callId, name, result } = call;
  const { tone } = lookOf(call);
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? tone === 'asking';
  const now = useNow(!result && !call.deferred, 100);
  const summary = useMemo(() => gist(call.arguments), [call.arguments]);
  const latest = result ? firstLine(result.text) : lastLine(call.output ?? call.progress.at(-1) ?? '');
  // Cancel, Approve and Deny disappear once used, so the keyboard's focus moves to the header first.
  const header = useRef<HTMLElement>(null);
  const cancel = () => {
    header.current?.focus({ preventScroll: true });
    actions.cancel(callId);
  };
  const decide = (approved: boolean) => {
    header.current?.focus({ preventScroll: true });
    actions.decide(call, approved);
  };
  return (
    <article class={`call is-${tone}`} aria-label={`Call of ${name}`}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(!open)}>
        <summary ref={header}>
          <CallIcon call={call} />
          <span class="call-name">{name}</span>
          <span class="call-gist">{summary}</span>
          <span class="call-time">{timeOrState(call, now)}</span>
          <Icon name="right" />
          {!open && <span class="call-latest">{uncoloured(latest) || placeholderOf(call)}</span>}
        </summary>
        {open && <CallDetails call={call} />}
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
      {(tone === 'running' || tone === 'deferred') && (
        <button type="button" class="button small cancel" onClick={cancel}>
          Cancel
        </button>
      )}
      {tone === 'asking' && <Decision undecided={undecided} onDecide={decide} />}
    </article>
  );
}

function CallDetails({ call }: { call: WholeCall }) {
  const { progress, output, result } = call;
  const fields = useMemo(() => fieldsOf(call.arguments), [call.arguments]);
  return (
    <div class="call-details">
      <h2>Arguments</h2>
      {fields.length === 0 && <pre>None</pre>}
      <dl>
        {fields.map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>
              <LongText text={value} />
            </dd>
          </Fragment>
        ))}
      </dl>
      {progress.length > 0 && <Part title="Progress" text={progress.join('\n')} growing />}
      {output && !result && <Part title="Output" text={output} growing />}
      {result?.decision && <Part title="Decision" text={decisionText(result.decision)} />}
      {result && <Part title={resultTitle(call, result)} text={result.text || 'No output'} />}
    </div>
  );
}

function Part({ title, text, growing }: { title: string; text: string; growing?: boolean }) {
  return (
    <>
      <h2>{title}</h2>
      <div class={growing ? 'call-part growing' : 'call-part'}>
        <pre>
          <LongText text={uncoloured(text)} />
        </pre>
      </div>
    </>
  );
}

function ChildLink({ label, id }: { label: string; id: string }) {
  return (
    <p class="call-child">
      {label}: <a href={linkTo(id)}>{id}</a>
    </p>
  );
}

function placeholderOf({ result, deferred, child }: Call): string {
  if (result) return 'No output';
  if (!deferred) return 'Running…';
  const waiting = child === undefined ? 'Waiting for its result' : 'Waiting for the sub-agent';
  return deferred.dueAt === undefined ? waiting : `${waiting}, until ${exactly(deferred.dueAt)}`;
}

function decisionText({ approved, by, reason }: NonNullable<CallResult['decision']>): string {
  return `${approved ? 'Approved' : 'Denied'}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
}

function resultTitle(call: Call, { ending }: CallResult): string {
  if (ending === 'done') return 'Result';
  return ending === 'failed' ? 'Error' : endingText(call);
}

function firstLine(text: string): string {
  return text.slice(0, 300).trim().split('\n')[0] ?? '';
}
