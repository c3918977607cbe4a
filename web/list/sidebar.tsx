import { useLayoutEffect, useRef } from 'preact/hooks';
import { NotifySwitch } from '../notifications/notify-switch.js';
import { linkTo, linkToView, VIEWS, type ViewName } from '../session.js';
import { Icon, IconButton } from '../ui/icon.js';
import logo from '../ui/logo.svg';
import { SkipLink } from '../ui/skip-link.js';
import { Rows } from './rows.js';
import type { Conversations } from './use-conversations.js';

interface Props {
  readonly list: Conversations;
  readonly current?: string;
  readonly view?: ViewName;
  /** At phone width the list covers the conversation. */
  readonly covering: boolean;
  readonly onClose: () => void;
}

export function Sidebar({ list, current, view, covering, onClose }: Props) {
  const { listing, failure } = list;
  const first = useRef<HTMLAnchorElement>(null);
  useLayoutEffect(() => {
    if (covering) first.current?.focus();
  }, [covering]);
  return (
    <nav class="sidebar" aria-label="Conversations">
      <SkipLink label="Skip the list" to="main" />
      <header>
        <img class="logo" src={logo} alt="" /> Meanwhile
        <IconButton icon="cross" label="Close the list" onClick={onClose} />
      </header>
      <a ref={first} class="button" href={linkTo()}>
        <Icon name="plus" /> New conversation
      </a>
      <div class="views">
        {(Object.keys(VIEWS) as ViewName[]).map((name) => (
          <a key={name} class="view-link" href={linkToView(name)} aria-current={name === view ? 'page' : undefined}>
            {VIEWS[name]}
          </a>
        ))}
      </div>
      <input
        type="search"
        class="field"
        aria-label="Search the conversations"
        placeholder="Search"
        maxLength={1000}
        value={list.search}
        onInput={(event) => list.setSearch(event.currentTarget.value)}
      />
      {failure !== undefined && (
        <p class="problem" role="alert">
          {listing ? 'The list is out of date.' : 'The list cannot be loaded.'} {failure}
        </p>
      )}
      <div aria-live="polite">{listing?.query && listing.recent.length === 0 && <p>Nothing matches.</p>}</div>
      <Rows list={list} current={current} />
      <NotifySwitch id={current} />
    </nav>
  );
}
