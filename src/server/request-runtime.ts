import type { Context } from 'hono';
import type { Conversation, ConversationOptions, Runtime } from '../index.js';

export type RequestConversation = Pick<
  Conversation,
  | 'send'
  | 'stop'
  | 'retry'
  | 'cancel'
  | 'decide'
  | 'resolve'
  | 'update'
  | 'models'
  | 'settled'
  | 'exchange'
  | 'messageWithKey'
>;

/** What a route may do with the runtime. A method is added here only together with its form for a scope. */
export interface RequestRuntime
  extends Pick<
    Runtime,
    'create' | 'list' | 'describe' | 'read' | 'history' | 'events' | 'export' | 'import' | 'fork' | 'delete'
  > {
  conversation(id: string, options?: ConversationOptions): Promise<RequestConversation>;
}

const granted = new WeakMap<Context, RequestRuntime>();

export function grant(c: Context, runtime: RequestRuntime): void {
  granted.set(c, runtime);
}

/** The runtime as this request's sender may see it. Routes are given no other, so none can reach past a scope. */
export function runtimeOf(c: Context): RequestRuntime {
  const runtime = granted.get(c);
  if (!runtime) throw new Error('This route has no guard in front of it.');
  return runtime;
}
