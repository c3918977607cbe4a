import { useEffect } from 'preact/hooks';
import { refreshAbout } from './compose/about.js';
import { Conversation } from './conversation/conversation.js';
import { LateFailures } from './conversation/late-failures.js';
import { Sidebar } from './list/sidebar.js';
import { useConversations } from './list/use-conversations.js';
import { useSession, type ViewName } from './session.js';
import { SignIn } from './sign-in.js';
import { Drawer, useDrawer } from './ui/drawer.js';
import { IconButton } from './ui/icon.js';
import { View } from './view.js';
import { Welcome } from './welcome.js';

export function App() {
  const { token, id, view, refused } = useSession();
  return token ? <Workspace key={token} id={id} view={view} /> : <SignIn refused={refused} />;
}

function Workspace({ id, view }: { id?: string; view?: ViewName }) {
  const { open, show, close } = useDrawer();
  const list = useConversations(id);
  const reachable = list.failure === undefined;
  useEffect(() => {
    // A server that is back may have other agents and limits. The list reports a failure to reach it.
    if (reachable) refreshAbout().catch(() => undefined);
  }, [reachable, id]);
  const menu = <IconButton icon="menu" label="Show the conversations" onClick={show} />;
  return (
    <div class={open ? 'workspace list-open' : 'workspace'}>
      <Drawer label="Conversations" open={open} onClose={close}>
        <Sidebar list={list} current={id} view={view} covering={open} onClose={close} />
      </Drawer>
      {view ? (
        <View key={view} name={view} menu={menu} />
      ) : id === undefined ? (
        <Welcome menu={menu} />
      ) : (
        <Conversation key={id} id={id} listed={list.current} menu={menu} onChange={list.refresh} />
      )}
      <LateFailures />
    </div>
  );
}
