import { AGENT_RESPONSE, type ChatBox, SYSTEM_MESSAGE } from '../../src/boxes/box.js';
import type { ConversationStatus, OpenCall, StallCode } from '../../src/client/index.js';
import { type ConversationView, isBusy, type Retry } from '../../src/view/index.js';
import type { Contact } from '../calls/call-look.js';
import { useUnsent } from '../compose/outbox.js';
import { stops } from '../compose/stops.js';
import { duration, numberOf } from '../ui/format.js';
import { useNow } from '../ui/use-now.js';
import type { Actions, Problem } from './actions.js';
import { Notice } from './notice.js';

const STORE_WAIT = 'Waiting for the store';
const TURN_FAILED = 'The model could not answer';
const FAILURES: Readonly<Record<StallCode, string>> = {
  not_signed_in: 'Not signed in',
  usage_limit: 'The usage limit is reached',
  rate_limited: 'Too many requests',
  unknown_model: 'The model is not available',
  context_overflow: 'Too much for the model to read',
  provider_unreachable: 'The provider cannot be reached',
  provider_error: 'The provider had an error',
  provider_refused: 'The provider refused',
  output_limit: 'The reply was too long',
  turn_failed: TURN_FAILED,
  turn_timeout: 'The reply took too long',
  runaway: 'The model was halted',
  instructions_failed: 'Its instructions could not be loaded',
  tools_failed: 'Its tools could not be loaded',
  budget_exceeded: 'The budget is used up',
  checkpoint_failed: 'The history could not be summarised',
  crash_loop: 'The server kept crashing',
  restored: 'Restored from a backup',
  unknown_agent: 'Its agent no longer exists',
  codex_missing: 'Codex cannot be started',
  codex_exited: 'Codex ended unexpectedly',
  codex_timeout: 'Codex does not answer',
  codex_protocol: 'Codex gave an unreadable answer',
  codex_refused: 'Codex refused',
  store_failed: 'The conversation could not be saved',
  store_damaged: 'The stored conversation is damaged',
  limit_exceeded: 'The history is too large to load',
};

interface Props {
  readonly status?: ConversationStatus;
  readonly contact: Contact;
  readonly problem?: Problem;
  readonly storeDown: boolean;
  readonly view: ConversationView;
  readonly actions: Actions;
  readonly onDismiss: () => void;
  readonly onReview: (call: OpenCall) => void;
}

/** What keeps a conversation from going on, each with the button that helps. */
export function Notices(props: Props) {
  const { status, contact, storeDown, view, problem, actions, onDismiss } = props;
  const hasUnsent = useUnsent(actions.id).length > 0;
  const stop = stops.useRows().get(actions.id);
  const unstored = [
    view.draft && 'The unfinished reply is not stored. If the server has crashed, the model will write it again.',
    hasUnsent && 'What you sent is kept here until the server has it.',
  ].filter(Boolean);
  return (
    <>
      {problem && <Notice look="error" title={problem.title} text={problem.text} action={['Dismiss', onDismiss]} />}
      {stop && (stop.delay !== undefined || storeDown || contact === 'lost') && (
        <Notice
          look="asking"
          title="Not stopped yet"
          text="It stops as soon as it can, unless a newer message has come by then."
        />
      )}
      {storeDown ? (
        <Notice
          look="asking"
          title={STORE_WAIT}
          text="The server is running, but its database is down. The work resumes by itself."
        />
      ) : contact === 'lost' ? (
        <Notice look="quiet" title="Reconnecting…" text={unstored.join(' ') || 'The messages so far are stored.'} />
      ) : (
        status && <StatusNotices {...props} status={status} />
      )}
    </>
  );
}

function StatusNotices({ status, contact, view, actions, onReview }: Props & { status: ConversationStatus }) {
  const { stall, retry, stopped, calls } = status;
  const paused = contact === 'paused';
  const goOn = ['Go on', () => actions.goOn(view.lastBoxId)] as const;
  const undecided = calls.filter(({ approval }) => approval);
  const [first] = undecided;
  const asking = calls.filter(({ question }) => question);
  const [asker] = asking;
  return (
    <>
      {stall && <Notice look="error" title={titleOf(stall)} text={stall.message} action={['Retry', actions.retry]} />}
      {retry && !paused && <RetryNotice retry={retry} onRetry={actions.retry} />}
      {paused && isBusy(status) && !stall && (
        <Notice look="quiet" title="Paused" text="No process is doing its work." action={['Resume', actions.retry]} />
      )}
      {stopped && (
        <Notice look="quiet" title="Stopped" text="The model answers nothing until your next message." action={goOn} />
      )}
      {status.state === 'quiet' && !stopped && endsUnanswered(view.boxes) && (
        <Notice look="quiet" title="Not answered yet" text="The history ends before the model's reply." action={goOn} />
      )}
      {first && (
        <Notice
          look="asking"
          title={
            undecided.length === 1
              ? `${first.name} needs approval`
              : `${numberOf(undecided.length)} calls need approval`
          }
          action={['Review', () => onReview(first)]}
        />
      )}
      {asker && (
        <Notice
          look="asking"
          title={asking.length === 1 ? 'A question waits for you' : `${numberOf(asking.length)} questions wait for you`}
          action={['Show', () => onReview(asker)]}
        />
      )}
    </>
  );
}

/** A turn always ends with an Agent Response, which a fork or an import may lack. A note may follow it. */
function endsUnanswered(boxes: readonly ChatBox[]): boolean {
  const last = boxes.findLast(({ type }) => type !== SYSTEM_MESSAGE);
  return last !== undefined && last.type !== AGENT_RESPONSE;
}

/** Says why a turn failed, and counts down to its next try. */
function RetryNotice({ retry, onRetry }: { retry: Retry; onRetry: () => void }) {
  const seconds = Math.ceil((retry.at - useNow(true, 1000)) / 1000);
  if (retry.code === 'store_failed')
    return <Notice look="asking" title={STORE_WAIT} text={`${retry.message} The work resumes by itself.`} />;
  // A screen reader would otherwise read the whole alert again every second.
  const text = (
    <>
      {retry.message}{' '}
      <span role="timer" aria-live="off">
        Trying again {seconds > 0 ? `in ${duration(seconds * 1000).replace('.0', '')}` : 'now'}.
      </span>
    </>
  );
  return <Notice look="asking" title={titleOf(retry)} text={text} action={['Retry', onRetry]} />;
}

/** A newer server may have codes that this page does not know. */
export function titleOf({ code }: { code: StallCode }): string {
  return FAILURES[code] ?? TURN_FAILED;
}
