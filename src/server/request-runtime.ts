import type { Context } from 'hono';
import type { Conversation, ConversationOptions, Runtime } from '../index.js';
import type { Permissions } from './access/scope.js';

export type RequestConversation = Pick<
  Conversation,
  | 'standing'
  | 'session'
  | 'send'
  | 'withdraw'
  | 'stop'
  | 'retry'
  | 'compact'
  | 'cancel'
  | 'input'
  | 'decide'
  | 'resolve'
  | 'answer'
  | 'update'
  | 'models'
  | 'diff'
  | 'planUndo'
  | 'undo'
  | 'settled'
  | 'exchange'
  | 'messageWithKey'
>;

/** What a route may do with the runtime. A method is added here only together with its form for a scope. */
export interface RequestRuntime
  extends Pick<
    Runtime,
    | 'create'
    | 'list'
    | 'describe'
    | 'read'
    | 'history'
    | 'instructions'
    | 'events'
    | 'activity'
    | 'activityPage'
    | 'export'
    | 'import'
    | 'fork'
    | 'delete'
    | 'findCall'
    | 'usage'
  > {
  conversation(id: string, options?: ConversationOptions & { readonly create: false }): Promise<RequestConversation>;
}

interface Grant {
  readonly runtime: RequestRuntime;
  readonly permissions: Permissions;
}

const grants = new WeakMap<Context, Grant>();

export function grant(c: Context, granted: Grant): void {
  grants.set(c, granted);
}

/** The runtime as this request's sender may see and use it. Routes are given no other, so none can reach past a scope. */
export function runtimeOf(c: Context): RequestRuntime {
  return grantOf(c).runtime;
}

/** For a route that must know the rules before it uses the runtime, which keeps them in any case. */
export function permissionsOf(c: Context): Permissions {
  return grantOf(c).permissions;
}

function grantOf(c: Context): Grant {
  const granted = grants.get(c);
  if (!granted) throw new Error('This route has no guard in front of it.');
  return granted;
}
