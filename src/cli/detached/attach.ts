// The first screen of a chat waits for this file, so what only some chats need is imported when they need it.
import { hasCode } from '../../base/errors.js';
import { newConversationId } from '../host/names.js';
import { attachCommand, type ChatFlags, type Link, wasUsed } from './link.js';
import type { Wish } from './protocol.js';
import { reachHost, reading } from './reach.js';
import type { OnOutput } from './visit.js';

export type { ChatFlags, Link };

/** Attaches to the conversation that the flags name, or to a new one. `onOutput` is given what its host prints. */
export async function attach(flags: ChatFlags, onOutput?: OnOutput): Promise<Link> {
  if (flags.server !== undefined) return (await import('./server-link.js')).attachToServer(flags.server, flags);
  const id = flags.continue ? await idToContinue(flags) : (flags.conversation ?? newConversationId());
  return linkTo(id, { flags, cwd: process.cwd(), create: true, chat: true }, onOutput);
}

async function linkTo(id: string, wish: Wish, onOutput?: OnOutput): Promise<Link> {
  const { leave, ...host } = await reachHost(id, wish, onOutput);
  const chat = await host.runtime.conversation(id, { create: false }).catch(async (error) => {
    await leave();
    throw error;
  });
  const { data, store } = wish.flags;
  return {
    ...host,
    chat,
    comeBack: attachCommand('chat', id, wish.flags),
    reattach: () => linkTo(id, { ...wish, flags: { data, store }, create: false }, onOutput),
    async detach() {
      const kept = await wasUsed(host.runtime, id).catch((error) => !hasCode(error, 'not_found'));
      await leave();
      return { kept };
    },
  };
}

async function idToContinue(flags: ChatFlags): Promise<string> {
  const { agent, workspace, tools } = flags;
  const { lastConversation } = await import('../host/conversation.js');
  try {
    return await reading(flags, (runtime) => lastConversation(runtime, { agent, folder: workspace || '.' }));
  } catch (error) {
    // A mistyped name would otherwise be reported as a lack of conversations.
    if (agent !== undefined && hasCode(error, 'not_found')) {
      const { loadModules, pickAgent } = await import('../host/modules.js');
      pickAgent(await loadModules(tools), agent);
    }
    throw error;
  }
}
