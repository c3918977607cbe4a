// The first screen of a chat waits for this file, so what only some chats need is imported when they need it.
import { hasCode, MeanwhileError } from '../../base/errors.js';
import { localTimeZone } from '../../base/time-zone.js';
import { connect } from '../../client/connect.js';
import { Http } from '../../client/http.js';
import { settingsOf } from '../../client/settings.js';
import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { attachOrStart, type OnOutput } from '../detached/attach.js';
import { HostFiles } from '../detached/host-files.js';
import type { Greeting, HostFlags, OpenRequest } from '../detached/protocol.js';
import { readStore, wasUsed } from '../detached/store-queries.js';
import { newConversationId } from '../host/names.js';
import { attachCommand } from '../output/report.js';
import type { Rules } from '../rules/project-rules.js';

export interface ChatFlags extends HostFlags {
  readonly continue?: boolean;
  readonly server?: string;
}

/** A chat's connection to its conversation, in a host or on a server. */
export interface Link extends Greeting {
  /** It reads any conversation. To open another, attach to that one. */
  readonly runtime: RuntimeApi;
  readonly chat: ConversationApi;
  /** Its address, if the conversation is on a server. */
  readonly server?: string;
  /** The command that attaches again. */
  readonly attachCommand: string;
  /** Resolves if the host goes away while this is attached. The events of `chat` then end. */
  readonly lost: Promise<void>;
  /** A new link to the same conversation. A new host has the flags of the last one. */
  reattach(): Promise<Link>;
  /** A link to the conversation `id` of the same store, or to a new one with the agent and the settings of this one. */
  another(id?: string): Promise<Link>;
  /** The rules that the conversation's shell obeys, if it has a workspace. */
  rules(): Promise<Rules | undefined>;
  /** Ends no work, and never rejects. `kept` is false if there is nothing to come back to. */
  detach(): Promise<{ kept: boolean }>;
}

/** Attaches to the conversation that the flags name, or to a new one. `onOutput` is given what its host prints. */
export async function attach(flags: ChatFlags, onOutput?: OnOutput): Promise<Link> {
  if (flags.server !== undefined) return attachToServer(flags.server, flags);
  const id = flags.continue ? await idToContinue(flags) : (flags.conversation ?? newConversationId());
  return linkToHost(id, { flags, cwd: process.cwd(), create: true, chat: true }, onOutput);
}

async function linkToHost(id: string, request: OpenRequest, onOutput?: OnOutput): Promise<Link> {
  const { leave, ...host } = await attachOrStart(id, request, onOutput);
  const chat = await host.runtime.conversation(id, { create: false }).catch(async (error) => {
    await leave();
    throw error;
  });
  const { data, store } = request.flags;
  return {
    ...host,
    chat,
    attachCommand: attachCommand('chat', id, request.flags),
    reattach: () => linkToHost(id, { ...request, flags: { data, store }, create: false }, onOutput),
    async another(other) {
      // A conversation that has had a host goes on with the tools of that host.
      if (other !== undefined && new HostFiles({ data, store }, other).read())
        return linkToHost(other, { ...request, flags: { data, store }, create: false }, onOutput);
      const { cwd, flags } = new HostFiles({ data, store }, id).read() ?? request;
      const inherited = other === undefined && (await flagsForNew(host.runtime, id, request.flags));
      const opening = { ...request, cwd, flags: { ...flags, ...inherited, data, store }, create: other === undefined };
      return linkToHost(other ?? newConversationId(), opening, onOutput);
    },
    async rules() {
      if (host.workspace === undefined) return undefined;
      const { ProjectRules } = await import('../rules/project-rules.js');
      return new ProjectRules(host.workspace);
    },
    async detach() {
      const kept = await wasUsed(host.runtime, id).catch((error) => !hasCode(error, 'not_found'));
      await leave();
      return { kept };
    },
  };
}

/** What a new conversation takes over from the conversation `id`, and from the command that opened that. */
async function flagsForNew(runtime: RuntimeApi, id: string, { context }: HostFlags): Promise<HostFlags> {
  const { agent, model, effort, budget } = await runtime.describe(id);
  return { agent, context, budget: budget?.tokens, ...(model && { model }), ...(effort && { effort }) };
}

async function idToContinue(flags: ChatFlags): Promise<string> {
  const { agent, workspace, tools } = flags;
  const { lastConversation } = await import('../host/conversation.js');
  try {
    return await readStore(flags, (runtime) => lastConversation(runtime, { agent, folder: workspace || '.' }));
  } catch (error) {
    // A mistyped name would otherwise be reported as a lack of conversations.
    if (agent !== undefined && hasCode(error, 'not_found')) {
      const { loadModules, pickAgent } = await import('../host/modules.js');
      pickAgent(await loadModules(tools), agent);
    }
    throw error;
  }
}

function serverOptions(url: string) {
  return { url, token: process.env.MEANWHILE_TOKEN?.trim() || undefined };
}

/** Attaches to a conversation of `meanwhile serve`, or of any other server with its API. */
async function attachToServer(url: string, flags: ChatFlags): Promise<Link> {
  const runtime = connect(serverOptions(url));
  try {
    // The address that `serve` prints can end in its token, which must not be printed again.
    return await linkToServer(runtime, { ...flags, server: url.replace(/[?#].*/s, '') });
  } catch (cause) {
    await runtime.close();
    if (!hasCode(cause, 'unauthorized')) throw cause;
    throw new MeanwhileError(
      'unauthorized',
      "The server refused the chat. Set MEANWHILE_TOKEN to the server's token.",
      {
        cause,
      },
    );
  }
}

async function linkToServer(runtime: RuntimeApi, flags: ChatFlags): Promise<Link> {
  const { lastConversation, refuseOtherOrigin } = await import('../host/conversation.js');
  const { agent, context, title, timeZone = localTimeZone(), model, effort, server = '' } = flags;
  const id = flags.continue ? await lastConversation(runtime, { agent }) : (flags.conversation ?? newConversationId());
  const before = await runtime.describe(id).catch((error) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  if (before) refuseOtherOrigin(before, flags);
  const changes = { model, effort, budget: flags.budget === undefined ? undefined : { tokens: flags.budget } };
  const changed = Object.values(changes).some((value) => value !== undefined);
  const chat = await runtime.conversation(id, { agent, context, title, timeZone, resume: !changed });
  if (changed) await chat.update(changes);
  const info = await runtime.describe(id);
  /** Whether the server keeps rules is asked once. The rules themselves are read each time that they are listed. */
  let rules: Promise<Rules | undefined> | undefined;
  return {
    runtime,
    chat,
    info,
    server,
    madeOfFlags: false,
    warnings: [],
    attachCommand: attachCommand('chat', id, flags),
    // The client reconnects by itself, however long the server is away.
    lost: new Promise(() => {}),
    reattach: () => attachToServer(server, { conversation: id }),
    async another(conversation) {
      return attachToServer(
        server,
        conversation === undefined ? await flagsForNew(runtime, id, flags) : { conversation },
      );
    },
    async rules() {
      const { servedRules } = await import('../rules/served-rules.js');
      rules ??= servedRules(new Http(settingsOf(serverOptions(server))), info.agent).catch((error) => {
        rules = undefined;
        throw error;
      });
      return rules;
    },
    async detach() {
      const kept = await wasUsed(runtime, id).catch((error) => !hasCode(error, 'not_found'));
      if (!kept && !before) await runtime.delete(id).catch(() => undefined);
      await runtime.close();
      return { kept };
    },
  };
}
