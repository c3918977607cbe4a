import { useEffect, useState } from 'preact/hooks';
import { shortened } from '../../src/base/shortened.js';
import type { ScheduleInfo } from '../../src/client/index.js';
import { lastText, nextText, timingText } from '../../src/interface/schedule-text.js';
import { client, explain } from '../api.js';
import { useRight } from '../rights.js';
import { linkTo } from '../session.js';
import { contextText } from '../ui/format.js';
import { sleep, whileVisible } from '../ui/while-visible.js';

const PAGE = 50;
const READ_EVERY_MS = 2000;
const MESSAGE_CHARS = 400;

/** Every schedule that the user may see, with its last and its next firing. */
export function SchedulesView() {
  const { schedules, hasMore, failure, refresh, showMore } = useSchedules();
  return (
    <div class="schedules">
      {failure !== undefined && (
        <p class="problem" role="alert">
          {schedules ? 'The list is out of date.' : 'The schedules cannot be loaded.'} {failure}
        </p>
      )}
      {schedules?.length === 0 && (
        <p>
          There are no schedules. Ask a model that has the scheduler for one, or run <code>meanwhile schedule</code>.
        </p>
      )}
      {schedules?.map((schedule) => (
        <Schedule key={schedule.id} schedule={schedule} onChange={refresh} />
      ))}
      {hasMore && (
        <button type="button" class="more" onClick={showMore}>
          Show more
        </button>
      )}
    </div>
  );
}

function Schedule({ schedule, onChange }: { schedule: ScheduleInfo; onChange: () => void }) {
  const { id, message, conversation, agent, last, held, byModel } = schedule;
  const mayChange = useRight('schedule');
  const owner = contextText(schedule.context);
  const [failure, setFailure] = useState<string>();
  const change = (work: Promise<boolean>) => {
    setFailure(undefined);
    work.then(onChange, (error) => setFailure(explain(error)));
  };
  const remove = () => {
    if (confirm(`Remove the schedule “${id}”? The work that it has started goes on.`)) change(client.unschedule(id));
  };
  return (
    <article aria-label={`Schedule ${id}`}>
      <header>
        <h2 class="verbatim">{id}</h2>
        {mayChange && held === 'restored' && (
          <button type="button" class="button small primary" onClick={() => change(client.releaseSchedule(id))}>
            Release
          </button>
        )}
        {mayChange && (
          <button type="button" class="button small" onClick={remove}>
            Remove
          </button>
        )}
      </header>
      <p class="verbatim">{shortened(message, MESSAGE_CHARS)}</p>
      <dl>
        <dt>When</dt>
        <dd>
          {timingText(schedule)}
          {byModel && ', set by the model'}
        </dd>
        <dt>Sends to</dt>
        <dd>
          {conversation === undefined ? (
            `a new conversation with the agent ${agent}`
          ) : (
            <a href={linkTo(conversation)}>{conversation}</a>
          )}
        </dd>
        {owner && (
          <>
            <dt>Context</dt>
            <dd>{owner}</dd>
          </>
        )}
        <dt>Next</dt>
        <dd class={held && 'problem'}>{nextText(schedule)}</dd>
        <dt>Last</dt>
        <dd>
          {last?.conversationId ? <a href={linkTo(last.conversationId)}>{lastText(schedule)}</a> : lastText(schedule)}
        </dd>
      </dl>
      {failure !== undefined && (
        <p class="problem" role="alert">
          {failure}
        </p>
      )}
    </article>
  );
}

/** The first schedules. They are read again every few seconds, and at once on `refresh`. */
function useSchedules() {
  const [wanted, setWanted] = useState({ limit: PAGE });
  const [read, setRead] = useState<{ schedules?: ScheduleInfo[]; hasMore?: boolean; failure?: string }>({});
  useEffect(() => {
    const { limit } = wanted;
    return whileVisible(async (signal) => {
      while (!signal.aborted) {
        const outcome = await client.schedules({ limit: limit + 1 }).then(
          (found) => ({ schedules: found.slice(0, limit), hasMore: found.length > limit, failure: undefined }),
          (error) => ({ failure: explain(error) }),
        );
        // After a failure, the last list stays on screen.
        if (!signal.aborted) setRead((before) => ({ ...before, ...outcome }));
        await sleep(READ_EVERY_MS);
      }
    });
  }, [wanted]);
  return {
    ...read,
    refresh: () => setWanted((now) => ({ ...now })),
    showMore: () => setWanted(({ limit }) => ({ limit: limit + PAGE })),
  };
}
