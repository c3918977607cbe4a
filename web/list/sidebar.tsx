import { useLayoutEffect, useRef } from 'preact/hooks';
import type { ConversationInfo } from '../../src/index.js';
import { linkTo } from '../session.js';
import { exactly, when } from '../ui/format.js';
import { Icon, IconButton } from '../ui/icon.js';
import logo from '../ui/logo.svg';
import { SkipLink } from '../ui/skip-link.js';
import { StateLabel } from '../ui/state-label.js';

interface Props {
  readonly conversations?: readonly ConversationInfo[];
  readonly current?: string;
  readonly more?: () => void;
  /** At phone width the list covers the conversation. */
  readonly covering: boolean;
  readonly onClose: () => void;
}

export function Sidebar({ conversations, current, more, covering, onClose }: Props) {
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
      <a ref={first} class="button" href={linkTo()} onClick={onClose}>
        <Icon name="plus" /> New conversation
      </a>
      <ul>
        {conversations?.map(({ id, title, status, paused, updatedAt }) => (
          <li key={id}>
            <a href={linkTo(id)} title={id} aria-current={id === current ? 'page' : undefined} onClick={onClose}>
              <span class="title">{title || id}</span>
              <StateLabel status={status} paused={paused} />
              <time title={exactly(updatedAt)}>{when(updatedAt)}</time>
            </a>
          </li>
        ))}
        {more && (
          <li>
            <button type="button" class="more" onClick={more}>
              Show older
            </button>
          </li>
        )}
      </ul>
    </nav>
  );
}
