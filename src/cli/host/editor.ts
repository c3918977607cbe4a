import type { OpenConversation } from '../../acp/follower.js';
import type { AskUser } from '../../acp/questions.js';
import type { Setup } from '../../acp/server.js';
import { messageOf } from '../../base/errors.js';
import { type ConversationInfo, open } from '../../index.js';
import { type McpOptions, mcpTools } from '../../tools/index.js';
import { realFolder } from '../../tools/standard/workspace.js';
import { usageError } from '../output/report.js';
import { openConversation, WITH_A_PERSON } from './conversation.js';
import { agentOfFlags, defaultTools } from './default-agent.js';
import type { ConversationFlags } from './flags.js';
import { isMadeOfFlags, type Modules, pickAgent } from './modules.js';
import { EDITOR_AGENT, newConversationId } from './names.js';
import { storeOf } from './store.js';
import { userName } from './user.js';

export interface EditorFlags extends Omit<ConversationFlags, 'workspace'> {
  readonly workspace?: boolean;
}

/** Opens a runtime for one of an editor's sessions, and in it the conversation `given` or a new one. */
export async function openForEditor(
  flags: EditorFlags,
  modules: Modules,
  setup: Setup,
  given: string | undefined,
  ask: AskUser | undefined,
): Promise<OpenConversation> {
  const cwd = realFolder(setup.folder);
  const id = given ?? newConversationId();
  const stored = given === undefined ? undefined : await storedSession(flags, given, cwd);
  const picked = pickAgent(modules, flags.agent);
  const name = stored?.agent ?? (isMadeOfFlags(modules, picked) ? EDITOR_AGENT + id : picked);
  const store = await storeOf(flags);
  const isOwn = name.startsWith(EDITOR_AGENT) && modules.agents.every((agent) => agent.name !== name);
  const own = isOwn
    ? await editorAgent(name, { ...flags, onQuestion: ask?.bind(undefined, id) }, modules, setup)
    : undefined;
  const agents = own ? [own.agent, ...modules.agents] : modules.agents;
  if (agents.length === 0)
    throw usageError(`The session needs the agent ${JSON.stringify(name)}. Give its module to --tools.`);

  const runtime = await open({ data: flags.data, store, agents, limits: WITH_A_PERSON }).catch(async (error) => {
    await own?.close();
    throw error;
  });
  const close = () => runtime.close().finally(own?.close);
  try {
    const { model, effort, budget } = flags;
    const context = stored ? undefined : { ...flags.context, cwd };
    const settings = { agent: name, context, budget, ...(!own && { model, effort }) };
    const { chat } = await openConversation(runtime, id, settings, { modules, create: !stored });
    const unused = `The agent ${name} has only its module's tools, so the editor's MCP servers were not started.`;
    const warnings = own?.warnings ?? (Object.keys(setup.servers).length > 0 ? [unused] : []);
    const boxCount = async () => (await runtime.describe(id)).boxCount;
    return { chat, folder: own?.workspace, user: userName(), warnings, boxCount, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Describes a conversation before any tool is started for it. Throws unless it is a session of this folder. */
async function storedSession(flags: EditorFlags, id: string, cwd: string): Promise<ConversationInfo> {
  const reader = await open({ data: flags.data, store: await storeOf(flags) });
  const info = await reader.describe(id).finally(() => reader.close());
  const own = info.context.cwd;
  if (own === cwd) return info;
  const origin = typeof own === 'string' ? `belongs to the folder ${own}` : 'was not started in an editor';
  throw usageError(`The conversation ${JSON.stringify(id)} ${origin}, so it cannot be loaded in ${cwd}.`);
}

/** The agent that the flags describe, with the session's folder and servers. A server that fails is left out. */
async function editorAgent(
  name: string,
  flags: EditorFlags & Pick<McpOptions, 'onQuestion'>,
  modules: Modules,
  { folder, servers }: Setup,
) {
  const warnings: string[] = [];
  const onServerFailure = (error: unknown) => void warnings.push(`${messageOf(error)} Its tools are left out.`);
  const workspace = flags.workspace === false ? undefined : folder;
  const ofFlags = await defaultTools({ ...flags, workspace, onServerFailure }, modules.tools);
  const connecting = Object.entries(servers)
    .filter(([server]) => !ofFlags.serverNames.includes(server))
    .map(([server, entry]) => mcpTools({ [server]: entry }, { onQuestion: flags.onQuestion }).catch(onServerFailure));
  const sources = (await Promise.all(connecting)).filter((source) => source !== undefined);

  const agent = agentOfFlags({ ...flags, workspace }, { name, tools: [...ofFlags.tools, ...sources] });
  const close = async () => {
    await Promise.all([ofFlags, ...sources].map((source) => source.close()));
  };
  return { agent, workspace, warnings, close };
}
