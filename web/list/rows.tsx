import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ConversationInfo } from '../../src/client/index.js';
import { useUnsent } from '../compose/outbox.js';
import { linkTo } from '../session.js';
import { directionOf } from '../ui/direction.js';
import { exactly, when } from '../ui/format.js';
import { Icon } from '../ui/icon.js';
import { StateLabel } from '../ui/state-label.js';
import { Words } from '../ui/words.js';
import { ForkPoint } from './fork-point.js';
import type { Conversations } from './use-conversations.js';

/** More would push the recent conversations out of sight. */
const FIRST_URGENT = 6;

interface Item {
  readonly id: string;
  readonly title: string;
  /** Missing where only a message in the outbox tells of the conversation. */
  readonly info?: ConversationInfo;
  readonly unsent?: boolean;
}

interface Props {
  readonly list: Conversations;
  readonly current?: string;
}

/** Both groups are one list, so a row that changes group keeps the focus. */
export function Rows({ list: { listing, showOlder }, current }: Props) {
  const scroller = useRef<HTMLUListElement>(null);
  useLayoutEffect(() => {
    scroller.current?.scrollTo({ top: 0 });
  }, [listing?.query]);
  const [allUrgent, setAllUrgent] = useState(false);
  const stuck = useUnsent().filter(({ delay, refusal }) => !listing?.query && (delay ?? refusal));
  const itemsOf = (infos: readonly ConversationInfo[] = []) =>
    new Map<string, Item>(infos.map((info) => [info.id, { id: info.id, title: info.title, info }]));
  const [urgent, recent] = [itemsOf(listing?.urgent), itemsOf(listing?.recent)];
  for (const { conversation: id, text } of stuck) {
    urgent.set(id, { id, title: text.slice(0, 200), ...(urgent.get(id) ?? recent.get(id)), unsent: true });
    recent.delete(id);
  }
  const row = (item: Item) => <Row key={`row ${item.id}`} {...item} isCurrent={item.id === current} />;
  const isCut = !allUrgent && urgent.size > FIRST_URGENT;
  return (
    <ul ref={scroller}>
      {[
        urgent.size > 0 && heading('Needs you'),
        ...[...urgent.values()].slice(0, isCut ? FIRST_URGENT : undefined).map(row),
        isCut && more('urgent', `Show all ${urgent.size}`, () => setAllUrgent(true)),
        urgent.size > 0 && recent.size > 0 && heading('Recent'),
        ...[...recent.values()].map(row),
        listing?.hasMore && more('older', 'Show older', showOlder),
      ]}
    </ul>
  );
}

function Row({ id, title, info, unsent, isCurrent }: Item & { isCurrent: boolean }) {
  return (
    <li>
      <a href={linkTo(id)} title={id} aria-current={isCurrent ? 'page' : undefined}>
        <span class="title" dir={directionOf(title)}>
          <Words text={title || id} dir={directionOf(title)} />
        </span>
        <span class="marks">
          {unsent ? (
            <span class="state is-error">Not sent</span>
          ) : (
            info && <StateLabel status={info.status} paused={info.paused} />
          )}
          {info?.forkedFrom && (
            <span>
              <Icon name="fork" /> Fork at box {info.forkedFrom.at}
            </span>
          )}
          {info?.parent !== undefined && <span>Sub-agent</span>}
        </span>
        {info && <time title={exactly(info.updatedAt)}>{when(info.updatedAt)}</time>}
        {info?.forkedFrom && <ForkPoint info={info} at={info.forkedFrom.at} />}
      </a>
    </li>
  );
}

function heading(text: string) {
  return (
    <li key={text}>
      <h2>{text}</h2>
    </li>
  );
}

function more(key: string, label: string, onClick: () => void) {
  return (
    <li key={key}>
      <button type="button" class="more" onClick={onClick}>
        {label}
      </button>
    </li>
  );
}
