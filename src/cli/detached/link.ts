import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { shellWord } from '../output/terminal.js';
import type { Greeting, HostFlags } from './protocol.js';

export interface ChatFlags extends HostFlags {
  readonly continue?: boolean;
  readonly server?: string;
}

/** A chat's connection to its conversation, in a host or on a server. */
export interface Link extends Greeting {
  /** It reads any conversation. To open another, attach to that one. */
  readonly runtime: RuntimeApi;
  readonly chat: ConversationApi;
  /** The command that attaches again. */
  readonly comeBack: string;
  /** Resolves if the host goes away while this is attached. The events of `chat` then end. */
  readonly lost: Promise<void>;
  /** A new link to the same conversation. A new host has the flags of the last one. */
  reattach(): Promise<Link>;
  /** Ends no work, and never rejects. `kept` is false if there is nothing to come back to. */
  detach(): Promise<{ kept: boolean }>;
}

/** Whether anything was ever sent to a conversation. */
export async function wasUsed(runtime: Pick<RuntimeApi, 'describe'>, id: string): Promise<boolean> {
  const { boxCount, status } = await runtime.describe(id);
  return boxCount > 0 || status.queued.length > 0;
}

/** The command that finds this conversation again. A store's URL can hold a password, so it is not printed. */
export function attachCommand(command: 'chat' | 'run', id: string, { data, store, server }: ChatFlags): string {
  const where = [...(data ? ['--data', data] : []), ...(server ? ['--server', server] : [])];
  return `meanwhile ${[command, '--conversation', id, ...where].map(shellWord).join(' ')}${store ? ' --store URL' : ''}`;
}
