// A host: the process that runs one conversation apart from any terminal.

import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { inspect } from 'node:util';
import { getRequestListener } from '@hono/node-server';
import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import { Adapter } from '../../codex/index.js';
import type { Runtime } from '../../index.js';
import { createHandler } from '../../server/index.js';
import { writeWhole } from '../../write-whole.js';
import { openConversation, WITH_A_PERSON } from '../host/conversation.js';
import { isMadeOfFlags, loadModules, type Modules } from '../host/modules.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { note } from '../output/terminal.js';
import { HostFiles, type HostRecord } from './host-files.js';
import { socketPath } from './host-socket.js';
import { isIdle } from './idleness.js';
import { becomeHost } from './lock.js';
import { failureOf, type Greeting, type OpenRequest, type StartMessage, TOKEN, VERSION } from './protocol.js';
import { enter, refuseOtherFlags, type Setup, setupOf } from './setup.js';
import { activeSchedules, wasUsed } from './store-queries.js';
import { Viewers } from './viewers.js';

/** How often a host with no viewer looks whether its work is done. */
const POLL_MS = 500;

interface Hosted {
  readonly runtime: Runtime;
  readonly adapter: Adapter;
  readonly id: string;
  readonly modules: Modules;
  readonly setup: Setup;
  /** Why each MCP server that is left out could not be used. */
  readonly failures: readonly string[];
}

async function main(): Promise<void> {
  const viewers = new Viewers();

  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      viewers.show(Buffer.from(chunk).toString());
      const done = rest.at(-1);
      if (typeof done === 'function') process.nextTick(done);
      return true;
    };
  }

  // Node would report it on a stderr that nobody reads.
  process.on('uncaughtExceptionMonitor', (error) => viewers.show(`${inspect(error)}\n`));

  const fail = async (error: unknown) => {
    await viewers.tellStarter(failureOf(error));
    process.exit(1);
  };

  process.once('beforeExit', () => {
    void fail(usageError('Waiting for a promise that can never settle. Look in the modules given to --tools.'));
  });

  const [start] = (await once(process, 'message')) as [StartMessage];
  // Otherwise the channel would keep this process alive, and `beforeExit` would never come.
  process.channel?.unref();
  await host(start, viewers).catch(fail);
  // A user's tools module may have left timers or sockets open.
  process.exit();
}

/** Runs a conversation until it has no viewer, no work and no schedule, or until a signal comes. */
async function host({ id, request }: StartMessage, viewers: Viewers): Promise<void> {
  // Until the conversation is open there is nothing to outlive the terminal for.
  const giveUp = () => process.exit(1);
  viewers.once('left', giveUp);

  const files = new HostFiles(request.flags, id);
  if (!(await becomeHost(files))) return void (await viewers.tellStarter({ type: 'ready' }));
  const setup = await setupOf(files, request);
  const entered = enter(setup, request.flags);

  // A module may set variables that Codex needs, so it is loaded first.
  const modules = await loadModules(setup.flags.tools);
  const failures: string[] = [];
  const onServerFailure = request.chat ? (error: unknown) => void failures.push(messageOf(error)) : undefined;
  const flags = { ...entered, agent: request.flags.agent, onServerFailure };
  const adapter = new Adapter();

  const work = async (runtime: Runtime, interrupted: AbortSignal) => {
    viewers.off('left', giveUp);
    const hosted = { runtime, adapter, id, modules, setup, failures };
    const socket = socketPath(files);
    const server = await listenOn(socket, runtime);
    const { before } = await openAsRequested(hosted, request);
    server.on('upgrade', (_request, connection, head) => viewers.admit(connection, head, (own) => greet(hosted, own)));
    const record = { cwd: setup.cwd, flags: setup.flags, createdAt: (await runtime.describe(id)).createdAt };
    writeRecord(files, { ...record, host: { version: VERSION, pid: process.pid, socket } });
    void viewers.tellStarter({ type: 'ready' });
    runtime.hosting.fireSchedulesOf(id);

    await untilUnneeded(hosted, viewers, interrupted);
    viewers.close();
    if (interrupted.aborted) return;
    const kept = await keepOrDelete(runtime, id, !before);
    // The record names the socket until the end, so that a command which comes now waits for this process to let go.
    process.prependOnceListener('exit', () => (kept ? writeRecord(files, record) : files.forget()));
  };
  try {
    if (!(await adapter.account()).ready) {
      throw new MeanwhileError('not_signed_in', 'Codex is not signed in. Run `meanwhile login` first.');
    }
    // This can take a while, since `npx` may first have to install a server.
    if (setup.flags.mcp) note('Connecting to the MCP servers…');
    await withRuntime({ ...flags, withPerson: true }, work, { modules, adapter, limits: WITH_A_PERSON });
  } finally {
    await adapter.close();
  }
}

async function openAsRequested({ runtime, id, modules, setup }: Hosted, { flags, create }: OpenRequest) {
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

async function greet(hosted: Hosted, request: OpenRequest | undefined): Promise<Greeting> {
  const { runtime, id, modules, setup, failures } = hosted;
  if (request) {
    refuseOtherFlags(setup, request, id);
    await openAsRequested(hosted, request);
  }
  const info = await runtime.describe(id);
  const madeOfFlags = isMadeOfFlags(modules, info.agent);
  const warnings = failures.map((failure) => `${failure}\nThe chat goes on without its tools.`);
  // The standard tools go to the agent `default` alone, and never to an agent from a module.
  return { info, madeOfFlags, workspace: (madeOfFlags && setup.flags.workspace) || undefined, warnings };
}

async function untilUnneeded(hosted: Hosted, viewers: Viewers, interrupted: AbortSignal): Promise<void> {
  const { runtime, adapter, id } = hosted;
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
    const idle = isEmpty && (await hasNothingLeft(runtime, id).catch(gone));
    // A viewer that came and went during the look may have left new work.
    if (idle && viewers.arrivals === arrivals) return;
    if (idle && viewers.isEmpty) continue;
    viewers.stay();
    // A schedule or a deadline can be months away.
    if (viewers.isEmpty) adapter.endIfUnused();
    const timer = isEmpty ? setTimeout(wake, POLL_MS) : undefined;
    await woken;
    clearTimeout(timer);
  }
}

/** The schedules come first, because one that fires its last in between leaves work. */
async function hasNothingLeft(runtime: Runtime, id: string): Promise<boolean> {
  const { hosting } = runtime;
  return (await activeSchedules(runtime, id)).length === 0 && isIdle(runtime, id, { deadlines: true, hosting });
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

/** Only the holder of the lock may call it. */
function writeRecord(files: HostFiles, record: HostRecord): void {
  writeWhole(files.path('json'), JSON.stringify(record), { mode: 0o600 });
}

/** Serves the HTTP API on the socket. */
async function listenOn(path: string, runtime: Runtime): Promise<Server> {
  // Tools run in this process too, and must find the global Request and Response as Node made them.
  const listener = getRequestListener(createHandler(runtime, { token: TOKEN }), { overrideGlobalObjects: false });
  const server = createServer(listener);
  await once(server.listen(path), 'listening').catch((cause) => {
    throw new MeanwhileError('listen_failed', `The host cannot listen on ${path}: ${messageOf(cause)}`, { cause });
  });
  return server;
}

await main();
