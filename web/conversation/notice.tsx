import type { ComponentChildren } from 'preact';
import type { Retry } from '../../src/view/index.js';
import { duration } from '../ui/format.js';
import { useNow } from '../ui/use-now.js';

interface NoticeProps {
  readonly look: 'quiet' | 'asking' | 'error';
  readonly title: string;
  readonly text?: ComponentChildren;
  readonly action?: readonly [label: string, run: () => void];
}

export function Notice({ look, title, text, action }: NoticeProps) {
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

/** Says why a turn failed, and counts down to its next try. */
export function RetryNotice({ retry, onRetry }: { retry: Retry; onRetry: () => void }) {
  const seconds = Math.ceil((retry.at - useNow(true, 1000)) / 1000);
  if (retry.code === 'store_failed')
    return <Notice look="asking" title="Waiting for the store" text={`${retry.message} The work resumes by itself.`} />;
  // A screen reader would otherwise read the whole alert again every second.
  const text = (
    <>
      {retry.message}{' '}
      <span role="timer" aria-live="off">
        Trying again {seconds > 0 ? `in ${duration(seconds * 1000).replace('.0', '')}` : 'now'}.
      </span>
    </>
  );
  return <Notice look="asking" title={`The turn failed: ${retry.code}`} text={text} action={['Retry', onRetry]} />;
}
