import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { newConversationId } from './api.js';
import { Composer } from './conversation/composer.js';
import { Conversation } from './conversation/conversation.js';
import { Sidebar } from './list/sidebar.js';
import { useConversations } from './list/use-conversations.js';
import { goTo, isToken, setToken, useSession } from './session.js';
import { Drawer } from './ui/drawer.js';
import { IconButton } from './ui/icon.js';
import logo from './ui/logo.svg';

export function App() {
  const { token, id } = useSession();
  const [tried, setTried] = useState(false);
  useEffect(() => {
    if (token) setTried(true);
  }, [token]);
  return token ? <Workspace key={token} id={id} /> : <SignIn refused={tried} />;
}

function Workspace({ id }: { id?: string }) {
  const [state, setState] = useState('');
  const [listOpen, setListOpen] = useState(false);
  const { conversations, more } = useConversations(`${id} ${state}`);
  const menu = <IconButton icon="menu" label="Show the conversations" onClick={() => setListOpen(true)} />;
  return (
    <div class={listOpen ? 'workspace list-open' : 'workspace'}>
      <Drawer label="Conversations" open={listOpen} onClose={() => setListOpen(false)}>
        <Sidebar
          conversations={conversations}
          current={id}
          more={more}
          covering={listOpen}
          onClose={() => setListOpen(false)}
        />
      </Drawer>
      {id === undefined ? (
        <Welcome menu={menu} />
      ) : (
        <Conversation
          key={id}
          id={id}
          listed={conversations?.find((info) => info.id === id)}
          menu={menu}
          onState={setState}
        />
      )}
    </div>
  );
}

function Welcome({ menu }: { menu: ComponentChildren }) {
  const [id] = useState(newConversationId);
  return (
    <main>
      <header class="top bare">{menu}</header>
      <div class="welcome">
        <img class="logo" src={logo} alt="" />
        <h1>What needs doing?</h1>
        <p>Tools run in the background. Keep talking while they do, or close this tab and come back to the result.</p>
        <Composer id={id} isNew placeholder="Start a conversation" onSent={() => goTo(id)} />
      </div>
    </main>
  );
}

function SignIn({ refused }: { refused: boolean }) {
  const [text, setText] = useState('');
  const submit = (event: Event) => {
    event.preventDefault();
    setToken(text.trim());
  };
  return (
    <main class="welcome sign-in">
      <img class="logo" src={logo} alt="" />
      <h1>This server needs its token</h1>
      <p>
        Open the address that <code>meanwhile serve</code> printed, or enter the value of <code>MEANWHILE_TOKEN</code>.
      </p>
      <form onSubmit={submit}>
        <input
          type="password"
          autocomplete="current-password"
          aria-label="Token"
          placeholder="Token"
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit" class="button primary" disabled={!isToken(text.trim())}>
          Continue
        </button>
      </form>
      {refused && (
        <p class="problem" role="alert">
          The server refused the last token. One that it made itself changes at each start.
        </p>
      )}
    </main>
  );
}
