import { createHash } from 'node:crypto';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  InsufficientScopeError,
  type OAuthDiscoveryState,
  refreshAuthorization,
  SdkErrorCode,
  SdkHttpError,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from '@modelcontextprotocol/client';
import pLimit, { type LimitFunction } from 'p-limit';
import { messageOf } from '../../base/errors.js';
import { writeWhole } from '../../write-whole.js';
import { credentialsFolder } from '../credentials-folder.js';

const OAUTH_REQUEST_MS = 30_000;

export interface Credentials {
  readonly discovery: OAuthDiscoveryState;
  readonly client: StoredOAuthClientInformation;
  readonly tokens: StoredOAuthTokens;
  /** What the sign-in asked for. */
  readonly scope?: string;
}

/** For requests to the authorization server, which must not get the MCP server's headers. */
export const oauthFetch: FetchLike = (url, init) =>
  fetch(url, { ...init, signal: AbortSignal.timeout(OAUTH_REQUEST_MS) });

/** Each file is renewed by one request at a time, because a refresh token often works only once. */
const renewals = new Map<string, LimitFunction>();

/** The sign-in to one server. It is named by URL, so that another server with the same name never gets its tokens. */
export class CredentialFile {
  readonly #url: URL;
  readonly #path: string;
  /** It is a file of its own, so that writing it cannot undo another process's renewal. */
  readonly #scopePath: string;

  constructor(url: string, folder = credentialsFolder()) {
    this.#url = new URL(url);
    this.#path = join(folder, `mcp-${createHash('sha256').update(this.#url.href).digest('hex')}.json`);
    this.#scopePath = this.#path.replace(/json$/, 'scope');
  }

  /** A missing or damaged file counts as no sign-in, and signing in replaces it. */
  async read(): Promise<Credentials | undefined> {
    try {
      const stored = JSON.parse(await readFile(this.#path, 'utf8')) as Credentials;
      return typeof stored.tokens.access_token === 'string' ? stored : undefined;
    } catch {
      return undefined;
    }
  }

  write(credentials: Credentials): Promise<void> {
    return writePrivately(this.#path, JSON.stringify(credentials));
  }

  /** The scopes for want of which the server has refused a request, together with those that we had at the time. */
  neededScope(): Promise<string | undefined> {
    return readFile(this.#scopePath, 'utf8').catch(() => undefined);
  }

  async remove(): Promise<void> {
    await Promise.all([this.#path, this.#scopePath].map((path) => rm(path, { force: true })));
  }

  /** Adds the stored token to requests. One that is refused with 401 has run nothing, so it is sent again with a new token. */
  authorize(send: FetchLike): FetchLike {
    return async (url, init) => {
      const headers = new Headers(init?.headers);
      const applies = !headers.has('authorization') && new URL(url).origin === this.#url.origin;
      const token = applies ? (await this.read())?.tokens.access_token : undefined;
      if (!token) return send(url, init);
      const sendWith = (bearer: string) =>
        send(url, { ...init, headers: { ...Object.fromEntries(headers), authorization: `Bearer ${bearer}` } });
      const response = await sendWith(token);
      if (response.status !== 401) return this.#checkScope(response);
      await response.body?.cancel();
      const inOrder = renewals.get(this.#path) ?? pLimit(1);
      renewals.set(this.#path, inOrder);
      return this.#checkScope(await sendWith(await inOrder(() => this.#renew(token))));
    };
  }

  /** Only a call shows that it needs more scope, and the sign-in is another process, so the need is stored for it. */
  async #checkScope(response: Response): Promise<Response> {
    const { scope } = response.status === 403 ? extractWWWAuthenticateParams(response) : {};
    if (!scope) return response;
    await response.body?.cancel();
    const stored = await this.read();
    const needed = computeScopeUnion(stored?.tokens.scope ?? stored?.scope, await this.neededScope(), scope);
    // The refusal says more than a folder that cannot be written.
    await writePrivately(this.#scopePath, needed ?? scope).catch(() => undefined);
    throw new InsufficientScopeError({ requiredScope: scope });
  }

  async #renew(refused: string): Promise<string> {
    try {
      const stored = await this.read();
      if (stored && stored.tokens.access_token !== refused) return stored.tokens.access_token;
      if (!stored?.tokens.refresh_token) throw new Error('there is no refresh token');
      const { discovery, client } = stored;
      const tokens = await refreshAuthorization(discovery.authorizationServerUrl, {
        metadata: discovery.authorizationServerMetadata,
        resource: discovery.resourceMetadata?.resource,
        clientInformation: client,
        refreshToken: stored.tokens.refresh_token,
        fetchFn: oauthFetch,
      });
      await this.write({ ...stored, tokens: { ...stored.tokens, ...tokens } });
      return tokens.access_token;
    } catch (error) {
      // Another process may have used the refresh token first.
      const token = (await this.read())?.tokens.access_token;
      if (token && token !== refused) return token;
      const message = `The sign-in could not be renewed: ${messageOf(error)}`;
      throw new SdkHttpError(SdkErrorCode.ClientHttpAuthentication, message, { status: 401, text: message });
    }
  }
}

/** Replaces the file in one step, since other processes may be reading it. */
async function writePrivately(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  writeWhole(path, text, { mode: 0o600 });
}
