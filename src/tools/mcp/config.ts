import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Context } from '../../base/context.js';
import { MeanwhileError } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import type { JsonSchema } from '../schema.js';
import { type ConversationRef, callable, listIssues, MAX_DELAY_MS } from '../tool.js';
import { ignoredProtection } from './foreign-fields.js';

const ASK_BEFORE = ['none', 'destructive', 'writes', 'all'] as const;

export type AskBefore = (typeof ASK_BEFORE)[number];

interface AnyServer {
  readonly type?: string;
  /** Which calls need approval, going by the annotations that the server gives its tools. Defaults to `destructive`. */
  readonly askBefore?: AskBefore;
  readonly disabled?: boolean;
}

export interface StdioServer extends AnyServer {
  readonly command: string;
  readonly args?: readonly string[];
  /** Added to the few variables that a server inherits, such as `PATH` and `HOME`. A null removes one of those. */
  readonly env?: Readonly<Record<string, string | null>>;
  readonly cwd?: string;
}

export interface HttpServer extends AnyServer {
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly oauth?: OAuthSettings;
  /** Cursor's form of `oauth`. */
  readonly auth?: { readonly CLIENT_ID?: string; readonly CLIENT_SECRET?: string; readonly scopes?: readonly string[] };
}

/** For signing in to a server that does not let a client register itself, or does not say which scope it needs. */
export interface OAuthSettings {
  readonly clientId?: string;
  readonly clientSecret?: string;
  /** All that a sign-in asks for, whatever the server wants. A string has spaces between its scopes. */
  readonly scopes?: string | readonly string[];
  /** Another name for `scopes`. */
  readonly scope?: string;
  readonly callbackPort?: number;
}

export type McpServer = StdioServer | HttpServer;

/** A server that each tenant reaches with credentials of its own. A stored sign-in is never sent to it. */
export interface ServerByContext extends Omit<HttpServer, 'headers' | 'oauth' | 'auth'> {
  /** It is called whenever an agent's `tools` function would be. Conversations with equal headers share a connection. */
  readonly headers: (conversation: ConversationRef) => HeaderFields | Promise<HeaderFields>;
}

type HeaderFields = Readonly<Record<string, string>>;

export function isByContext(server: McpServer | ServerByContext): server is ServerByContext {
  return 'url' in server && typeof server.headers === 'function';
}

/** The value of `mcpServers` in the file that MCP clients share: servers by name. */
export type McpServers = Readonly<Record<string, McpServer | ServerByContext>>;

/** What a server asks the user during a call. It has either `schema` or `url`. */
export interface McpQuestion {
  readonly server: string;
  readonly message: string;
  /** The JSON Schema of the answer's `content`: an object of simple fields. */
  readonly schema?: JsonSchema;
  /** A page that the server wants the user to open. To accept is to say that they will. */
  readonly url?: string;
  readonly conversationId: string;
  readonly context: Context;
  /** Aborted once an answer is of no more use. */
  readonly signal: AbortSignal;
}

export interface McpAnswer {
  /** `decline` is the user's no, and `cancel` means that they made no choice. */
  readonly action: 'accept' | 'decline' | 'cancel';
  readonly content?: Readonly<Record<string, unknown>>;
}

export interface McpOptions {
  /** Takes the servers' questions. Without it, each shows as the `question` of its call, and `resolve` answers it. */
  readonly onQuestion?: (question: McpQuestion) => McpAnswer | Promise<McpAnswer>;
  /** The folder that servers are told to work in, which MCP calls a root. It does not confine them. */
  readonly workspace?: string;
  /** The folder of OAuth tokens. Defaults to `MEANWHILE_CREDENTIALS`, or else one in the user's configuration folder. */
  readonly credentials?: string;
  /**
   * For each server whose `headers` are a function: how many connections are kept. Past that, those that have been idle
   * longest are closed. Defaults to 100.
   */
  readonly maxConnections?: number;
  /** How long such a connection stays open unused. Defaults to five minutes. */
  readonly idleMs?: number;
  /**
   * Called before each start of a server's program, which it can prevent by throwing.
   * @internal
   */
  readonly beforeStart?: () => void;
}

export interface McpSignInOptions extends Pick<McpOptions, 'credentials'> {
  /** Sends the user to the server's sign-in page. */
  open(url: string): unknown;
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
