import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../../base/context.js';
import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { Conversation, ConversationInfo, Limits, Runtime, RuntimeApi } from '../../index.js';
import { projectRoot } from '../../tools/index.js';
import { usageError } from '../output/report.js';
import { shellWord } from '../output/terminal.js';
import { DEFINING_FLAGS, refuseFlags } from './default-agent.js';
import type { ConversationFlags, OriginFlags } from './flags.js';
import { isMadeOfFlags, type Modules, pickAgent } from './modules.js';
import { isEditorAgent } from './names.js';

/** Parking closes the model's turn. A person may think about an approval for minutes, and should keep the prompt cache. */
export const WITH_A_PERSON: Partial<Limits> = { parkMs: 5 * 60_000 };

/** In the context of a conversation that a command's flags have made: the root of its project, or null if it has none. */
const PROJECT = 'meanwhileProject';

/** Every agent that is made of flags has the same name, so a server with other flags could take such a conversation for its own. */
export function isMadeByCommand(context: Context): boolean {
  return context[PROJECT] !== undefined;
}

interface Opening {
  readonly modules: Modules;
  readonly create?: boolean;
  readonly resume?: boolean;
  /** Where the agent of the flags works, if that is not given by `--workspace`. */
  readonly workspace?: string;
}

/**
 * Opens a conversation under its own agent, or makes it under the one that the flags pick. Each flag either takes effect
 * or is refused before anything is stored. `before` describes the conversation as it was, if it existed.
 */
export async function openConversation(
  runtime: Runtime,
  id: string,
  flags: ConversationFlags,
  { modules, create = false, resume = true, workspace = flags.workspace }: Opening,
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

  const project = madeOfFlags ? (workspace === undefined ? null : projectRoot(workspace)) : undefined;
  const origin = before
    ? { agent }
    : { agent, context: inProject(flags.context, project), title: flags.title, timeZone: flags.timeZone };
  // Unfinished work must not resume before the new settings are stored.
  const chat = await runtime.conversation(id, { create, resume: resume && !changed, ...origin }).catch((cause) => {
    if (!hasCode(cause, 'unknown_agent')) throw cause;
    throw new MeanwhileError(
      'unknown_agent',
      `${messageOf(cause)} Give its module to --tools, or open an editor's session in that editor.`,
      { cause },
    );
  });
  const setsTools = workspace !== undefined || DEFINING_FLAGS.some((name) => flags[name] !== undefined);
  if (resume && madeOfFlags && setsTools && (await runtime.hosting.isOwnedElsewhere(id))) {
    const problem = 'Another program is running this conversation, so this workspace and these rules would not apply.';
    throw new MeanwhileError('busy', `${problem} Use it there, or wait until it has been idle for a while.`);
  }
  if (changed) await chat.update(changes);
  return { chat, before };
}

interface Wanted {
  readonly folder?: string;
  readonly agent?: string;
  readonly query?: string;
}

/** The conversations that a user can go on with, in the project of `folder` or in none. The last to change comes first. */
export async function* conversationsIn(runtime: Pick<RuntimeApi, 'list'>, { folder, agent, query }: Wanted) {
  const project = folder === undefined ? undefined : projectRoot(folder);
  const fits = (info: ConversationInfo) =>
    info.boxCount > 0 &&
    info.parent === undefined &&
    (agent !== undefined || !isEditorAgent(info.agent)) &&
    (project === undefined || (info.context[PROJECT] ?? project) === project);
  // No filter finds those with no project.
  let after: string | undefined;
  do {
    const page = await runtime.list({ agent, query, after, limit: 100 });
    yield* page.filter(fits);
    after = page.at(-1)?.cursor;
  } while (after !== undefined);
}

/** The ID of the first of those. Throws `not_found`. */
export async function lastConversation(runtime: Pick<RuntimeApi, 'list'>, wanted: Wanted): Promise<string> {
  for await (const { id } of conversationsIn(runtime, wanted)) return id;
  const where = wanted.folder === undefined ? '' : ` in ${projectRoot(wanted.folder)}`;
  throw new MeanwhileError('not_found', `There is no conversation to continue${where} yet.`);
}

/** What `--context` makes of a conversation's context: it replaces all but the project. */
export function replacedContext(info: ConversationInfo, given: Context | undefined): Context | undefined {
  return given && inProject(given, info.context[PROJECT]);
}

function inProject(context: Context | undefined, project: Context[string] | undefined): Context | undefined {
  return project === undefined ? context : { [PROJECT]: project, ...context };
}

/** The same value is accepted, so that a command can be repeated as it was typed. */
export function refuseOtherOrigin(info: ConversationInfo, flags: OriginFlags): void {
  const given = { context: replacedContext(info, flags.context), title: flags.title, timeZone: flags.timeZone };
  for (const [name, flag] of [
    ['context', '--context'],
    ['title', '--title'],
    ['timeZone', '--time-zone'],
  ] as const) {
    if (given[name] === undefined || isDeepStrictEqual(given[name], info[name])) continue;
    throw usageError(
      `${flag} is for a new conversation, and this one has another. ` +
        `To change it, use: meanwhile update ${shellWord(info.id)} ${flag} ...`,
    );
  }
}
