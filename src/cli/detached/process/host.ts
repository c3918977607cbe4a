import { hasCode, MeanwhileError, messageOf } from '../../../base/errors.js';
import { Adapter } from '../../../codex/index.js';
import type { Runtime } from '../../../index.js';
import { openConversation, WITH_A_PERSON } from '../../host/conversation.js';
import { isMadeOfFlags, loadModules, type Modules } from '../../host/modules.js';
import { withRuntime } from '../../host/with-runtime.js';
import { note } from '../../output/terminal.js';
import { isIdle } from '../idle.js';
import { wasUsed } from '../link.js';
import { type Greeting, type Launch, VERSION, type Wish } from '../protocol.js';
import { HostFiles } from '../record.js';
import { takeStopRequests } from '../stop-requests.js';
import { listenOn, socketPath } from './listen.js';
import { becomeHost, clearKilledHosts } from './lock.js';
import { enter, refuseOtherFlags, type Setup, setupOf } from './setup.js';
import type { Viewers } from './viewers.js';

/** How often a host with no viewer looks whether its work is done. */
const POLL_MS = 500;

interface Hosted {
  readonly runtime: Runtime;
  readonly id: string;
  readonly modules: Modules;
  readonly setup: Setup;
  /** Why each MCP server that is left out could not be used. */
  readonly failures: readonly string[];
}

/** Runs a conversation until it has neither a viewer nor work, or until a signal comes. */
export async function host({ id, wish }: Launch, viewers: Viewers): Promise<void> {
  // Until the conversation is open there is nothing to outlive the terminal for.
  const giveUp = () => process.exit(1);
  viewers.once('left', giveUp);

  const files = new HostFiles(wish.flags, id);
  clearKilledHosts(wish.flags);
  if (!(await becomeHost(files))) return void (await viewers.tellStarter({ type: 'ready' }));
  const setup = await setupOf(files, wish);
  const entered = enter(setup, wish.flags);

  // A module may set variables that Codex needs, so it is loaded first.
  const modules = await loadModules(setup.flags.tools);
  const failures: string[] = [];
  const onServerFailure = wish.chat ? (error: unknown) => void failures.push(messageOf(error)) : undefined;
  const flags = { ...entered, agent: wish.flags.agent, onServerFailure };

  const work = async (runtime: Runtime, interrupted: AbortSignal) => {
    viewers.off('left', giveUp);
    const hosted = { runtime, id, modules, setup, failures };
    const socket = socketPath(files);
    const server = await listenOn(socket, runtime);
    const { before } = await openAsWished(hosted, wish);
    server.on('upgrade', (_request, connection, head) => viewers.admit(connection, head, (own) => greet(hosted, own)));
    const record = { cwd: setup.cwd, flags: setup.flags, createdAt: (await runtime.describe(id)).createdAt };
    files.write({ ...record, host: { version: VERSION, pid: process.pid, socket } });
    takeStopRequests(runtime, flags);
    void viewers.tellStarter({ type: 'ready' });

    await untilUnneeded(hosted, viewers, interrupted);
    viewers.close();
    if (interrupted.aborted) return;
    const kept = await keepOrDelete(runtime, id, !before);
    // The record names the socket until the end, so that a command which comes now waits for this process to let go.
    process.prependOnceListener('exit', () => (kept ? files.write(record) : files.forget()));
  };
  const adapter = new Adapter();
  try {
    if (!(await adapter.account()).ready) {
      throw new MeanwhileError('not_signed_in', 'Codex is not signed in. Run `meanwhile login` first.');
    }
    // This can take a while, since `npx` may first have to install a server.
    if (setup.flags.mcp) note('Connecting to the MCP servers…');
    await withRuntime(flags, work, { modules, adapter, limits: WITH_A_PERSON });
  } finally {
    await adapter.close();
  }
}

async function openAsWished({ runtime, id, modules, setup }: Hosted, { flags, create }: Wish) {
  const typed = { ...flags, workspace: flags.workspace || undefined };
  const workspace = setup.flags.workspace || undefined;
  const opened = await openConversation(runtime, id, typed, { modules, create, workspace });
  // The agent has the model and effort of the host's start, so others must become the conversation's own.
  const [model, effort] = (['model', 'effort'] as const).map((name) =>
    flags[name] === setup.flags[name] ? undefined : flags[name],
  );
  if ((model ?? effort) !== undefined) await opened.chat.update({ model, effort });
  return opened;
}

async function greet(hosted: Hosted, wish: Wish | undefined): Promise<Greeting> {
  const { runtime, id, modules, setup, failures } = hosted;
  if (wish) {
    refuseOtherFlags(setup, wish, id);
    await openAsWished(hosted, wish);
  }
  const info = await runtime.describe(id);
  const madeOfFlags = isMadeOfFlags(modules, info.agent);
  const warnings = failures.map((failure) => `${failure}\nThe chat goes on without its tools.`);
  // The standard tools go to the agent `default` alone, and never to an agent from a module.
  return { info, madeOfFlags, workspace: (madeOfFlags && setup.flags.workspace) || undefined, warnings };
}

async function untilUnneeded({ runtime, id }: Hosted, viewers: Viewers, interrupted: AbortSignal): Promise<void> {
  let wake = () => {};
  viewers.on('left', () => wake());
  interrupted.addEventListener('abort', () => wake());
  while (!interrupted.aborted) {
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    const { arrivals, isEmpty } = viewers;
    // A store that cannot be read just now may come back, but a deleted conversation will not.
    const gone = (error: unknown) => hasCode(error, 'not_found');
    const idle = isEmpty && (await isIdle(runtime, id, { deadlines: true }).catch(gone));
    // A viewer that came and went during the look may have left new work.
    if (idle && viewers.arrivals === arrivals) return;
    if (idle && viewers.isEmpty) continue;
    viewers.stay();
    const timer = isEmpty ? setTimeout(wake, POLL_MS) : undefined;
    await woken;
    clearTimeout(timer);
  }
}

/** Deletes a new conversation to which nothing was sent. Returns whether the conversation still exists. */
async function keepOrDelete(runtime: Runtime, id: string, isNew: boolean): Promise<boolean> {
  try {
    if ((await wasUsed(runtime, id)) || !isNew) return true;
    await runtime.delete(id);
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  return false;
}
