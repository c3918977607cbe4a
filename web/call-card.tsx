import { Fragment } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Actions } from './actions.js';
import { Attachment } from './attachment.js';
import { duration, fieldsOf, gist } from './format.js';
import { Icon } from './icon.js';
import { useNow } from './live.js';
import { LongText } from './long-text.js';
import type { Call, CallState } from './thread.js';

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

export function CallCard({ call, state, actions }: { call: Call; state: CallState; actions: Actions }) {
  const { callId, name, result } = call;
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? state === 'asking';
  const now = useNow(!result, 100);
  const summary = useMemo(() => gist(call.arguments), [call]);
  const latest = result ? firstLine(result.text) : lastLine(call.output ?? call.progress.at(-1) ?? '');
  return (
    <article class={`call is-${state}`} aria-label={`Call of ${name}`}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(!open)}>
        <summary>
          <CallIcon state={state} />
          <span class="call-name">{name}</span>
          <span class="call-gist">{summary}</span>
          <span class="call-time">{duration((result?.at ?? now) - call.startedAt)}</span>
          <Icon name="right" />
          {!open && <span class="call-latest">{latest || (result ? 'No output' : 'Running…')}</span>}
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
        <button type="button" class="button small cancel" onClick={() => actions.cancel(callId)}>
          Cancel
        </button>
      )}
      {state === 'asking' && (
        <footer>
          <span>It runs only if you approve.</span>
          <button type="button" class="button" onClick={() => actions.decide(callId, false)}>
            Deny
          </button>
          <button type="button" class="button primary" onClick={() => actions.decide(callId, true)}>
            Approve
          </button>
        </footer>
      )}
    </article>
  );
}

function CallDetails({ call }: { call: Call }) {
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
      {progress.length > 0 && <Part title="Progress" text={progress.join('\n')} />}
      {output && !result && <Part title="Output" text={output} />}
      {result && <Part title={result.status === 'ok' ? 'Result' : 'Error'} text={result.text || 'No output'} />}
    </div>
  );
}

function Part({ title, text }: { title: string; text: string }) {
  return (
    <>
      <h2>{title}</h2>
      <pre>
        <LongText text={text} />
      </pre>
    </>
  );
}

function firstLine(text: string): string {
  return text.slice(0, 300).trim().split('\n')[0] ?? '';
}

function lastLine(text: string): string {
  return (
    text
      .slice(-300)
      .trim()
      .split(/[\r\n]/)
      .at(-1) ?? ''
  );
}
