// How a command attaches to a conversation's host, and starts one. The first screen of a chat waits for this file.
import type { ChildProcess } from 'node:child_process';
import { request as httpRequest } from 'node:http';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { MeanwhileError } from '../../base/errors.js';
import { LineSplitter } from '../../base/lines.js';
import { connect } from '../../client/connect.js';
import type { ConnectOptions } from '../../client/settings.js';
import type { RuntimeApi } from '../../interface/api.js';
import { shellWord } from '../output/terminal.js';
import { HostFiles } from './host-files.js';
import { connectTo } from './host-socket.js';
import { type Greeting, type HostMessage, type OpenRequest, type StartMessage, TOKEN, VERSION } from './protocol.js';

/** A host can end between its start and the attach, if another terminal has just left it. */
const MAX_STARTS = 3;
/** A host's death closes its socket, so silence only means that a tool keeps it busy, or that it is suspended. */
const SILENCE_MS = 60_000;
/** How long leaving waits for a host that is closing. */
const LEAVE_MS = 10_000;

const UPGRADE = 'GET /viewer HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: meanwhile\r\n\r\n';

export type OnOutput = (text: string) => void;

/** A connection to a running host, which stays for as long as it has one. */
export interface HostConnection extends Greeting {
  readonly runtime: RuntimeApi;
  /** Resolves if the host goes away first. `runtime` is closed by then. */
  readonly lost: Promise<void>;
  /** If the host has nothing else to stay for, it has ended when this resolves. */
  leave(): Promise<void>;
}

/** Attaches to the conversation's host, and starts one if there is none. */
export async function attachOrStart(id: string, request: OpenRequest, onOutput?: OnOutput): Promise<HostConnection> {
  const files = new HostFiles(request.flags, id);
  let found = await attachIfRunning(files, request, onOutput);
  for (let starts = 0; !found && starts < MAX_STARTS; starts++) {
    const release = await startHost({ id, request }, onOutput);
    found = await attachIfRunning(files, request, onOutput).finally(release);
  }
  if (!found) throw hostLost();
  return found;
}

/** Resolves with undefined if the conversation has no host. With a `request`, the host opens it and applies the flags. */
export async function attachIfRunning(
  files: HostFiles,
  request?: OpenRequest,
  onOutput?: OnOutput,
): Promise<HostConnection | undefined> {
  const host = files.read()?.host;
  const socket = host && (await connectTo(host.socket));
  if (!socket) return undefined;
  if (host.version !== VERSION) {
    socket.destroy();
    throw new MeanwhileError(
      'busy',
      `This conversation runs in a host of Meanwhile ${host.version} (process ${host.pid}), and this is ${VERSION}. ` +
        `Use that version, or close its chats and wait for its work, or end that with: meanwhile stop ${shellWord(files.id)}\n` +
        `A host stays for the conversation's schedules. To end it even so, run: kill ${host.pid}`,
    );
  }

  const closed = new Promise<undefined>((resolve) => socket.once('close', () => resolve(undefined)));
  const greeted = Promise.race([greet(socket, request, onOutput), closed]);
  const greeting = await greeted.catch((error) => {
    socket.destroy();
    throw error;
  });
  // A host that is on its way out greets nobody, and closes the connection once another can take its place.
  if (!greeting) return undefined;

  const runtime = connect({
    url: 'http://localhost',
    token: TOKEN,
    fetch: fetchOver(host.socket),
    timeoutMs: SILENCE_MS,
  });
  let left = false;
  return {
    ...greeting,
    runtime,
    lost: new Promise((resolve) => {
      void closed.then(() => {
        if (left) return;
        resolve();
        void runtime.close();
      });
    }),
    async leave() {
      left = true;
      await runtime.close();
      const timer = setTimeout(() => socket.destroy(), LEAVE_MS);
      socket.end();
      await closed;
      clearTimeout(timer);
    },
  };
}

/** Does `work` with a host, and then leaves it. */
export async function withConnection<T>(host: HostConnection, work: (runtime: RuntimeApi) => Promise<T>): Promise<T> {
  try {
    return await Promise.race([host.lost.then(() => Promise.reject(hostLost())), work(host.runtime)]);
  } finally {
    await host.leave();
  }
}

function hostLost(): MeanwhileError {
  return new MeanwhileError('unreachable', "The conversation's host has ended. Try again, which starts another.");
}

/**
 * Starts a host with this process's folder and environment, and resolves once the conversation has one. The host waits
 * for its first viewer until the returned function is called, or this process ends.
 */
async function startHost(message: StartMessage, onOutput?: OnOutput): Promise<() => void> {
  const { fork } = await import('node:child_process');
  // A session of its own keeps the terminal's signals away from it.
  const child = fork(new URL('./host-process.js', import.meta.url), {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  // The flags are not given as arguments, since any user can read those.
  child.send(message);
  await untilReady(child, onOutput);
  return () => {
    if (child.connected) child.disconnect();
    child.unref();
  };
}

function untilReady(child: ChildProcess, onOutput?: OnOutput): Promise<void> {
  let failure: MeanwhileError | undefined;
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('message', (message: HostMessage | null) => {
      if (message?.type === 'ready') resolve();
      if (message?.type === 'output') onOutput?.(message.text);
      if (message?.type === 'failure') failure = new MeanwhileError(message.code, message.message);
    });
    child.on('close', (code, signal) => {
      reject(
        failure ?? new MeanwhileError('internal', `The host ended as it started (${signal ?? `exit code ${code}`}).`),
      );
    });
  });
}

/** Asks the HTTP server to hand the connection over. From then on, each side sends JSON, a line at a time. */
function greet(socket: Socket, request: OpenRequest | undefined, onOutput?: OnOutput): Promise<Greeting> {
  socket.write(`${UPGRADE}${JSON.stringify({ request })}\n`);
  return new Promise((resolve, reject) => {
    socket.setTimeout(SILENCE_MS, () => reject(new MeanwhileError('unreachable', 'The host does not answer.')));
    const splitter = new LineSplitter();
    socket.on('data', (chunk: Buffer) => {
      for (const line of splitter.split(chunk)) {
        const message = JSON.parse(line) as HostMessage;
        if (message.type === 'output') onOutput?.(message.text);
        if (message.type === 'failure') reject(new MeanwhileError(message.code, message.message));
        if (message.type !== 'greeting') continue;
        socket.setTimeout(0);
        resolve(message.greeting);
      }
    });
  });
}

/** As much of `fetch` as the client uses, over a socket. It makes no `Response`, which takes Node 20 ms to load. */
function fetchOver(socketPath: string): ConnectOptions['fetch'] {
  return (url, { method, headers, body, signal }) =>
    new Promise((resolve, reject) => {
      const fields = headers as Record<string, string>;
      httpRequest(url, { socketPath, method, headers: fields, signal: signal ?? undefined, agent: false })
        .on('error', reject)
        .on('response', (incoming) => {
          const { statusCode: status = 0, headers: received } = incoming;
          resolve({
            status,
            ok: status >= 200 && status < 300,
            headers: { get: () => received['content-type'] ?? null },
            body: Readable.toWeb(incoming) as Response['body'],
          });
        })
        .end(body);
    });
}
