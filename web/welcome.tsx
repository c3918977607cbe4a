import type { ComponentChildren } from 'preact';
import { newConversationId } from './api.js';
import { useAbout } from './compose/about.js';
import { Composer } from './compose/composer.js';
import { NEW } from './compose/drafts.js';
import { keep } from './compose/kept.js';
import { starts, startWithDraft } from './compose/outbox.js';
import { ImportExport } from './import-export.js';
import { goTo } from './session.js';
import logo from './ui/logo.svg';

export function Welcome({ menu }: { menu: ComponentChildren }) {
  const { agents = [], can = [] } = useAbout() ?? {};
  const picked = starts.useRows().get(NEW)?.agent;
  const agent = agents.find(({ name }) => name === picked) ?? agents[0];
  const hasChoice = agents.length > 1;
  const start = () => {
    const id = newConversationId();
    startWithDraft(id, hasChoice ? agent?.name : undefined);
    goTo(id);
  };
  return (
    <main>
      <header class="top bare">{menu}</header>
      <div class="welcome">
        <img class="logo" src={logo} alt="" />
        <h1>What needs doing?</h1>
        <p>Tools run in the background. Keep talking while they do, or close this tab and come back to the result.</p>
        <Composer id={NEW} placeholder="Start a conversation" onSend={start} />
        {hasChoice && (
          <div class="agent-choice">
            <label for="agent">Agent</label>
            <select
              id="agent"
              class="field"
              value={agent?.name}
              onChange={(event) => keep(starts.change(NEW, { agent: event.currentTarget.value }))}
            >
              {agents.map(({ name }) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
            <span>{agent?.description}</span>
          </div>
        )}
        {can.includes('import') && <ImportExport agent={agent?.name} />}
      </div>
    </main>
  );
}
