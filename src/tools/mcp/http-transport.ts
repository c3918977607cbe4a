import { setTimeout as sleep } from 'node:timers/promises';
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
import type { Dispatcher } from 'undici';
import type { HttpServer } from './config.js';
import type { CredentialFile } from './credentials.js';
import { normaliseResponse } from './responses.js';

/** The code of the error that stands in for an answer that can no longer come. */
export const STREAM_LOST = -32099;

const GOODBYE_MS = 1_000;

/** Streamable HTTP, or the older SSE transport if `type` says so. */
export async function httpTransport({ url, type, headers }: HttpServer, signIn?: CredentialFile): Promise<Transport> {
  const { fetch, getGlobalDispatcher } = await import('undici');
  // Requests go the way of Node's own fetch, through any proxy. That would give up on a response after five silent minutes.
  const dispatch: Dispatcher['dispatch'] = (request, handler) =>
    getGlobalDispatcher().dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler);
  const dispatcher = { dispatch } as Dispatcher;
  const patientFetch = ((target: string | URL, init?: object) =>
    fetch(target, { ...init, dispatcher })) as unknown as FetchLike;
  const signedFetch = signIn?.authorize(patientFetch) ?? patientFetch;
  const send: FetchLike = async (target, init) => normaliseResponse(await signedFetch(target, init));
  const requestInit = { headers };
  if (type === 'sse') return sseTransport(new URL(url), requestInit, send);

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
      const goodbye = this.terminateSession().catch(() => undefined);
      await Promise.race([goodbye, sleep(GOODBYE_MS, undefined, { ref: false })]);
      await super.close();
    }
  }

  return new HttpTransport(new URL(url), { requestInit, fetch: send });
}

function sseTransport(url: URL, requestInit: RequestInit, send: FetchLike): Transport {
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
  }

  return new SseTransport(url, { requestInit, fetch });
}
