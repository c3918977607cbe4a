import type { ComponentChildren } from 'preact';
import { USER_MESSAGE } from '../../src/boxes/box.js';
import type { ConversationView } from '../../src/view/index.js';
import { goTo } from '../session.js';
import { Icon } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { NEW } from './drafts.js';
import {
  discard,
  type Outgoing,
  type Place,
  sendAgain,
  starts,
  storedOf,
  takeBack,
  type Unsent,
  unsentOf,
  useStored,
  useUnsent,
} from './outbox.js';

interface Props {
  readonly id: string;
  readonly view: ConversationView;
  /** The conversation does not exist, so a message that is taken back becomes the draft of a new one. */
  readonly missing?: boolean;
}

/** The messages of a conversation that this browser has sent or is sending, until its events show them. */
export function UnsentMessages({ id, view, missing }: Props) {
  const unsent = useUnsent(id).filter((message) => message.refusal !== undefined || !hasArrived(view, message));
  // One with no place cannot be told from the others, so it shows only until the conversation loads.
  const stored = useStored(id).filter(
    (message) => !missing && (message.place || !view.status) && !hasArrived(view, message),
  );
  const isHeld = unsent.some(({ delay }) => delay);
  const edit = (message: Unsent) => {
    takeBack(message, missing ? NEW : id);
    if (missing) goTo();
    else document.querySelector('textarea')?.focus();
  };
  return (
    <>
      {stored.map((message) => (
        <Bubble key={message.key} message={message} label="Sent">
          <p>Sent</p>
        </Bubble>
      ))}
      {unsent.map((message) => (
        <Bubble key={message.key} message={message} label="Not sent yet">
          <Progress message={message} isHeld={isHeld} onEdit={() => edit(message)} />
        </Bubble>
      ))}
    </>
  );
}

function Bubble({ message, label, children }: { message: Outgoing; label: string; children: ComponentChildren }) {
  return (
    <article class="message user queued unsent" aria-label={label}>
      <div class="verbatim">
        <LongText text={message.text} />
        {message.files.map((file) => (
          <span key={file.id} class="unsent-file">
            <Icon name="file" /> {file.name}
          </span>
        ))}
      </div>
      <footer>{children}</footer>
    </article>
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

/** Where a message that is sent now will be found. Nothing is known of that while an old conversation loads. */
export function placeOf(id: string, view: ConversationView, text: string): Place | undefined {
  if (!view.status && !starts.rows.has(id)) return undefined;
  const after = view.lastBoxId;
  const outgoing = [...storedOf(id).filter(({ place }) => place), ...unsentOf(id).filter(({ refusal }) => !refusal)];
  const ahead = outgoing.filter((other) => other.text === text && !hasArrived(view, other));
  return { after, alike: countStored(view, text, after) + ahead.length };
}

/** The events can show a message before the answer to its request comes. It stays in the outbox, but shows only once. */
function hasArrived(view: ConversationView, { text, place }: Outgoing): boolean {
  return place !== undefined && countStored(view, text, place.after) > place.alike;
}

function countStored({ boxes, status }: ConversationView, text: string, after: number): number {
  const later = boxes.slice(boxes.findLastIndex(({ id }) => id <= after) + 1);
  const texts = later.flatMap(({ type, contents }) => (type === USER_MESSAGE ? [contents] : []));
  return [...texts, ...(status?.queued ?? [])].filter((stored) => stored === text).length;
}
