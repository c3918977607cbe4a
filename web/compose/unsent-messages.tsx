import { USER_MESSAGE } from '../../src/boxes/box.js';
import type { ConversationView } from '../../src/view/index.js';
import { goTo } from '../session.js';
import { Icon } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { NEW } from './drafts.js';
import { discard, type Place, sendAgain, takeBack, type Unsent, unsentOf, useUnsent } from './outbox.js';

interface Props {
  readonly id: string;
  readonly view: ConversationView;
  /** The conversation does not exist, so a message that is taken back becomes the draft of a new one. */
  readonly missing?: boolean;
}

/** The messages of a conversation that are still in the outbox. */
export function UnsentMessages({ id, view, missing }: Props) {
  const unsent = useUnsent(id).filter((message) => !hasArrived(view, message));
  const isHeld = unsent.some(({ delay }) => delay);
  const edit = (message: Unsent) => {
    takeBack(message, missing ? NEW : id);
    if (missing) goTo();
    else document.querySelector('textarea')?.focus();
  };
  return (
    <>
      {unsent.map((message) => (
        <article key={message.key} class="message user queued unsent" aria-label="Not sent yet">
          <div class="verbatim">
            <LongText text={message.text} />
            {message.files.map((file) => (
              <span key={file.id} class="unsent-file">
                <Icon name="file" /> {file.name}
              </span>
            ))}
          </div>
          <footer>
            <Progress message={message} isHeld={isHeld} onEdit={() => edit(message)} />
          </footer>
        </article>
      ))}
    </>
  );
}

function Progress({ message, isHeld, onEdit }: { message: Unsent; isHeld: boolean; onEdit: () => void }) {
  const { delay, refusal } = message;
  if (delay) return <p role="alert">{delay} Trying again…</p>;
  if (refusal === undefined) return <p>{isHeld ? 'Waiting for the message before it' : 'Sending…'}</p>;
  return (
    <>
      <p class="problem" role="alert">
        Not sent. {refusal}
      </p>
      <button type="button" class="button small" onClick={onEdit}>
        Edit
      </button>
      <button type="button" class="button small" onClick={() => sendAgain(message)}>
        Try again
      </button>
      <button type="button" class="button small" onClick={() => discard(message)}>
        Discard
      </button>
    </>
  );
}

/** Where a message that is sent now will be found. Nothing is known of that before the conversation has loaded. */
export function placeOf(id: string, view: ConversationView, text: string): Place | undefined {
  if (!view.status) return undefined;
  const after = view.lastBoxId;
  const ahead = unsentOf(id).filter((other) => other.text === text && !other.refusal && !hasArrived(view, other));
  return { after, alike: countStored(view, text, after) + ahead.length };
}

/** The events can show a message before the answer to its request comes. It stays in the outbox, but shows only once. */
function hasArrived(view: ConversationView, { text, place, refusal }: Unsent): boolean {
  return place !== undefined && refusal === undefined && countStored(view, text, place.after) > place.alike;
}

function countStored({ boxes, status }: ConversationView, text: string, after: number): number {
  const later = boxes.slice(boxes.findLastIndex(({ id }) => id <= after) + 1);
  const texts = later.flatMap(({ type, contents }) => (type === USER_MESSAGE ? [contents] : []));
  return [...texts, ...(status?.queued ?? [])].filter((stored) => stored === text).length;
}
