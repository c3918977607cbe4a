import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Context } from '../../base/context.js';
import { MeanwhileError } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import type { JsonSchema } from '../schema.js';
import { type ConversationRef, callable, listIssues, MAX_DELAY_MS } from '../tool.js';
import { ignoredProtection } from './foreign-fields.js';

const ASK_BEFORE = ['none', 'destructive', 'writes', 'all'] as const;

/** Which calls to an MCP server wait for approval. */
export type AskBefore = (typeof ASK_BEFORE)[number];

interface AnyServer {
  /**
   * How to reach the server: `stdio` or `local` for a `command`, `http` for streamable HTTP, or `sse` for the older
   * transport. With no `type`, a `url` is tried with streamable HTTP and then with SSE.
   */
  readonly type?: string;
  /**
   * Which calls wait for approval. The hints are the server's own claims, so use `all` for a server that you do not
   * trust.
   * - `none`: no call waits.
   * - `destructive`, the default: a call waits unless its tool has `readOnlyHint: true` or `destructiveHint: false`.
   * - `writes`: a call waits unless its tool has `readOnlyHint: true`.
   * - `all`: every call waits, even one that reads a resource.
   */
  readonly askBefore?: AskBefore;
  /** With `true`, the server is skipped. */
  readonly disabled?: boolean;
}

/** An MCP server that Meanwhile starts as a program, outside the sandbox. */
export interface StdioServer extends AnyServer {
  /** The program to start. A relative path is taken from the current folder. */
  readonly command: string;
  /** The program's arguments. */
  readonly args?: readonly string[];
  /**
   * More environment variables for the program, which inherits only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and
   * `USER`. A null removes an inherited variable.
   */
  readonly env?: Readonly<Record<string, string | null>>;
  /** The folder in which the program starts. Defaults to the current folder. */
  readonly cwd?: string;
}

/**
 * An MCP server that is reached over HTTP. Requests take the same way as Node's `fetch`, so they obey undici's
 * `setGlobalDispatcher`. They obey `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` if you set `NODE_USE_ENV_PROXY=1`, which
 * needs Node 22.21 or 24.
 */
export interface HttpServer extends AnyServer {
  /** The server's `http` or `https` address. Credentials belong in `headers`, and are refused here. */
  readonly url: string;
  /** Headers for every request. An `Authorization` header is sent in place of a stored sign-in. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Settings for `mcpSignIn`, which most servers do not need. */
  readonly oauth?: OAuthSettings;
  /** Cursor's form of `oauth`. */
  readonly auth?: { readonly CLIENT_ID?: string; readonly CLIENT_SECRET?: string; readonly scopes?: readonly string[] };
}

/**
 * Settings for signing in to a server that does not let a client register itself, or whose scopes you want to limit.
 */
export interface OAuthSettings {
  /** The ID of a client that you have registered, or the URL of a client metadata document. */
  readonly clientId?: string;
  /** The secret of the registered client, if it has one. */
  readonly clientSecret?: string;
  /**
   * The only scopes that a sign-in asks for, besides `offline_access` where a refresh token needs that. A string has
   * spaces between its scopes. By default, a sign-in asks for the scopes that the server names.
   */
  readonly scopes?: string | readonly string[];
  /** Another name for `scopes`. */
  readonly scope?: string;
  /** The port of the redirect address `http://127.0.0.1:PORT/callback`. Defaults to any free port. */
  readonly callbackPort?: number;
}

/** One entry of `mcpServers`: a program to start, or an address to reach. */
export type McpServer = StdioServer | HttpServer;

/**
 * An MCP server that each tenant reaches with credentials of its own. A stored sign-in is never sent to this server.
 */
export interface ServerByContext extends Omit<HttpServer, 'headers' | 'oauth' | 'auth'> {
  /**
   * Returns the headers for one conversation. The function is called whenever an agent's `tools` function would be, so
   * a renewed token is used from the next turn on. Conversations share a connection only if their headers are equal. If
   * the function throws or the server cannot be connected, the conversation stalls as `tools_failed` and keeps its open
   * calls.
   */
  readonly headers: (conversation: ConversationRef) => HeaderFields | Promise<HeaderFields>;
}

type HeaderFields = Readonly<Record<string, string>>;

export function isByContext(server: McpServer | ServerByContext): server is ServerByContext {
  return 'url' in server && typeof server.headers === 'function';
}

/**
 * MCP servers by name, as in the `mcpServers` of the file that MCP clients share.
 *
 * An unknown field is ignored, unless that would leave the server with less protection than you asked for. So a
 * misspelt `askBefore`, `disabled` or `oauth` is an error. So is another client's restriction that Meanwhile cannot
 * apply, such as `sandboxEnabled`, `includeTools` or `disabledTools`.
 */
export type McpServers = Readonly<Record<string, McpServer | ServerByContext>>;

/** What an MCP server asks the user during a call. A question has either `schema` or `url`. */
export interface McpQuestion {
  /** The name of the server that asks. */
  readonly server: string;
  /** The server's words for the user. */
  readonly message: string;
  /** For a form: the JSON Schema of the answer's `content`, which is an object of simple fields. */
  readonly schema?: JsonSchema;
  /** A page that the server wants the user to open. The answer `accept` says that the user will open the page. */
  readonly url?: string;
  /** The conversation whose call has led to the question. */
  readonly conversationId: string;
  /** The context of the conversation whose call has led to the question. */
  readonly context: Context;
  /** Aborted when the answer is no longer needed, because the call has ended or 15 minutes have passed. */
  readonly signal: AbortSignal;
}

/** The user's answer to an `McpQuestion`. */
export interface McpAnswer {
  /** `accept` agrees, `decline` is the user's no, and `cancel` means that the user made no choice. */
  readonly action: 'accept' | 'decline' | 'cancel';
  /** The fields of an accepted form. They must fit the question's `schema`. */
  readonly content?: Readonly<Record<string, unknown>>;
}

/** The options of `mcpTools`. */
export interface McpOptions {
  /**
   * Puts a server's question to the user. By default, the question shows as the `question` of its call, and `resolve`
   * answers it. A tool on a worker needs this function.
   *
   * The server is told `cancel` if this function throws or its answer does not fit. With or without this function, the
   * server is also told `cancel` after 15 minutes, and when nothing shows which conversation's call has asked. Before
   * MCP 2026-07-28, only streamable HTTP ties a question to its call, so use that transport for a server that several
   * users share.
   */
  readonly onQuestion?: (question: McpQuestion) => McpAnswer | Promise<McpAnswer>;
  /**
   * The folder that servers are told to work in, which MCP calls a root. A root does not confine a server. By default,
   * servers are told no root.
   *
   * A server whose `args` name a folder is told no root, because the reference filesystem server would use the root in
   * place of that folder. A server on another machine is told none either, because the path would reveal who the user
   * is.
   */
  readonly workspace?: string;
  /**
   * The folder of OAuth tokens, which has one file for each URL. Defaults to `MEANWHILE_CREDENTIALS`, or else to
   * `credentials` in the user's configuration folder for Meanwhile. The standard tools cannot read this folder.
   */
  readonly credentials?: string;
  /**
   * How many connections are kept to each server whose `headers` are a function. Defaults to 100. Past that number, the
   * connections that have been idle longest are closed. A connection with a call under way is never closed.
   */
  readonly maxConnections?: number;
  /**
   * For a server whose `headers` are a function: how long an unused connection stays open, in milliseconds. Defaults to
   * five minutes. The next use opens the connection again.
   */
  readonly idleMs?: number;
  /**
   * Called before each start of a server's program, which it can prevent by throwing.
   * @internal
   */
  readonly beforeStart?: () => void;
}

/** The options of `mcpSignIn`. */
export interface McpSignInOptions extends Pick<McpOptions, 'credentials'> {
  /** Sends the user to the sign-in page at `url`, which must be opened in a browser on this machine. */
  open(url: string): unknown;
  /** Ends the wait for the user. */
  readonly signal?: AbortSignal;
}

const Options = z.strictObject({
  onQuestion: callable.optional(),
  beforeStart: callable.optional(),
  workspace: z.string().optional(),
  credentials: z.string().min(1).optional(),
  maxConnections: z.int().positive().optional(),
  idleMs: z.int().min(0).max(MAX_DELAY_MS).optional(),
});

const scopes = z.union([z.string(), z.array(z.string()).transform((list) => list.join(' '))]).optional();

const CursorAuth = z.object({ CLIENT_ID: z.string().optional(), CLIENT_SECRET: z.string().optional(), scopes });

const OAuth = z.object({
  clientId: z.string().optional(),
  clientSecret: z.string().optional(),
  scope: scopes,
  scopes,
  callbackPort: z.int().min(1).max(65_535).optional(),
});

/** A `disabled` that is true never gets here, and one such as "true" must not leave the server switched on. */
const anyServer = { askBefore: z.enum(ASK_BEFORE).optional(), disabled: z.boolean().optional() };

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);

const SignIn = z.object({ oauth: OAuth.nullish(), auth: CursorAuth.nullish() });

const Stdio = z.object({
  type: z.enum(['stdio', 'local']).optional(),
  ...anyServer,
  command: z.string('expected a command, or else a url').min(1),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), text.nullable()).optional(),
  // Starting in a missing folder fails with an error that blames the command.
  cwd: z
    .string()
    .refine((cwd) => existsSync(cwd || '.'), 'there is no such folder')
    .optional(),
});

const Fields = z
  .record(z.string(), text)
  .refine((headers) => !Object.values(headers).some((value) => /[\0\r\n]/.test(value.trim())), 'expected one line');

const Http = z.object({
  type: z
    .string()
    .regex(/^((streamable[-_]?)?http|sse)$/i, 'expected stdio, http or sse')
    .toLowerCase()
    .optional(),
  ...anyServer,
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http or https URL', abort: true })
    // Both would fail later, in an error that quotes the secret.
    .refine((url) => !new URL(url).username && !new URL(url).password, 'credentials belong in headers'),
  headers: Fields.optional(),
});

const ByContext = Http.extend({ headers: z.custom<ServerByContext['headers']>() });

/** Throws unless a `headers` function has returned headers. The message quotes no value. */
export function checkHeaders(server: string, headers: unknown): Record<string, string> {
  const { data, error } = Fields.safeParse(headers);
  if (data) return data;
  throw new MeanwhileError('invalid_argument', `${serverLabel(server)} has invalid headers: ${listIssues(error)}.`);
}

/** The servers that are switched on. Throws `invalid_argument` for the first that is described wrongly. */
export function enabledServers(servers: McpServers): [string, McpServer | ServerByContext][] {
  if (!isJsonObject(servers))
    throw new MeanwhileError('invalid_argument', 'Expected an object of MCP servers by name.');
  return Object.entries(servers)
    .filter(([, entry]) => entry?.disabled !== true)
    .map(([name, entry]) => {
      const schema = isJsonObject(entry) && 'url' in entry ? (isByContext(entry) ? ByContext : Http) : Stdio;
      const { data, error } = schema.safeParse(entry);
      const problem = error ? listIssues(error) : ignoredProtection(entry, ['askBefore', 'disabled', 'oauth', 'auth']);
      if (data && !problem) return [name, data];
      throw new MeanwhileError('invalid_argument', `${serverLabel(name)} is not valid: ${problem}.`);
    });
}

/** Other clients give `oauth` other shapes, so it is checked only for signing in. */
export function oauthServer(servers: McpServers, name: string): { server: HttpServer; settings: OAuthSettings } {
  const invalid = (problem: string) => new MeanwhileError('invalid_argument', `${serverLabel(name)} ${problem}.`);
  const entry = Object.hasOwn(servers, name) ? servers[name] : undefined;
  if (!entry) throw invalid(`is not among those given: ${Object.keys(servers).join(', ')}`);
  const server = enabledServers({ [name]: entry })[0]?.[1];
  if (!server) throw invalid('is disabled');
  if (!('url' in server)) throw invalid('has no url, so there is nothing to sign in to');
  if (isByContext(server)) throw invalid('gets its headers from a function, so it uses no sign-in');
  if (new Headers(server.headers).has('authorization')) {
    throw invalid('has an Authorization header, which would be sent in place of the sign-in');
  }
  const { data, error } = SignIn.safeParse(entry);
  if (error) throw invalid(`is not valid: ${listIssues(error)}`);
  const written = entry as HttpServer;
  const misspelt =
    ignoredProtection(written.oauth ?? {}, ['scopes', 'scope']) ?? ignoredProtection(written.auth ?? {}, ['scopes']);
  if (misspelt) throw invalid(`is not valid: ${misspelt}`);
  const { oauth, auth } = data;
  const settings = {
    clientId: oauth?.clientId ?? auth?.CLIENT_ID,
    clientSecret: oauth?.clientSecret ?? auth?.CLIENT_SECRET,
    scope: oauth?.scopes || oauth?.scope || auth?.scopes || undefined,
    callbackPort: oauth?.callbackPort,
  };
  return { server, settings };
}

export function checkOptions(options: McpOptions): void {
  const { error } = Options.safeParse(options);
  if (error) throw new MeanwhileError('invalid_argument', `The MCP options are not valid: ${listIssues(error)}.`);
}

export function serverLabel(name: string): string {
  return `The MCP server ${JSON.stringify(name)}`;
}
