import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Call, ConversationInfo, OpenCall } from '../../src/client/index.js';
import { actionsOn, type Problem } from '../conversation/actions.js';
import { Approvals, undecidedIn } from '../conversation/approvals.js';
import { Notice } from '../conversation/notice.js';
import { titleOf } from '../conversation/notices.js';
import { linkTo } from '../session.js';
import { contextText, exactly } from '../ui/format.js';
import { waitsSince } from './read-waiting.js';
import { useWaiting } from './use-waiting.js';

/** Every open request for approval, every open question and every stall, each with its buttons. */
export function NeedsYouView() {
  const { waiting, failure, refresh, showMore } = useWaiting();
  const conversations = waiting?.conversations ?? [];
  // A conversation can have gone by the time that its button's action fails.
  const [failed, setFailed] = useState<{ id: string; problem: Problem }>();
  const dismiss = () => setFailed(undefined);
  const failureNotice = failed && <Notice look="error" {...failed.problem} action={['Dismiss', dismiss]} />;
  const isFailedShown = conversations.some(({ id }) => id === failed?.id);
  // A request that comes or goes anywhere can move the buttons of all the others.
  const undecided = `${failure} ${failed?.id} ${conversations.map(({ id, status }) => `${id} ${status.state} ${undecidedIn(status)}`)}`;

  // A conversation that has been dealt with goes, and the keyboard moves on to the one that takes its place.
  const list = useRef<HTMLDivElement>(null);
  const sections = () => [...(list.current?.querySelectorAll(':scope > section') ?? [])];
  const focused = sections().findIndex((section) => section.contains(document.activeElement));
  useLayoutEffect(() => {
    if (focused < 0 || document.activeElement !== document.body) return;
    const next = sections()[focused] ?? sections().at(-1);
    (next?.querySelector('a') ?? list.current?.closest('main'))?.focus();
  });

  return (
    <div class="needs-you" ref={list}>
      {failure !== undefined && (
        <p class="problem" role="alert">
          {waiting ? 'This is out of date.' : 'This cannot be loaded.'} {failure}
        </p>
      )}
      {!isFailedShown && failureNotice}
      <p role="status">{waiting && summaryOf(conversations.length, waiting.hasMore)}</p>
      {conversations.map((info) => {
        const { id, title, status } = info;
        const report = (problem?: Problem) => setFailed(problem && { id, problem });
        const actions = actionsOn(id, report, { done: refresh });
        return (
          <section key={id}>
            <header>
              <h2 dir="auto">
                <a href={linkTo(id)}>{title || id}</a>
              </h2>
              {factsOf(info)}
            </header>
            {status.stall && (
              <Notice
                look="error"
                title={titleOf(status.stall)}
                text={status.stall.message}
                action={['Retry', actions.retry]}
              />
            )}
            <Approvals calls={status.calls.map(callOf)} undecided={undecided} actions={actions} />
            {failed?.id === id && failureNotice}
          </section>
        );
      })}
      {waiting?.hasMore && (
        <button type="button" class="more" onClick={showMore}>
          Show more
        </button>
      )}
    </div>
  );
}

function summaryOf(count: number, hasMore: boolean): string {
  if (hasMore) return 'These conversations wait for you, and there are older ones.';
  if (count === 0) return 'Nothing needs you. Approvals, questions and stalls appear here.';
  return count === 1 ? 'One conversation waits for you.' : `${count} conversations wait for you.`;
}

function factsOf(info: ConversationInfo): string {
  const agent = info.agent !== 'default' && `${info.parent === undefined ? 'Agent' : 'Sub-agent'}: ${info.agent}`;
  return [agent, contextText(info.context), `Since ${exactly(waitsSince(info))}`].filter(Boolean).join(' · ');
}

function callOf({ callId, name, calledAt, approval, question, parent, conversationId }: OpenCall): Call {
  return { callId, name, startedAt: calledAt, approval, question, parent, conversationId, progress: [], files: [] };
}
