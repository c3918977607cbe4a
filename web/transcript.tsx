import { useMemo } from 'preact/hooks';
import type { ChatBox, ConversationStatus } from '../src/index.js';
import { readCheckpoint, USER_ATTACHMENT } from '../src/state/index.js';
import type { Actions } from './actions.js';
import { Attachment } from './attachment.js';
import { CallCard, CallIcon } from './call-card.js';
import { duration, exactly } from './format.js';
import { IconButton } from './icon.js';
import { LongText } from './long-text.js';
import { Markdown } from './markdown.js';
import { type Reveal, Scroller } from './scroller.js';
import { type Entry, stateOf, type Thread } from './thread.js';

interface Props {
  readonly thread: Thread;
  readonly status: ConversationStatus;
  readonly actions: Actions;
  readonly reveal?: Reveal;
  readonly onReveal: (reveal: Reveal) => void;
}

export function Transcript(props: Props) {
  const { thread, status, reveal } = props;
  const row = (index: number) => {
    const entry = thread.entries[index];
    return entry && <StillRow entry={entry} {...props} />;
  };
  return (
    <Scroller label="Messages" rows={thread.entries.length} row={row} reveal={reveal}>
      {thread.draft ? (
        <div class="message agent draft">
          <Markdown text={thread.draft} />
        </div>
      ) : (
        status.state === 'running' && <p class="thinking">Thinking…</p>
      )}
      {status.queued.map((text, index) => (
        <div key={index} class="message user queued">
          <div class="verbatim">
            <LongText text={text || 'An attachment'} />
          </div>
          <footer>Queued for the model's next step</footer>
        </div>
      ))}
    </Scroller>
  );
}

/** Every delta renders the transcript, so a row that has not changed gives back the same elements, which Preact skips. */
function StillRow(props: Props & { entry: Entry }) {
  const { entry, status } = props;
  const call = 'call' in entry ? entry.call : undefined;
  const state = call && stateOf(call, status);
  const undecided = state === 'asking' ? status.calls.flatMap((open) => (open.approval ? open.callId : [])).join() : '';
  const changes = [state, undecided, call?.result, call?.output, call?.progress.length, call?.files.length];
  return useMemo(() => <Row {...props} undecided={undecided} />, [entry, ...changes]);
}

function Row({ entry, thread, status, undecided, actions, onReveal }: Props & { entry: Entry; undecided: string }) {
  switch (entry.kind) {
    case 'call':
      return <CallCard call={entry.call} state={stateOf(entry.call, status)} undecided={undecided} actions={actions} />;
    case 'return': {
      const { name, result, startedAt, entry: row } = entry.call;
      return (
        <button type="button" class="return" title="Show the call" onClick={() => onReveal({ row })}>
          <CallIcon state={stateOf(entry.call, status)} />
          <span class="call-name">{name}</span>
          {result?.status === 'ok' ? 'finished' : 'failed'} after {duration((result?.at ?? startedAt) - startedAt)}
        </button>
      );
    }
    case 'file':
      return (
        <div class={entry.box.type === USER_ATTACHMENT ? 'message user' : 'message'}>
          <Attachment boxId={entry.box.id} file={entry.file} actions={actions} />
        </div>
      );
    case 'note':
      return <Note box={entry.box} />;
    default: {
      const { kind, box, at } = entry;
      const fork = () => {
        // A message's files are the boxes right after it.
        let last = box.id;
        while (kind === 'user' && thread.boxes[last]?.type === USER_ATTACHMENT) last += 1;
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
          <aside title={exactly(at)}>
            <IconButton icon="fork" label="Fork from here" onClick={fork} />
          </aside>
        </article>
      );
    }
  }
}

/** A System Message, a checkpoint, or a box of a type that this page does not know. */
function Note({ box }: { box: ChatBox }) {
  const checkpoint = readCheckpoint(box);
  return (
    <details class="note" open={!checkpoint}>
      <summary>{checkpoint ? `Summary of boxes 1 to ${checkpoint.through}` : box.type}</summary>
      <div class="verbatim">
        <LongText text={checkpoint?.summary ?? box.contents} />
      </div>
    </details>
  );
}
