import type { ComponentChildren } from 'preact';
import { USER_MESSAGE } from '../../src/boxes/box.js';
import { readMessageId } from '../../src/boxes/message.js';
import type { ConversationView } from '../../src/view/index.js';
import { Icon } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import {
  discard,
  isTakenBack,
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
  withdraw,
  withdrawQueued,
} from './outbox.js';
import type { Queue, QueuedMessage } from './queue.js';

/** What the page's events have shown of a conversation. */
interface Shown {
  readonly id: string;
  readonly view: ConversationView;
  readonly queue: Queue;
}

interface Props {
  readonly page: Shown;
  /** The conversation does not exist, so a message that is taken back becomes the draft of a new one. */
  readonly missing?: boolean;
}

/** The messages that are not in history yet: those that the server has queued, and those that this browser is sending. */
export function WaitingMessages({ page, missing }: Props) {
  const { id, view, queue } = page;
  // A message that its owner has yet to collect is only in the status.
  const posted = view.status?.queued.slice(queue.messages.length).map((text) => ({ text, fileNames: [] })) ?? [];
  const queued: QueuedMessage[] = missing ? [] : [...queue.messages.filter((each) => !isTakenBack(each)), ...posted];
  const unsent = useUnsent(id).filter((message) => message.refusal !== undefined || !hasArrived(page, message));
  // One with no place cannot be told from the others, so it shows only until the conversation loads.
  const stored = useStored(id).filter(
    (message) => !missing && (message.place || !view.status) && !hasArrived(page, message),
  );
  const isHeld = unsent.some(({ delay }) => delay);
  return (
    <>
      {queued.map((message, index) => (
        <Bubble key={message.id ?? index} {...message} label="Queued">
          <p>Queued for the model's next step</p>
          {message.id !== undefined && <Action label="Withdraw" run={() => withdrawQueued(id, message)} />}
        </Bubble>
      ))}
      {stored.map((message) => (
        <Bubble key={message.key} {...contentsOf(message)} label="Sent">
          <p>Sent</p>
        </Bubble>
      ))}
      {unsent.map((message) => (
        <Bubble key={message.key} {...contentsOf(message)} label="Not sent yet">
          <Progress message={message} isHeld={isHeld} onEdit={() => takeBack(message, missing)} />
        </Bubble>
      ))}
    </>
  );
}

function contentsOf({ text, files, queued }: Outgoing & Pick<Unsent, 'queued'>): QueuedMessage {
  return { text, fileNames: queued?.fileNames ?? files.map(({ name }) => name) };
}

function Bubble({ text, fileNames, label, children }: QueuedMessage & { label: string; children: ComponentChildren }) {
  return (
    <article class="message user queued unsent" aria-label={label}>
      <div class="verbatim">
        <LongText text={text || (fileNames.length > 0 ? '' : 'An attachment')} />
        {fileNames.map((name, index) => (
          <span key={index} class="unsent-file">
            <Icon name="file" /> {name}
          </span>
        ))}
      </div>
      <footer>{children}</footer>
    </article>
  );
}

function Progress({ message, isHeld, onEdit }: { message: Unsent; isHeld: boolean; onEdit: () => void }) {
  const { delay, refusal, withdrawing } = message;
  if (refusal !== undefined) {
    return (
      <>
        <p class="problem" role="alert">
          Not sent. {refusal}
        </p>
        <Action label="Edit" run={onEdit} />
        <Action label="Try again" run={() => sendAgain(message)} />
        <Action label="Discard" run={() => discard(message)} />
      </>
    );
  }
  if (withdrawing)
    return <p role="status">Withdrawing… {delay} The server must confirm that the model has not read it.</p>;
  return (
    <>
      {delay ? (
        <p role="alert">{delay} Trying again…</p>
      ) : (
        <p>{isHeld ? 'Waiting for the message before it' : 'Sending…'}</p>
      )}
      <Action label="Withdraw" run={() => withdraw(message)} />
    </>
  );
}

/** Each of these buttons goes once it is used, so the focus moves to the message box, and a double click counts once. */
function Action({ label, run }: { label: string; run: () => void }) {
  const click = ({ detail }: MouseEvent) => {
    if (detail > 1) return;
    document.querySelector<HTMLElement>('.composer textarea')?.focus();
    run();
  };
  return (
    <button type="button" class="button small" onClick={click}>
      {label}
    </button>
  );
}

/** Where a message that is sent now will be found. Nothing is known of that while an old conversation loads. */
export function placeOf(page: Shown, text: string): Place | undefined {
  const { id, view } = page;
  if (!view.status && !starts.rows.has(id)) return undefined;
  const after = view.lastBoxId;
  const outgoing = [...storedOf(id).filter(({ place }) => place), ...unsentOf(id).filter(({ refusal }) => !refusal)];
  const ahead = outgoing.filter((other) => other.text === text && !hasArrived(page, other));
  return { after, alike: countStored(view, text, after) + ahead.length };
}

/**
 * The events can show a message before the answer to its request brings its ID. It then stays in the outbox, and is known
 * by its text and its place, so that it shows only once.
 */
function hasArrived({ view, queue }: Shown, { id, text, place }: Outgoing): boolean {
  if (place === undefined) return false;
  if (id && (queue.known.has(id) || boxesAfter(view, place.after).some((box) => readMessageId(box) === id)))
    return true;
  return countStored(view, text, place.after) > place.alike;
}

function boxesAfter({ boxes }: ConversationView, after: number) {
  return boxes.slice(boxes.findLastIndex(({ id }) => id <= after) + 1);
}

function countStored(view: ConversationView, text: string, after: number): number {
  const texts = boxesAfter(view, after).flatMap(({ type, contents }) => (type === USER_MESSAGE ? [contents] : []));
  return [...texts, ...(view.status?.queued ?? [])].filter((stored) => stored === text).length;
}
