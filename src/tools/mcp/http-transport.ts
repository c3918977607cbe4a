import {
  type FetchLike,
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import type { HttpServer } from './config.js';

/** The code of the error that stands in for an answer that can no longer come. */
export const STREAM_LOST = -32099;

const GOODBYE_MS = 1_000;

export async function httpTransport({ url, headers }: HttpServer): Promise<Transport> {
  // Node's own fetch gives up on a response that is silent for five minutes.
  const { Agent, fetch } = await import('undici');
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  const patientFetch = (target: string | URL, init?: object) => fetch(target, { ...init, dispatcher });

  class HttpTransport extends StreamableHTTPClientTransport {
    /** The client would wait for ever on a request whose stream has ended. It ignores a second answer. */
    override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
      if (!isJSONRPCRequest(message)) return super.send(message, options);
      const onRequestStreamEnd = () => {
        options?.onRequestStreamEnd?.();
        const error = { code: STREAM_LOST, message: 'The response ended early.' };
        this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
      };
      return super.send(message, { ...options, onRequestStreamEnd });
    }

    override async close(): Promise<void> {
      const timer = setTimeout(() => void dispatcher.destroy(), GOODBYE_MS);
      await this.terminateSession().catch(() => undefined);
      clearTimeout(timer);
      await super.close();
      await dispatcher.destroy();
    }
  }

  return new HttpTransport(new URL(url), { requestInit: { headers }, fetch: patientFetch as unknown as FetchLike });
}
