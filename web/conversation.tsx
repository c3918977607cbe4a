import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { ConversationInfo, Usage } from '../src/index.js';
import { actionsOn } from './actions.js';
import { Composer } from './composer.js';
import { count } from './format.js';
import { IconButton } from './icon.js';
import { useThread } from './live.js';
import { RawBoxes } from './raw-boxes.js';
import type { Reveal } from './scroller.js';
import { StateLabel } from './state-label.js';
import type { Call } from './thread.js';
import { Timeline } from './timeline.js';
import { Transcript } from './transcript.js';

interface Props {
  readonly id: string;
  /** Its entry in the list, which alone tells when it is paused. */
  readonly listed?: ConversationInfo;
  readonly menu: ComponentChildren;
  readonly onState: (state: string) => void;
}

export function Conversation({ id, listed, menu, onState }: Props) {
  const { thread, link, info } = useThread(id);
  const [problem, setProblem] = useState<string>();
  const [raw, setRaw] = useState(false);
  const [reveal, setReveal] = useState<Reveal>();
  const actions = useMemo(() => actionsOn(id, setProblem), [id]);
  const status = link === 'missing' ? undefined : thread.status;
  const title = listed?.title || info?.title || id;
  const paused = listed?.paused ?? false;
  const undecided = status?.calls.filter(({ approval }) => approval) ?? [];
  const working = status !== undefined && (status.state === 'running' || status.calls.length > 0);

  const state = `${status?.state} ${status?.calls.length} ${undecided.length}`;
  useEffect(() => onState(state), [state]);
  useEffect(() => {
    document.title = `${title} · Meanwhile`;
    return () => {
      document.title = 'Meanwhile';
    };
  }, [title]);

  const showCall = (call?: Call) => {
    setRaw(false);
    // A list acts only on the requests that come once it is there.
    requestAnimationFrame(() => setReveal({ row: call?.entry }));
  };

  return (
    <main>
      <header class="top">
        {menu}
        <div class="heading">
          <h1 title={id}>{title}</h1>
          <span role="status">{status && <StateLabel status={status} paused={paused} />}</span>
          {status && <Tokens usage={status.usage} />}
        </div>
        {status && (
          <>
            <IconButton icon="boxes" label="Raw boxes" pressed={raw} onClick={() => setRaw(!raw)} />
            <IconButton icon="download" label="Export" onClick={actions.export} />
            <IconButton icon="trash" label="Delete" onClick={actions.erase} />
          </>
        )}
      </header>
      {status ? (
        <>
          <Timeline thread={thread} status={status} onPick={showCall} />
          {raw ? (
            <RawBoxes boxes={thread.boxes} actions={actions} reveal={reveal} />
          ) : (
            <Transcript {...{ thread, status, actions, reveal }} onReveal={setReveal} />
          )}
          <p class="unseen" aria-live="polite">
            {thread.lastReply.slice(0, 1000)}
          </p>
        </>
      ) : (
        <p class="placeholder">{link === 'missing' ? 'There is no such conversation.' : 'Loading…'}</p>
      )}
      <div class="dock">
        {link === 'lost' && <Notice look="quiet" title="Reconnecting…" text="Everything so far is stored." />}
        {problem && (
          <Notice
            look="error"
            title="That did not work"
            text={problem}
            action={['Dismiss', () => setProblem(undefined)]}
          />
        )}
        {status?.stall && (
          <Notice
            look="error"
            title={`Stalled: ${status.stall.code}`}
            text={status.stall.message}
            action={['Retry', actions.retry]}
          />
        )}
        {paused && working && !status.stall && (
          <Notice look="quiet" title="Paused" text="No process is doing its work." action={['Resume', actions.retry]} />
        )}
        {undecided[0] && (
          <Notice
            look="asking"
            title={
              undecided.length === 1 ? `${undecided[0].name} needs approval` : `${undecided.length} calls need approval`
            }
            action={['Review', () => showCall(thread.calls.get(undecided[0]?.callId ?? ''))]}
          />
        )}
        {link !== 'missing' && (
          <Composer
            id={id}
            placeholder={working ? 'Keep talking…' : 'Send a message'}
            onSent={() => setReveal({})}
            onStop={working ? actions.stop : undefined}
          />
        )}
      </div>
    </main>
  );
}

function Tokens({ usage: { inputTokens, cachedInputTokens, outputTokens } }: { usage: Usage }) {
  return (
    <span class="tokens" title={`${inputTokens} input tokens (${cachedInputTokens} cached), ${outputTokens} output`}>
      {count(inputTokens + outputTokens)} tokens
      <span>
        : {count(inputTokens)} in, {count(outputTokens)} out
      </span>
    </span>
  );
}

interface NoticeProps {
  readonly look: 'quiet' | 'asking' | 'error';
  readonly title: string;
  readonly text?: string;
  readonly action?: readonly [label: string, run: () => void];
}

function Notice({ look, title, text, action }: NoticeProps) {
  return (
    <div class={`notice is-${look}`} role="alert">
      <p>
        <strong>{title}</strong> {text}
      </p>
      {action && (
        <button type="button" class="button small" onClick={action[1]}>
          {action[0]}
        </button>
      )}
    </div>
  );
}
