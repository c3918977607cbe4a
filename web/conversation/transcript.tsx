import { useContext, useMemo } from 'preact/hooks';
import { readToolBox } from '../../src/boxes/tool-boxes.js';
import type { ConversationStatus } from '../../src/index.js';
import { USER_ATTACHMENT } from '../../src/state/index.js';
import { type Call, type Entry, isThinking, latestThought, wasStopped } from '../../src/view/index.js';
import { CallCard } from '../calls/call-card.js';
import { CallIcon, ContactContext, endingText } from '../calls/call-look.js';
import { WaitingMessages } from '../compose/waiting-messages.js';
import { ScriptCalls } from '../scripts/script-calls.js';
import { exactly } from '../ui/format.js';
import { IconButton } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { Markdown } from '../ui/markdown/markdown.js';
import { type Reveal, Scroller } from '../ui/scroller/scroller.js';
import type { Actions } from './actions.js';
import { Approvals, undecidedIn } from './approvals.js';
import { Attachment } from './attachment.js';
import { CopyReply } from './copy-reply.js';
import { Note } from './note.js';
import type { PageView } from './page-view.js';

interface Props {
  readonly page: PageView;
  readonly status: ConversationStatus;
  readonly actions: Actions;
  readonly reveal?: Reveal;
  readonly onReveal: (reveal: Reveal) => void;
}

export function Transcript(props: Props) {
  const { page, status, actions, reveal } = props;
  const { draft, reasoning, pendingCalls } = page.view;
  const contact = useContext(ContactContext);
  // The draft is a row too, after those of the entries. Earlier rows can load between two renders of this component.
  const rows = {
    get length() {
      return page.rows.length + (page.view.draft ? 1 : 0);
    },
    boxIdAt: (index: number) => page.rows[index]?.box.id ?? page.view.lastBoxId + 1,
  };
  const row = (index: number) => {
    const entry = page.rows[index];
    return { key: page.keyOf(entry), content: <MemoisedRow entry={entry} {...props} /> };
  };
  return (
    <Scroller label="Messages" history={page} rows={rows} row={row} reveal={reveal}>
      {!draft && contact === 'live' && isThinking(status) && (
        <p class="thinking">Thinking… {latestThought(reasoning)}</p>
      )}
      <WaitingMessages page={page} />
      <Approvals calls={[...pendingCalls].filter(hasNoRow)} undecided={undecidedIn(status)} actions={actions} />
    </Scroller>
  );
}

/** Every delta renders the transcript, so an unchanged row returns the same elements, which Preact then skips. */
function MemoisedRow(props: Props & { entry?: Entry }) {
  const { entry, page, status, reveal } = props;
  const call = entry && 'call' in entry ? entry.call : undefined;
  const script = entry?.kind === 'call' ? entry.call.script : undefined;
  const isAtWork = script !== undefined && script.open.size > 0;
  const undecided = call?.approval || call?.question || isAtWork ? undecidedIn(status) : '';
  const changes = [
    entry ?? page.view.draft,
    call?.name,
    call?.approval,
    call?.question,
    call?.approved,
    call?.delayed,
    call?.deferred,
    undecided,
    call?.result,
    call?.output,
    call?.progress.length,
    call?.files.length,
    // Any event can change one of a script's open calls.
    isAtWork && {},
    script?.calls.length,
    script?.counts,
    script && reveal,
  ];
  return useMemo(() => <Row {...props} undecided={undecided} />, changes);
}

function Row({ entry, page, undecided, actions, reveal, onReveal }: Props & { entry?: Entry; undecided: string }) {
  // These are the elements of a stored reply, so that a selection or the focus in them outlasts the draft.
  if (!entry) {
    return (
      <article class="message agent draft" aria-label="Reply in progress">
        <Markdown text={page.view.draft} growing />
      </article>
    );
  }
  switch (entry.kind) {
    case 'call': {
      const { call, box } = entry;
      const own = reveal?.boxId === box.id ? reveal : undefined;
      return (
        <CallCard call={call} undecided={undecided} actions={actions}>
          {call.script && <ScriptCalls script={call.script} reveal={own} undecided={undecided} actions={actions} />}
        </CallCard>
      );
    }
    case 'result': {
      const { call } = entry;
      const tool = readToolBox(entry.box);
      const boxId = tool?.kind === 'result' ? tool.callBoxId : undefined;
      const callId = call.parent && call.callId;
      return (
        <button type="button" class="return" title="Show the call" onClick={() => onReveal({ boxId, callId })}>
          <CallIcon call={call} />
          <span class="call-name">{call.name ?? 'An earlier call'}</span>
          {endingText(call)}
        </button>
      );
    }
    case 'file':
      return (
        <div class={entry.box.type === USER_ATTACHMENT ? 'message user' : 'message'}>
          <Attachment boxId={entry.box.id} file={entry.file} actions={actions} />
        </div>
      );
    case 'search':
    case 'note':
      return <Note title={entry.box.type} text={entry.box.contents} />;
    case 'checkpoint':
      return (
        <Note title={`Summary of boxes 1 to ${entry.checkpoint.through}`} text={entry.checkpoint.summary} folded />
      );
    default: {
      const { kind, box, at } = entry;
      const fork = () => {
        // A message's files are the boxes right after it.
        let last = box.id;
        for (const row of page.rows)
          if (kind === 'user' && row.box.id === last + 1 && row.box.type === USER_ATTACHMENT) last += 1;
        actions.fork(last);
      };
      return (
        <article class={`message ${kind}`} aria-label={kind === 'user' ? 'You' : 'The model'}>
          {kind === 'agent' ? (
            <Markdown text={box.contents} />
          ) : (
            <div class="verbatim">
              <LongText text={box.contents} />
            </div>
          )}
          {wasStopped(box) && <footer>Stopped before its end</footer>}
          <div class="beside" title={exactly(at)}>
            <IconButton icon="fork" label="Fork from here" once onClick={fork} />
          </div>
          {kind === 'agent' && <CopyReply text={box.contents} />}
        </article>
      );
    }
  }
}

/** The calls of scripts and of children have no row of their own. */
function hasNoRow({ parent, conversationId }: Call): boolean {
  return (parent ?? conversationId) !== undefined;
}
