import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { ConversationInfo, OpenCall, Usage } from '../../src/index.js';
import { type Call, isBusy } from '../../src/view/index.js';
import { ContactContext } from '../calls/call-look.js';
import { Composer } from '../compose/composer.js';
import { draftOf, isEmpty } from '../compose/drafts.js';
import { sendDraft, starts, storedOf } from '../compose/outbox.js';
import { askToStop } from '../compose/stops.js';
import { placeOf, WaitingMessages } from '../compose/waiting-messages.js';
import { useRight } from '../rights.js';
import { countOpen } from '../scripts/open-calls.js';
import { useStoreDown } from '../store-health.js';
import { Timeline } from '../timeline/timeline.js';
import { count } from '../ui/format.js';
import { IconButton } from '../ui/icon.js';
import type { Reveal } from '../ui/scroller/scroller.js';
import { useEarlier } from '../ui/scroller/use-earlier.js';
import { SkipLink } from '../ui/skip-link.js';
import { StateLabel } from '../ui/state-label.js';
import { actionsOn, type Problem } from './actions.js';
import { Heading } from './heading.js';
import { Instructions } from './instructions.js';
import { Notices } from './notices.js';
import { RawBoxes } from './raw-boxes.js';
import { Transcript } from './transcript.js';
import { useConversation } from './use-conversation.js';
import { useManagement } from './use-management.js';
import { WorkspaceChanges } from './workspace-changes.js';

interface Props {
  readonly id: string;
  /** Its latest description. The event stream does not say whether it is paused, but this does. */
  readonly listed?: ConversationInfo;
  readonly menu: ComponentChildren;
  /** Its entry in the list of conversations is out of date. */
  readonly onChange: () => void;
}

export function Conversation({ id, listed, menu, onChange }: Props) {
  const starting = starts.useRows().has(id);
  const storeDown = useStoreDown();
  const { page, connection, info } = useConversation(id, starting);
  const [problem, setProblem] = useState<Problem>();
  const [raw, setRaw] = useState(false);
  const mayReadInstructions = useRight('instructions');
  const [instructionsAt, setInstructionsAt] = useState<number>();
  const [reveal, setReveal] = useState<Reveal>();
  const status = connection === 'missing' ? undefined : page.view.status;
  const title = listed?.title || info?.title || (starting ? 'New conversation' : id);
  const manage = useManagement(id, title, setProblem, onChange);
  const actions = useMemo(() => actionsOn(id, setProblem, { fork: manage.fork }), [id]);
  const paused = listed?.paused ?? false;
  const contact = connection === 'lost' ? 'lost' : paused ? 'paused' : 'live';
  const working = status !== undefined && isBusy(status);
  // An open call has its lane and its card, however long ago it began.
  useEarlier(page, status?.calls[0]?.boxId);

  // A script's calls come and go too fast to read the list again for each.
  const { running, waiting, asks } = countOpen(status?.calls ?? []);
  const state = `${status?.state} ${running} ${waiting} ${asks} ${status?.retry?.at}`;
  useEffect(onChange, [state]);
  useEffect(() => {
    document.title = `${title} · Meanwhile`;
    return () => {
      document.title = 'Meanwhile';
    };
  }, [title]);

  const show = (next: Reveal) => {
    setRaw(false);
    // A list ignores a request made before it is mounted, so this waits for the switch from the raw boxes.
    requestAnimationFrame(() => setReveal(next));
  };
  const showCall = ({ callId, parent }: Call, tool?: string) =>
    show({ boxId: page.boxOf(parent ?? callId), callId: parent && callId, tool });
  const review = ({ callId, boxId, parent, conversationId }: OpenCall) =>
    show((parent ?? conversationId) === undefined ? { boxId } : { callId });

  const send = (text: string) => {
    sendDraft(id, placeOf(page, text));
    setReveal({});
  };
  const stop = () => {
    const messageIds = [...page.queue.messages, ...storedOf(id)].flatMap((message) => message.id ?? []);
    const seen = { boxId: page.view.lastBoxId, messageIds };
    askToStop(id, { title, incarnation: info?.incarnation ?? '', seen }, connection === 'live');
  };

  return (
    <main>
      <header class="top">
        {menu}
        <Heading title={title} info={listed ?? info} onRename={status && manage.rename}>
          <span role="status">
            {manage.underWay.join(' ') ||
              (storeDown || contact === 'lost' ? (
                <span class="state is-quiet">{storeDown ? 'No database' : 'No connection'}</span>
              ) : (
                status && <StateLabel status={status} paused={paused} />
              ))}
          </span>
          {status && <Tokens usage={status.usage} />}
        </Heading>
        {status && (
          <>
            {mayReadInstructions && (
              <IconButton
                icon="file"
                label="Instructions"
                disabled={page.view.lastBoxId === 0}
                onClick={() => setInstructionsAt(page.view.lastBoxId)}
              />
            )}
            {(listed ?? info)?.parent === undefined && <WorkspaceChanges id={id} />}
            <IconButton icon="boxes" label="Raw boxes" pressed={raw} onClick={() => setRaw(!raw)} />
            <IconButton icon="download" label="Export" once onClick={manage.export} />
            <IconButton icon="trash" label="Delete" once onClick={manage.erase} />
          </>
        )}
      </header>
      {status ? (
        <ContactContext.Provider value={contact}>
          <SkipLink label="Skip the messages" to=".dock" />
          <Timeline
            history={page}
            stretches={page.stretches.all}
            retriedAt={page.retriedAt}
            status={status}
            onPick={showCall}
          />
          {raw ? (
            <RawBoxes page={page} actions={actions} reveal={reveal} onInstructions={setInstructionsAt} />
          ) : (
            <Transcript {...{ page, status, actions, reveal }} onReveal={setReveal} />
          )}
          <p class="unseen" aria-live="polite">
            {page.lastReply.slice(0, 1000)}
          </p>
        </ContactContext.Provider>
      ) : (
        <div class="no-history">
          <WaitingMessages page={page} missing={starting || connection === 'missing'} />
          {!starting && (
            <p class="placeholder">{connection === 'missing' ? 'There is no such conversation.' : 'Loading…'}</p>
          )}
        </div>
      )}
      {instructionsAt !== undefined && (
        <Instructions id={id} at={instructionsAt} onClose={() => setInstructionsAt(undefined)} />
      )}
      <div class="dock">
        <Notices
          {...{ status, contact, storeDown, problem, actions }}
          view={page.view}
          onDismiss={() => setProblem(undefined)}
          onReview={review}
        />
        {(connection !== 'missing' || !isEmpty(draftOf(id))) && (
          <Composer
            id={id}
            placeholder={working ? 'Keep talking…' : 'Send a message'}
            onSend={send}
            onStop={working ? stop : undefined}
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
