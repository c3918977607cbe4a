import { isAbsolute } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import * as acp from '@agentclientprotocol/sdk';
import { type ErrorCode, MeanwhileError, messageOf } from '../base/errors.js';
import type { McpServers } from '../tools/index.js';
import { configOptions, setConfigOption } from './config-options.js';
import { editorOf } from './editor.js';
import type { OpenConversation } from './follower.js';
import { Session } from './session.js';

const SIGN_IN: acp.AuthMethod = {
  type: 'terminal',
  id: 'login',
  name: 'Sign in to Codex',
  args: ['--login'],
};
const CHECK_LOGIN: acp.AuthMethod = {
  id: 'check-login',
  name: "Use Codex's login",
  description: 'Run `meanwhile login` in a terminal first.',
};
const BAD_INPUT = new Set<ErrorCode>(['invalid_argument', 'limit_exceeded', 'unknown_agent']);
/** A silent MCP server can hold up a new session for a minute. The end need not wait, since servers end with this process. */
const OPENING_GRACE_MS = 1000;

/** What an editor gives a session. */
export interface Setup {
  readonly folder: string;
  readonly servers: McpServers;
}

/** What the protocol needs from the program that serves it. */
export interface Host {
  readonly version: string;
  isSignedIn(): Promise<boolean>;
  /** Opens the conversation `id` with this setup's tools and no others. With no `id` it makes one. Rejects if it is open. */
  open(setup: Setup, id: string | undefined): Promise<OpenConversation>;
  /** One page of the stored sessions, of one folder or of all, most recently changed first. */
  list(folder: string | undefined, cursor: string | undefined): Promise<acp.ListSessionsResponse>;
  /** Pauses the work of all sessions together. Each must still be closed. */
  close(): Promise<void>;
}

/** Serves the Agent Client Protocol until the stream ends or `signal` aborts, and then closes every session. */
export async function serveAcp(host: Host, stream: acp.Stream, signal: AbortSignal): Promise<void> {
  const sessions = new Map<string, { readonly setup: Setup; readonly session: Session }>();
  const underWay = new Set<Promise<unknown>>();
  const { agent: methods } = acp.methods;
  let capabilities: acp.ClientCapabilities | undefined;

  /** Sessions that are being opened or closed have processes too, so the end waits for them. */
  const tracked = <T>(work: Promise<T>): Promise<T> => {
    underWay.add(work);
    return work.finally(() => underWay.delete(work));
  };
  const requireLogin = async () => {
    if (await host.isSignedIn()) return;
    throw new MeanwhileError('not_signed_in', 'Codex is not signed in. Run `meanwhile login`.');
  };
  const find = (sessionId: string) => {
    const found = sessions.get(sessionId);
    if (!found) throw acp.RequestError.sessionNotFound(sessionId);
    return found.session;
  };
  const open = async (setup: Setup, id?: string) => {
    await requireLogin();
    const source = await host.open(setup, id);
    const sessionId = source.chat.id;
    const session = new Session(source, editorOf(connection, sessionId, capabilities));
    sessions.set(sessionId, { setup, session });
    await session.replay();
    return { sessionId, configOptions: await configOptions(source.chat) };
  };
  const load = async (setup: Setup, id: string) => {
    const known = sessions.get(id);
    if (!known) return { configOptions: (await open(setup, id)).configOptions };
    if (!isDeepStrictEqual(known.setup, setup))
      throw new MeanwhileError('invalid_argument', 'The session is open with another folder or other MCP servers.');
    await known.session.replay();
    return { configOptions: await configOptions(known.session.chat) };
  };
  const close = async (id: string) => {
    const session = find(id);
    sessions.delete(id);
    await session.stop();
    await session.close();
    return {};
  };

  const connection: acp.AgentConnection = acp
    .agent({ name: 'meanwhile' })
    .onRequest(methods.initialize, ({ params }) => {
      capabilities = params.clientCapabilities;
      return introduction(host, params);
    })
    .onRequest(methods.authenticate, ({ params }) =>
      answer(async () => {
        if (params.methodId !== CHECK_LOGIN.id) throw acp.RequestError.invalidParams(params, 'no such method');
        await tracked(requireLogin());
      }),
    )
    .onRequest(methods.session.new, ({ params }) => answer(() => tracked(open(setupOf(params)))))
    .onRequest(methods.session.load, ({ params }) =>
      answer(() => tracked(load(setupOf(params), params.sessionId)), params.sessionId),
    )
    .onRequest(methods.session.list, ({ params: { cwd, cursor } }) =>
      answer(() => tracked(host.list(cwd ? checkedFolder(cwd) : undefined, cursor ?? undefined))),
    )
    .onRequest(methods.session.setConfigOption, ({ params: { sessionId, configId, value } }) =>
      answer(async () => ({ configOptions: await setConfigOption(find(sessionId).chat, configId, value) }), sessionId),
    )
    .onRequest(methods.session.close, ({ params }) => answer(() => tracked(close(params.sessionId))))
    .onRequest(methods.session.prompt, ({ params, signal: withdrawn }) =>
      answer(async () => {
        const session = find(params.sessionId);
        const prompt = session.prompt(params.prompt);
        // A closing connection withdraws its requests too, but that only pauses the work.
        const cancel = () => queueMicrotask(() => void (connection.signal.aborted || session.stop()));
        withdrawn.addEventListener('abort', cancel);
        return { stopReason: await prompt.finally(() => withdrawn.removeEventListener('abort', cancel)) };
      }, params.sessionId),
    )
    .onNotification(methods.session.cancel, ({ params }) => void sessions.get(params.sessionId)?.session.cancel())
    .connect(stream);

  signal.addEventListener('abort', () => connection.close());
  await connection.closed;
  await Promise.all([...sessions.values()].map(({ session }) => session.finishCancel()));
  const closeAll = () => {
    const closing = [...sessions.values()].map(({ session }) => session.close());
    sessions.clear();
    return closing;
  };
  const opening = Promise.race([Promise.allSettled(underWay), sleep(OPENING_GRACE_MS)]);
  await Promise.allSettled([host.close(), ...closeAll(), opening]);
  await Promise.allSettled(closeAll());
  const { reason } = connection.signal;
  if (reason instanceof acp.MessageTooLargeError) throw new MeanwhileError('limit_exceeded', reason.message);
}

function introduction({ version }: Host, { clientCapabilities }: acp.InitializeRequest): acp.InitializeResponse {
  return {
    protocolVersion: acp.PROTOCOL_VERSION,
    agentInfo: { name: 'meanwhile', title: 'Meanwhile', version },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: true, embeddedContext: true },
      mcpCapabilities: { http: true, sse: true },
      sessionCapabilities: { close: {}, list: {} },
    },
    authMethods: clientCapabilities?.auth?.terminal ? [SIGN_IN, CHECK_LOGIN] : [CHECK_LOGIN],
  };
}

function checkedFolder(cwd: string): string {
  if (isAbsolute(cwd)) return cwd;
  throw new MeanwhileError('invalid_argument', "The session's folder must be an absolute path.");
}

function setupOf({ cwd, mcpServers }: Pick<acp.NewSessionRequest, 'cwd' | 'mcpServers'>): Setup {
  const byName = (pairs: readonly { name: string; value: string }[]) =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  const servers = mcpServers.map((server) => [
    server.name,
    'url' in server
      ? { type: server.type, url: server.url, headers: byName(server.headers) }
      : { command: server.command, args: server.args, env: byName(server.env), cwd },
  ]);
  if (new Set(mcpServers.map(({ name }) => name)).size < servers.length) {
    throw new MeanwhileError('invalid_argument', 'Two MCP servers have the same name.');
  }
  return { folder: checkedFolder(cwd), servers: Object.fromEntries(servers) };
}

/** Runs a request, and gives a failure the protocol's code. Meanwhile's own code is in the error's `data`. */
async function answer<T>(work: () => Promise<T>, sessionId?: string): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof acp.RequestError) throw error;
    if (!(error instanceof MeanwhileError)) throw acp.RequestError.internalError(undefined, messageOf(error));
    const { code, message } = error;
    if (code === 'not_found' && sessionId !== undefined) throw acp.RequestError.sessionNotFound(sessionId);
    if (code === 'not_signed_in') throw acp.RequestError.authRequired({ code }, message);
    if (BAD_INPUT.has(code)) throw acp.RequestError.invalidParams({ code }, message);
    throw acp.RequestError.internalError({ code }, message);
  }
}
