import { existsSync } from 'node:fs';
import type { ListSessionsResponse, SessionInfo } from '@agentclientprotocol/sdk';
import type { OpenConversation } from '../../acp/follower.js';
import type { Host, Setup } from '../../acp/server.js';
import { MeanwhileError } from '../../base/errors.js';
import { Adapter } from '../../codex/index.js';
import type { ConversationInfo, Runtime } from '../../index.js';
import { closedError } from '../../runtime/actor/actors.js';
import { openWith } from '../../runtime/api/open.js';
import { realFolder } from '../../tools/standard/workspace.js';
import { usageError } from '../output/report.js';
import { openConversation, WITH_A_PERSON } from './conversation.js';
import { EditorAgents, type EditorFlags } from './editor-agents.js';
import { isMadeOfFlags, type Modules, pickAgent } from './modules.js';
import { editorAgentOf, isEditorAgent, newConversationId } from './names.js';
import { storeOf } from './store.js';
import { userName } from './user.js';

const SESSIONS_PER_PAGE = 100;

/** Runs all of an editor's sessions in one runtime, and so on one Codex process and one store. */
export class EditorHost implements Host {
  readonly version: string;
  readonly #flags: EditorFlags;
  readonly #modules: Modules;
  readonly #agents: EditorAgents;
  readonly #adapter = new Adapter();
  /** Those that are open, or are being opened or closed. */
  readonly #sessions = new Set<string>();
  #runtime: Promise<Runtime> | undefined;
  #closing: Promise<void> | undefined;
  #signedIn = false;

  constructor(flags: EditorFlags, modules: Modules, version: string) {
    this.version = version;
    this.#flags = flags;
    this.#modules = modules;
    this.#agents = new EditorAgents(flags, modules);
  }

  /** A login that is lost later shows as a stall. */
  async isSignedIn(): Promise<boolean> {
    this.#signedIn ||= (await this.#adapter.account()).ready;
    return this.#signedIn;
  }

  async open(setup: Setup, given: string | undefined): Promise<OpenConversation> {
    const id = given ?? newConversationId();
    if (this.#sessions.has(id)) throw new MeanwhileError('busy', 'The session is still being loaded or closed.');
    this.#sessions.add(id);
    const forget = () => this.#sessions.delete(id);
    try {
      const session = await this.#open(setup, id, given === undefined);
      return { ...session, close: () => session.close().finally(forget) };
    } catch (error) {
      forget();
      throw error;
    }
  }

  async list(folder: string | undefined, cursor: string | undefined): Promise<ListSessionsResponse> {
    const context = folder === undefined ? undefined : { cwd: existsSync(folder) ? realFolder(folder) : folder };
    const runtime = await this.#sharedRuntime();
    // An editor may take an empty page for the end, so pages that hold only other conversations are skipped.
    for (let after = cursor; ; ) {
      const page = await runtime.list({ context, after, limit: SESSIONS_PER_PAGE });
      const sessions = page.flatMap((info) => sessionInfo(info) ?? []);
      after = page[SESSIONS_PER_PAGE - 1]?.cursor;
      if (sessions.length > 0 || after === undefined) return { sessions, nextCursor: after };
    }
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      const runtime = await this.#runtime?.catch(() => undefined);
      await (runtime ?? this.#adapter).close();
    })();
    return this.#closing;
  }

  async #open(setup: Setup, id: string, create: boolean): Promise<OpenConversation> {
    const [flags, modules] = [this.#flags, this.#modules];
    const cwd = realFolder(setup.folder);
    const runtime = await this.#sharedRuntime();
    const stored = create ? undefined : await storedSession(runtime, id, cwd);
    const picked = pickAgent(modules, flags.agent);
    const name = stored?.agent ?? (isMadeOfFlags(modules, picked) ? editorAgentOf(id) : picked);
    const isOwn = isEditorAgent(name) && modules.agents.every((agent) => agent.name !== name);
    // A runtime that is given no agents has one named `default`, which lacks the conversation's tools.
    if (!isOwn && modules.agents.length === 0)
      throw usageError(`The session needs the agent ${JSON.stringify(name)}. Give its module to --tools.`);

    const own = isOwn ? await this.#agents.use(runtime, name, id, setup) : undefined;
    // Its servers end last, as the calls that are running get time to finish.
    const close = () => (this.#closing ?? runtime.hosting.unloadTree(id)).finally(own?.release);
    try {
      const { model, effort, budget } = flags;
      const context = create ? { ...flags.context, cwd } : undefined;
      const settings = { agent: name, context, budget, ...(!own && { model, effort }) };
      const { chat } = await openConversation(runtime, id, settings, { modules, create });
      const unused = `The agent ${name} has only its module's tools, so the editor's MCP servers were not started.`;
      const warnings = own?.warnings ?? (Object.keys(setup.servers).length > 0 ? [unused] : []);
      const boxCount = async () => (await runtime.describe(id)).boxCount;
      return { chat, folder: own?.workspace, user: userName(), warnings, boxCount, close };
    } catch (error) {
      await close();
      throw error;
    }
  }

  /** It opens with the first session, so the editor can show why that fails. The next session then tries again. */
  #sharedRuntime(): Promise<Runtime> {
    if (this.#closing) throw closedError();
    const options = { data: this.#flags.data, agents: this.#modules.agents, limits: WITH_A_PERSON };
    this.#runtime ??= storeOf({ data: this.#flags.data, store: this.#flags.store })
      .then((store) => openWith({ ...options, store }, () => this.#adapter))
      .catch((error) => {
        this.#runtime = undefined;
        throw error;
      });
    return this.#runtime;
  }
}

/** Gives nothing for a conversation that was not started in an editor, or for a sub-agent's, which inherits the folder. */
function sessionInfo({ id, title, updatedAt, parent, context: { cwd } }: ConversationInfo): SessionInfo | undefined {
  if (typeof cwd !== 'string' || parent !== undefined) return undefined;
  return { sessionId: id, cwd, title: title || undefined, updatedAt: new Date(updatedAt).toISOString() };
}

/** Describes a conversation before any tool is started for it. Throws unless it is a session of this folder. */
async function storedSession(runtime: Runtime, id: string, cwd: string): Promise<ConversationInfo> {
  const info = await runtime.describe(id);
  const own = info.context.cwd;
  if (own === cwd) return info;
  const origin = typeof own === 'string' ? `belongs to the folder ${own}` : 'was not started in an editor';
  throw usageError(`The conversation ${JSON.stringify(id)} ${origin}, so it cannot be loaded in ${cwd}.`);
}
