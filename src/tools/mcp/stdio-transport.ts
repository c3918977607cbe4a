import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type JSONRPCMessage,
  parseJSONRPCMessage,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { getDefaultEnvironment, StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { messageOf } from '../../base/errors.js';
import { LineSplitter } from '../../base/lines.js';
import { spawnTree } from '../process-tree.js';
import type { StdioServer } from './config.js';
import { parseMessage } from './responses.js';

/** Above the limits on results and attachments, which give the better message. */
const MAX_MESSAGE_BYTES = 128 << 20;
const EXIT_GRACE_MS = 500;

/** `onLog` gets what the server writes to stderr, which must not reach the user's terminal as it is. */
export function stdioTransport(server: StdioServer, onLog: (text: string) => void): Transport {
  if (process.platform !== 'win32') return new TreeTransport(server, onLog);
  const { command, args = [], cwd } = server;
  const env = environmentOf(server) as Record<string, string>;
  const transport = new StdioClientTransport({ command, args: [...args], env, cwd, stderr: 'pipe' });
  transport.stderr?.on('data', (chunk) => onLog(String(chunk)));
  return transport;
}

/** A child does not get a variable whose value is undefined. */
function environmentOf({ env = {} }: StdioServer): NodeJS.ProcessEnv {
  const given = Object.entries(env).map(([name, value]) => [name, value ?? undefined]);
  return { ...getDefaultEnvironment(), ...Object.fromEntries(given) };
}

/** The client's own transport ends only the process that it started, which is often just `npx`, and only if asked. */
class TreeTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The client knows a stdio transport by these two fields, and only then takes silence for a sign of an older server. */
  readonly stderr = null;
  readonly pid = null;
  readonly #server: StdioServer;
  readonly #onLog: (text: string) => void;
  readonly #splitter = new LineSplitter({
    limit: {
      bytes: MAX_MESSAGE_BYTES,
      error: () => new Error(`It sent a message of over ${MAX_MESSAGE_BYTES} bytes.`),
    },
  });
  #running: { child: ChildProcessWithoutNullStreams; end(): Promise<void>; closed: Promise<void> } | undefined;

  constructor(server: StdioServer, onLog: (text: string) => void) {
    this.#server = server;
    this.#onLog = onLog;
  }

  async start(): Promise<void> {
    const { command, args = [], cwd } = this.#server;
    const { root, end } = spawnTree(command, args, { cwd, env: environmentOf(this.#server), stdio: 'pipe' });
    const child = root as ChildProcessWithoutNullStreams;
    const closed = new Promise<void>((resolve) => child.on('close', () => resolve())).then(() => this.onclose?.());
    this.#running = { child, end, closed };
    child.stdin.on('error', end);
    child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk)).on('end', () => void this.close());
    child.stderr.setEncoding('utf8').on('data', this.#onLog);
    child.on('exit', async () => {
      await end();
      // A process that got away from the tree could hold these open for ever.
      child.stdout.destroy();
      child.stderr.destroy();
    });
    await once(child, 'spawn');
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#running?.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    if (!this.#running) return;
    const { child, end, closed } = this.#running;
    child.stdin.end();
    await Promise.race([closed, sleep(EXIT_GRACE_MS, undefined, { ref: false })]);
    await Promise.all([end(), closed]);
  }

  #receive(chunk: Buffer): void {
    try {
      for (const line of this.#splitter.split(chunk)) this.#deliver(line);
    } catch (error) {
      this.#running?.child.stdout.destroy();
      this.#onLog(`\n${messageOf(error)}`);
      void this.close();
    }
  }

  #deliver(text: string): void {
    try {
      this.onmessage?.(parseJSONRPCMessage(parseMessage(text)));
    } catch (cause) {
      this.onerror?.(new Error('The server wrote a line that is not a message.', { cause }));
    }
  }
}
