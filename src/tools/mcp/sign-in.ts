import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import {
  auth,
  CLIENT_CAPABILITIES_META_KEY,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  PROTOCOL_VERSION_META_KEY,
} from '@modelcontextprotocol/client';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import {
  type HttpServer,
  type McpServers,
  type McpSignInOptions,
  type OAuthSettings,
  oauthServer,
  serverLabel,
} from './config.js';
import { CredentialFile, type Credentials, oauthFetch } from './credentials.js';

const SIGN_IN_MS = 10 * 60_000;
const CALLBACK_PATH = '/callback';

type Draft = { -readonly [Key in keyof Credentials]?: Credentials[Key] };

export async function signIn(servers: McpServers, name: string, options: McpSignInOptions): Promise<void> {
  const { server, settings } = oauthServer(servers, name);
  const listener = createServer();
  try {
    await once(listener.listen(settings.callbackPort ?? 0, '127.0.0.1'), 'listening');
    const redirectUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}${CALLBACK_PATH}`;
    const state = randomUUID();
    // The browser may be back before `open` returns.
    const returned = browserReturn(listener, state, options.signal);
    returned.catch(() => undefined);

    const draft: Draft = {};
    const provider = draftProvider(draft, settings, { redirectUrl, state, open: options.open });
    const file = new CredentialFile(server.url, options.credentials);
    const { resourceMetadataUrl, scope: named } = await challengeOf(server);
    const scope = settings.scope ?? computeScopeUnion(named, await file.neededScope());
    const request = { serverUrl: server.url, resourceMetadataUrl, scope, fetchFn: oauthFetch };
    await auth(provider, request);
    const query = await returned;
    const authorizationCode = query.get('code');
    if (!authorizationCode)
      throw new Error(query.get('error_description') ?? query.get('error') ?? 'no code came back');
    await auth(provider, { ...request, authorizationCode, iss: query.get('iss') ?? undefined });

    const { discovery, client, tokens } = draft;
    if (!discovery || !client || !tokens) throw new Error('it gave no tokens');
    await file.write({ discovery, client, tokens, scope: draft.scope });
  } catch (cause) {
    const reason = messageOf(cause instanceof TypeError && cause.cause ? cause.cause : cause);
    throw new MeanwhileError('mcp_unavailable', `${serverLabel(name)} could not be signed in to. (${reason})`, {
      cause,
    });
  } finally {
    listener.close().closeAllConnections();
  }
}

/** A server's answer to a request with no token says where to sign in, and for which scope. */
async function challengeOf({ url, type, headers }: HttpServer) {
  const send = async (message: object, more?: Record<string, string>) => {
    const response = await oauthFetch(url, {
      ...(type !== 'sse' && { method: 'POST', body: JSON.stringify({ jsonrpc: '2.0', id: 0, ...message }) }),
      headers: {
        ...headers,
        ...more,
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
      },
      redirect: 'manual',
    });
    await response.body?.cancel();
    return response;
  };
  const older = await send({ method: 'ping' });
  if (older.status === 401 || type === 'sse') return extractWWWAuthenticateParams(older);
  // A server that speaks only 2026-07-28 can turn a ping away before it looks for a token.
  const [method, version] = ['tools/list', '2026-07-28'];
  const _meta = { [PROTOCOL_VERSION_META_KEY]: version, [CLIENT_CAPABILITIES_META_KEY]: {} };
  return extractWWWAuthenticateParams(
    await send({ method, params: { _meta } }, { 'mcp-method': method, 'mcp-protocol-version': version }),
  );
}

/** The query with which the browser comes back. Any page can send a request here, so one without our `state` is ignored. */
function browserReturn(listener: Server, state: string, signal?: AbortSignal): Promise<URLSearchParams> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = setTimeout(reject, SIGN_IN_MS, new Error('the browser did not come back in time'));
    listener.on('close', () => clearTimeout(timer));
    signal?.addEventListener('abort', () => reject(signal.reason), { once: true });
    listener.on('request', ({ url = '' }, response) => {
      const query = new URLSearchParams(url.startsWith(`${CALLBACK_PATH}?`) ? url.slice(CALLBACK_PATH.length) : '');
      response.setHeader('content-type', 'text/plain');
      if (query.get('state') !== state) return void response.writeHead(400).end('This is not the sign-in under way.');
      response.on('close', () => resolve(query)).end('You can close this page and go back to Meanwhile.');
    });
  });
}

/** Keeps what the official client learns in `draft`, so that nothing is stored until the sign-in has succeeded. */
function draftProvider(
  draft: Draft,
  { clientId, clientSecret }: OAuthSettings,
  { redirectUrl, state, open }: { redirectUrl: string; state: string; open: McpSignInOptions['open'] },
): OAuthClientProvider {
  let verifier = '';
  return {
    redirectUrl,
    clientMetadata: {
      client_name: 'Meanwhile',
      redirect_uris: [redirectUrl],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    },
    sdkLogger: {},
    state: () => state,
    clientInformation: () =>
      draft.client ?? (clientId ? { client_id: clientId, client_secret: clientSecret } : undefined),
    saveClientInformation: (client) => void Object.assign(draft, { client }),
    discoveryState: () => draft.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(draft, { discovery }),
    tokens: () => draft.tokens,
    saveTokens: (tokens) => void Object.assign(draft, { tokens }),
    codeVerifier: () => verifier,
    saveCodeVerifier(value) {
      verifier = value;
    },
    async redirectToAuthorization(url) {
      // Opening any other kind of address could start a program.
      if (!/^https?:$/.test(url.protocol)) throw new Error('its sign-in page is not an http or https URL');
      draft.scope = url.searchParams.get('scope') ?? undefined;
      await open(url.href);
    },
  };
}
