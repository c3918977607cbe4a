import { EventEmitter } from 'node:events';
import type { Duplex } from 'node:stream';
import { LineSplitter } from '../../base/lines.js';
import { failureOf, type Greeting, type HostMessage, type OpenRequest } from './protocol.js';

/** Output for a viewer that has this much unread, such as a suspended terminal, is dropped. */
const MAX_UNREAD_BYTES = 1 << 20;

/**
 * The commands that are attached to this host. The terminal that started it counts as one until it has attached or gone.
 * Emits `left` when one leaves.
 */
export class Viewers extends EventEmitter {
  readonly #attached = new Set<Duplex>();
  /** The last viewers to leave. They wait for their connection to close, to know that the host has stayed or ended. */
  readonly #leaving = new Set<Duplex>();
  #arrivals = 0;
  #closed = false;

  constructor() {
    super();
    process.once('disconnect', () => this.emit('left'));
  }

  get isEmpty(): boolean {
    return this.#attached.size === 0 && !process.connected;
  }

  /** How many have ever attached. */
  get arrivals(): number {
    return this.#arrivals;
  }

  /** Takes over a connection. `head` is what the HTTP server has already read of it. */
  admit(socket: Duplex, head: Buffer, greet: (request: OpenRequest | undefined) => Promise<Greeting>): void {
    socket.on('error', () => undefined);
    if (this.#closed) return;
    this.#arrivals += 1;
    this.#attached.add(socket);
    const leave = () => {
      if (!this.#attached.delete(socket)) return;
      if (this.isEmpty) this.#leaving.add(socket);
      else socket.destroy();
      this.emit('left');
    };
    socket.on('end', leave).on('close', leave).unshift(head);
    const answer = async (line: string): Promise<HostMessage> => ({
      type: 'greeting',
      greeting: await greet(JSON.parse(line).request),
    });
    const splitter = new LineSplitter();
    socket.on('data', async (chunk: Buffer) => {
      const [line] = splitter.split(chunk);
      if (line !== undefined) send(socket, await answer(line).catch(failureOf));
    });
  }

  show(text: string): void {
    const message = { type: 'output', text } as const;
    if (this.#attached.size === 0) void this.tellStarter(message);
    for (const socket of this.#attached) if (socket.writableLength < MAX_UNREAD_BYTES) send(socket, message);
  }

  /** Resolves once it is sent, or cannot be. */
  tellStarter(message: HostMessage): Promise<unknown> {
    return new Promise((resolve) => process.send?.(message, resolve));
  }

  /** Tells those who have left that the host stays. */
  stay(): void {
    for (const socket of this.#leaving) socket.destroy();
    this.#leaving.clear();
  }

  /** Whoever comes after this gets no answer, and starts another host when this one's exit closes the connection. */
  close(): void {
    this.#closed = true;
  }
}

function send(socket: Duplex, message: HostMessage): void {
  socket.write(`${JSON.stringify(message)}\n`);
}
