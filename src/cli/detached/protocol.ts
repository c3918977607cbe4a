// What a terminal and a host say to each other, besides the HTTP API. Both sides always have the same version.
import { createRequire } from 'node:module';
import { type ErrorCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { ConversationInfo } from '../../interface/options.js';
import type { ConversationFlags } from '../host/flags.js';

export const { version: VERSION } = createRequire(import.meta.url)('../../../package.json') as { version: string };

/** The API demands a token. It is no secret, because the socket's folder already keeps other users out. */
export const TOKEN = 'owner';

/** `false` comes from `--no-workspace`. */
export interface HostFlags extends Omit<ConversationFlags, 'workspace'> {
  readonly workspace?: string | false;
}

/** How a command asks a host to open its conversation. */
export interface OpenRequest {
  /** As they were typed, so paths are relative to `cwd`. */
  readonly flags: HostFlags;
  readonly cwd: string;
  readonly create: boolean;
  /** A chat works in the current folder by default, and goes on without an MCP server that fails. */
  readonly chat: boolean;
}

/** The one message that a new host gets from the terminal that starts it. */
export interface StartMessage {
  readonly id: string;
  readonly request: OpenRequest;
}

export interface Greeting {
  readonly info: ConversationInfo;
  readonly workspace?: string;
  readonly madeOfFlags: boolean;
  readonly warnings: readonly string[];
}

export type HostMessage =
  /** The conversation has a host: this process, or one that was quicker. */
  | { readonly type: 'ready' }
  | { readonly type: 'greeting'; readonly greeting: Greeting }
  /** What the host, or a tool in it, wrote to stdout or stderr. */
  | { readonly type: 'output'; readonly text: string }
  | Failure;

export interface Failure {
  readonly type: 'failure';
  readonly code: ErrorCode;
  readonly message: string;
}

export function failureOf(error: unknown): Failure {
  if (error instanceof MeanwhileError) return { type: 'failure', code: error.code, message: error.message };
  return { type: 'failure', code: 'internal', message: (error instanceof Error && error.stack) || messageOf(error) };
}

/** Whether the command says which tools to use. If it does not, a new host takes the flags of the last one. */
export function namesTools({ tools, workspace, mcp }: HostFlags): boolean {
  return (tools ?? workspace ?? mcp) !== undefined;
}
