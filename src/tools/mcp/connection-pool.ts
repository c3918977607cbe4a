import type { ConversationRef } from '../tool.js';
import { checkHeaders, type McpOptions, type ServerByContext } from './config.js';
import type { Connection, ConnectionUse } from './connection.js';
import { ServerTools } from './server-tools.js';

const MAX_CONNECTIONS = 100;
const IDLE_MS = 5 * 60_000;

interface Usage {
  requests: number;
  idle?: NodeJS.Timeout;
}

/**
 * The connections to a server whose headers are a function of the context. Conversations share a connection and its list of
 * tools only if they have the same headers. A connection that has been closed is opened again by its next use.
 */
export class ConnectionPool {
  readonly #name: string;
  readonly #server: ServerByContext;
  readonly #options: McpOptions;
  /** By their headers. Each lives for as long as its connection is open, or a loaded conversation has its tools. */
  readonly #sources = new Map<string, WeakRef<ServerTools>>();
  readonly #finalizer = new FinalizationRegistry<string>((key) => {
    if (!this.#sources.get(key)?.deref()) this.#sources.delete(key);
  });
  /** The one that was used last comes last. */
  readonly #open = new Map<Connection, Usage>();
  #isClosed = false;

  constructor(name: string, server: ServerByContext, options: McpOptions) {
    this.#name = name;
    this.#server = server;
    this.#options = options;
  }

  /** Rejects if the function fails, or the server cannot be connected with its headers. */
  async sourceFor(conversation: ConversationRef): Promise<ServerTools> {
    const headers = checkHeaders(this.#name, await this.#server.headers(conversation));
    const key = JSON.stringify([...new Headers(headers)]);
    const source = this.#sources.get(key)?.deref() ?? this.#add(key, headers);
    await this.#use(source.connection, () => source.connection.connect());
    return source;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { idle } of this.#open.values()) clearTimeout(idle);
    const connections = [...this.#open.keys()];
    this.#open.clear();
    await Promise.all(connections.map((connection) => connection.close()));
  }

  #add(key: string, headers: Record<string, string>): ServerTools {
    const source = new ServerTools(this.#name, { ...this.#server, headers }, this.#options, this.#use);
    this.#sources.set(key, new WeakRef(source));
    this.#finalizer.register(source, key);
    return source;
  }

  readonly #use: ConnectionUse = async (connection, work) => {
    if (this.#isClosed) return connection.close().then(work);
    const usage = this.#open.get(connection) ?? { requests: 0 };
    clearTimeout(usage.idle);
    usage.requests += 1;
    this.#open.delete(connection);
    this.#open.set(connection, usage);
    this.#closeSurplus();
    try {
      return await work();
    } finally {
      usage.requests -= 1;
      if (usage.requests === 0 && !this.#isClosed)
        usage.idle = setTimeout(() => this.#disconnect(connection), this.#options.idleMs ?? IDLE_MS).unref();
      this.#closeSurplus();
    }
  };

  /** A connection with a request under way stays, and nobody waits for room, so one tenant's long calls hold up no other. */
  #closeSurplus(): void {
    for (const [connection, { requests }] of this.#open) {
      if (this.#open.size <= (this.#options.maxConnections ?? MAX_CONNECTIONS)) return;
      if (requests === 0) this.#disconnect(connection);
    }
  }

  #disconnect(connection: Connection): void {
    clearTimeout(this.#open.get(connection)?.idle);
    this.#open.delete(connection);
    // The server ends a session whose goodbye it misses by itself.
    connection.disconnect().catch(() => undefined);
  }
}
