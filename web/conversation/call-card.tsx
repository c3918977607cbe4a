import { Fragment } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { type CallState, lastLine, type WholeCall } from '../../src/view/index.js';
import { duration, fieldsOf, gist, uncoloured } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { useNow } from '../ui/use-now.js';
import type { Actions } from './actions.js';
import { Attachment } from './attachment.js';
import { Decision } from './decision.js';

const LOOKS = {
  running: { icon: 'spinner', label: 'Running' },
  asking: { icon: 'pause', label: 'Needs approval' },
  ok: { icon: 'check', label: 'Done' },
  error: { icon: 'cross', label: 'Failed' },
} as const;

export function CallIcon({ state }: { state: CallState }) {
  return (
    <span class={`call-icon is-${state}`} role="img" aria-label={LOOKS[state].label}>
      <Icon name={LOOKS[state].icon} />
    </span>
  );
}

interface Props {
  readonly call: WholeCall;
  readonly state: CallState;
  readonly undecided: string;
  readonly actions: Actions;
}

export function CallCard({ call, state, undecided, actions }: Props) {
  const { callId, name, result } = call;
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? state === 'asking';
  const now = useNow(!result, 100);
  const summary = useMemo(() => gist(call.arguments), [call]);
  const latest = result ? firstLine(result.text) : lastLine(call.output ?? call.progress.at(-1) ?? '');
  // Cancel, Approve and Deny disappear once used, so the keyboard's focus moves to the header first.
  const header = useRef<HTMLElement>(null);
  const cancel = () => {
    header.current?.focus({ preventScroll: true });
    actions.cancel(callId);
  };
  const decide = (approved: boolean) => {
    header.current?.focus({ preventScroll: true });
    actions.decide(callId, approved);
  };
  return (
    <article class={`call is-${state}`} aria-label={`Call of ${name}`}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(!open)}>
        <summary ref={header}>
          <CallIcon state={state} />
          <span class="call-name">{name}</span>
          <span class="call-gist">{summary}</span>
          <span class="call-time">{duration((result?.at ?? now) - call.startedAt)}</span>
          <Icon name="right" />
          {!open && <span class="call-latest">{uncoloured(latest) || (result ? 'No output' : 'Running…')}</span>}
        </summary>
        {open && <CallDetails call={call} />}
      </details>
      {call.files.length > 0 && (
        <div class="call-files">
          {call.files.map((file) => (
            <Attachment key={file.boxId} {...file} actions={actions} />
          ))}
        </div>
      )}
      {state === 'running' && (
        <button type="button" class="button small cancel" onClick={cancel}>
          Cancel
        </button>
      )}
      {state === 'asking' && <Decision undecided={undecided} onDecide={decide} />}
    </article>
  );
}

function CallDetails({ call }: { call: WholeCall }) {
  const { progress, output, result } = call;
  const fields = useMemo(() => fieldsOf(call.arguments), [call]);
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
      {result && <Part title={result.status === 'ok' ? 'Result' : 'Error'} text={result.text || 'No output'} />}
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

function firstLine(text: string): string {
  return text.slice(0, 300).trim().split('\n')[0] ?? '';
}
