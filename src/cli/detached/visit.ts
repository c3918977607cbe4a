import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { MeanwhileError } from '../../base/errors.js';
import { connect } from '../../client/connect.js';
import type { RuntimeApi } from '../../interface/api.js';
import { shellWord } from '../output/terminal.js';
import { type Greeting, type HostMessage, TOKEN, VERSION, type Wish } from './protocol.js';
import type { HostFiles } from './record.js';
import { dial, fetchOver } from './socket.js';

/** A host's death closes its socket, so silence only means that a tool keeps it busy, or that it is suspended. */
const SILENCE_MS = 60_000;
/** How long leaving waits for a host that is closing. */
const LEAVE_MS = 10_000;

const UPGRADE = 'GET /viewer HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: meanwhile\r\n\r\n';

export type OnOutput = (text: string) => void;

/** A connection to a running host, which stays for as long as it has one. */
export interface Visit extends Greeting {
  readonly runtime: RuntimeApi;
  /** Resolves if the host goes away first. `runtime` is closed by then. */
  readonly lost: Promise<void>;
  /** If the host has nothing else to stay for, it has ended when this resolves. */
  leave(): Promise<void>;
}

/** Resolves with undefined if the conversation has no host. With a `wish`, the host opens it and applies the flags. */
export async function visit(files: HostFiles, wish?: Wish, onOutput?: OnOutput): Promise<Visit | undefined> {
  const host = files.read()?.host;
  const socket = host && (await dial(host.socket));
  if (!socket) return undefined;
  if (host.version !== VERSION) {
    socket.destroy();
    throw new MeanwhileError(
      'busy',
      `This conversation runs in a host of Meanwhile ${host.version} (process ${host.pid}), and this is ${VERSION}. ` +
        `Use that version, or close its chats and wait for its work, or end that with: meanwhile stop ${shellWord(files.id)}`,
    );
  }

  const closed = new Promise<undefined>((resolve) => socket.once('close', () => resolve(undefined)));
  const greeted = Promise.race([greet(socket, wish, onOutput), closed]);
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

/** Asks the HTTP server to hand the connection over. From then on, each side sends JSON, a line at a time. */
function greet(socket: Socket, wish: Wish | undefined, onOutput?: OnOutput): Promise<Greeting> {
  socket.write(`${UPGRADE}${JSON.stringify({ wish })}\n`);
  return new Promise((resolve, reject) => {
    socket.setTimeout(SILENCE_MS, () => reject(new MeanwhileError('unreachable', 'The host does not answer.')));
    createInterface({ input: socket })
      .on('error', () => undefined)
      .on('line', (line) => {
        const message = parsed(line);
        if (message?.type === 'output') onOutput?.(message.text);
        if (message?.type === 'failure') reject(new MeanwhileError(message.code, message.message));
        if (message?.type !== 'greeting') return;
        socket.setTimeout(0);
        resolve(message.greeting);
      });
  });
}

/** A host that is killed can leave its last line unfinished. */
function parsed(line: string): HostMessage | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
