import { createHash } from 'node:crypto';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  type FetchLike,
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

  constructor(url: string, folder = credentialsFolder()) {
    this.#url = new URL(url);
    this.#path = join(folder, `mcp-${createHash('sha256').update(this.#url.href).digest('hex')}.json`);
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

  /** Replaces the file in one step, since other processes may be reading it. */
  async write(credentials: Credentials): Promise<void> {
    await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
    writeWhole(this.#path, JSON.stringify(credentials), { mode: 0o600 });
  }

  async remove(): Promise<void> {
    await rm(this.#path, { force: true });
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
      if (response.status !== 401) return response;
      await response.body?.cancel();
      const inOrder = renewals.get(this.#path) ?? pLimit(1);
      renewals.set(this.#path, inOrder);
      return sendWith(await inOrder(() => this.#renew(token)));
    };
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
      await this.write({ discovery, client, tokens: { ...stored.tokens, ...tokens } });
      return tokens.access_token;
    } catch (error) {
      // Another process may have used the refresh token first.
      const token = (await this.read())?.tokens.access_token;
      if (token && token !== refused) return token;
      const message = `The sign-in could not be renewed: ${messageOf(error)}`;
      throw new SdkHttpError(SdkErrorCode.ClientHttpAuthentication, message, { status: 401 });
    }
  }
}
