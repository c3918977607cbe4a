import { isDeepStrictEqual } from 'node:util';
import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { Conversation, ConversationInfo, Limits, Runtime } from '../../index.js';
import { usageError } from '../output/report.js';
import { shellWord } from '../output/terminal.js';
import { DEFINING_FLAGS, refuseFlags } from './default-agent.js';
import type { ConversationFlags } from './flags.js';
import { isMadeOfFlags, type Modules, pickAgent } from './modules.js';

/** Parking closes the model's turn. A person may think about an approval for minutes, and should keep the prompt cache. */
export const WITH_A_PERSON: Partial<Limits> = { parkMs: 5 * 60_000 };

interface Opening {
  readonly modules: Modules;
  readonly create?: boolean;
  readonly resume?: boolean;
}

/**
 * Opens a conversation under its own agent, or makes it under the one that the flags pick. Each flag either takes effect
 * or is refused before anything is stored. `before` describes the conversation as it was, if it existed.
 */
export async function openConversation(
  runtime: Runtime,
  id: string,
  flags: ConversationFlags,
  { modules, create = false, resume = true }: Opening,
): Promise<{ chat: Conversation; before?: ConversationInfo }> {
  const before = await runtime.describe(id).catch((error) => {
    if (create && hasCode(error, 'not_found')) return undefined;
    throw error;
  });
  const agent = flags.agent ?? before?.agent ?? pickAgent(modules);
  const madeOfFlags = isMadeOfFlags(modules, agent);
  if (!madeOfFlags) refuseFlags(flags, DEFINING_FLAGS, agent);
  if (before) refuseOtherOrigin(before, flags);

  // The agent `default` has these two flags already, but a conversation's own setting would override them.
  const setting = (name: 'model' | 'effort') => (madeOfFlags && !before?.[name] ? undefined : flags[name]);
  const budget = flags.budget === undefined ? undefined : { tokens: flags.budget };
  const changes = { model: setting('model'), effort: setting('effort'), budget };
  const changed = Object.values(changes).some((value) => value !== undefined);

  const origin = { agent, context: flags.context, title: flags.title };
  // Unfinished work must not resume before the new settings are stored.
  const chat = await runtime.conversation(id, { create, resume: resume && !changed, ...origin }).catch((cause) => {
    if (!hasCode(cause, 'unknown_agent')) throw cause;
    throw new MeanwhileError(
      'unknown_agent',
      `${messageOf(cause)} Give its module to --tools, or open an editor's session in that editor.`,
      { cause },
    );
  });
  if (changed) await chat.update(changes);
  return { chat, before };
}

/** The same value is accepted, so that a command can be repeated as it was typed. */
function refuseOtherOrigin(info: ConversationInfo, flags: ConversationFlags): void {
  for (const name of ['context', 'title'] as const) {
    if (flags[name] === undefined || isDeepStrictEqual(flags[name], info[name])) continue;
    throw usageError(
      `--${name} is for a new conversation, and this one has another. ` +
        `To change it, use: meanwhile update ${shellWord(info.id)} --${name} ...`,
    );
  }
}
