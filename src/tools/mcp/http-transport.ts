import {
  type FetchLike,
  isJSONRPCRequest,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import type { HttpServer } from './config.js';
import type { CredentialFile } from './credentials.js';
import { normaliseResponse } from './responses.js';

/** The code of the error that stands in for an answer that can no longer come. */
export const STREAM_LOST = -32099;

const GOODBYE_MS = 1_000;

/** Streamable HTTP, or the older SSE transport if `type` says so. */
export async function httpTransport({ url, type, headers }: HttpServer, signIn?: CredentialFile): Promise<Transport> {
  // Node's own fetch gives up on a response that is silent for five minutes.
  const { Agent, fetch } = await import('undici');
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  const patientFetch = ((target: string | URL, init?: object) =>
    fetch(target, { ...init, dispatcher })) as unknown as FetchLike;
  const signedFetch = signIn?.authorize(patientFetch) ?? patientFetch;
  const send: FetchLike = async (target, init) => normaliseResponse(await signedFetch(target, init));
  const requestInit = { headers };
  if (type === 'sse') return sseTransport(new URL(url), requestInit, send, () => dispatcher.destroy());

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

  return new HttpTransport(new URL(url), { requestInit, fetch: send });
}

function sseTransport(url: URL, requestInit: RequestInit, send: FetchLike, release: () => Promise<void>): Transport {
  // This transport's own errors lose the status, which tells whether a call can have run.
  let failure: unknown;
  const fetch: FetchLike = async (target, init) => {
    try {
      const response = await send(target, init);
      const { status } = response;
      if (status < 400) return response;
      throw new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, `HTTP ${status}: ${await response.text()}`, {
        status,
      });
    } catch (error) {
      failure = error;
      throw error;
    }
  };

  class SseTransport extends SSEClientTransport {
    /** A session ends with its stream. Left alone, the client would open another and wait there for the old answers. */
    override onerror = (error: Error) => {
      if (error instanceof SseError) void this.close();
    };

    override start(): Promise<void> {
      return super.start().catch((error) => Promise.reject(failure ?? error));
    }

    override async close(): Promise<void> {
      await super.close();
      await release();
    }
  }

  return new SseTransport(url, { requestInit, fetch });
}
