import {
  Client,
  type ClientExtension,
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Transport,
} from '@modelcontextprotocol/client';
import type { Questions } from './questions.js';
import type { Root } from './roots.js';

/** For everything but a call. It is this long because `npx` may first have to install the server. */
export const REQUEST_MS = 60_000;

/** An older stdio server may leave `server/discover` unanswered, and each start of it then takes this much longer. */
const SILENCE_MS = 2_000;

const UNSUPPORTED_VERSION = -32022;
const DISCOVERY_FAILURES = [SdkErrorCode.EraNegotiationFailed, SdkErrorCode.ClientHttpForbidden];

export interface Handshake {
  readonly kind: 'stdio' | 'http' | 'sse';
  /** It is called for each attempt. */
  transport(): Transport | Promise<Transport>;
  readonly questions: Questions;
  readonly roots: readonly Root[];
  readonly signal: AbortSignal;
}

/** Offers tasks. It also has results passed on as they came, since the client would refuse one over a single field. */
const tasksExtension: ClientExtension = {
  id: 'io.modelcontextprotocol/tasks',
  setup(client) {
    client.acceptResultType('tools/call', 'task');
    for (const method of ['tools/call', 'tools/list', 'resources/read']) client.acceptResultType(method, 'complete');
  },
};

/** Whether the connection speaks 2026-07-28 or later, which has no sessions and no requests from the server. */
export function isModern(client: Client): boolean {
  return client.getProtocolEra() === 'modern';
}

/** Connects with the newest version of MCP that the server speaks. */
export async function shakeHands(handshake: Handshake): Promise<Client> {
  const { kind } = handshake;
  if (kind === 'sse') return attempt(handshake, await handshake.transport());
  const transport = await handshake.transport();
  let speaksModern = false;
  transport.onmessage = (message) => {
    if ('result' in message && Array.isArray(message.result.supportedVersions)) speaksModern = true;
  };
  try {
    const client = await attempt(handshake, transport, kind === 'stdio' ? SILENCE_MS : REQUEST_MS);
    if (isModern(client) || !speaksModern) return client;
    await client.close();
  } catch (error) {
    handshake.signal.throwIfAborted();
    // The client's own error leaves out why the server wants a sign-in.
    if (error instanceof Error && error.cause instanceof InsufficientScopeError) throw error.cause;
    if (error instanceof SdkHttpError && error.status === 401)
      throw new SdkHttpError(error.code, `HTTP 401: ${error.data.text ?? ''}`, error.data);
    // Some older servers exit or fail on a method that they do not know. For any other, this gives the plainer error.
    if (error instanceof SdkError && DISCOVERY_FAILURES.includes(error.code))
      return attempt(handshake, await handshake.transport());
    // One that is slow to start, or that exits only when it reads its next line, is by then being sent `initialize`.
    if (kind === 'stdio' && error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed)
      return attempt(handshake, await handshake.transport());
    if (kind !== 'stdio' || !(error instanceof ProtocolError && error.code === UNSUPPORTED_VERSION)) throw error;
  }
  // The server was silent only because it was slow to start.
  return attempt(handshake, await handshake.transport(), REQUEST_MS);
}

/** Without `discoveryMs`, it goes straight to the `initialize` of the older versions. */
async function attempt({ questions, roots, signal }: Handshake, transport: Transport, discoveryMs?: number) {
  const client = new Client(
    { name: 'meanwhile', version: '1' },
    {
      capabilities: { elicitation: { form: {}, url: {} }, ...(roots.length > 0 && { roots: {} }) },
      extensions: [tasksExtension],
      versionNegotiation: { mode: discoveryMs ? 'auto' : 'legacy', probe: { timeoutMs: discoveryMs } },
    },
  );
  client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => questions.ask(params, mcpReq.signal));
  if (roots.length > 0) client.setRequestHandler('roots/list', () => ({ roots: [...roots] }));
  const settled = new AbortController();
  try {
    // The client's own timeout and signal do not cover the wait for an SSE stream's first event.
    const givenUp = new Promise((_, reject) => {
      const timer = setTimeout(reject, REQUEST_MS, new Error('It did not answer in time.'));
      settled.signal.addEventListener('abort', () => clearTimeout(timer));
      signal.addEventListener('abort', () => reject(signal.reason), { signal: settled.signal });
      signal.throwIfAborted();
    });
    await Promise.race([client.connect(transport, { timeout: REQUEST_MS, signal }), givenUp]);
    return client;
  } catch (error) {
    await transport.close();
    throw error;
  } finally {
    settled.abort();
  }
}
