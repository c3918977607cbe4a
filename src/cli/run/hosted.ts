import type { ConversationInfo } from '../../index.js';
import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { attachCommand } from '../detached/link.js';
import type { Wish } from '../detached/protocol.js';
import { during } from '../detached/reach.js';
import { HostFiles } from '../detached/record.js';
import type { Visit } from '../detached/visit.js';
import type { ConversationFlags, StoreFlags } from '../host/flags.js';
import { interruption } from '../host/signals.js';
import { note, plain } from '../output/terminal.js';

export function wishOf(flags: ConversationFlags, create = false): Wish {
  return { flags, cwd: process.cwd(), create, chat: false };
}

export function showOutput(text: string): void {
  process.stderr.write(plain(text));
}

/** Whether the conversation has a host, or has had one whose flags the next can take. */
export function wasHosted(flags: StoreFlags, { id, createdAt }: ConversationInfo): boolean {
  return new HostFiles(flags, id).read()?.createdAt === createdAt;
}

/** Does `work` on a host's conversation. A signal ends only this command. */
export function withHost(
  host: Visit,
  flags: StoreFlags,
  work: (runtime: RuntimeApi, chat: ConversationApi, interrupted: AbortSignal) => Promise<void>,
): Promise<void> {
  const { id } = host.info;
  for (const warning of host.warnings) note(warning);
  const interrupted = interruption();
  interrupted.addEventListener('abort', () => void host.runtime.close());
  return during(host, async (runtime) => {
    try {
      await work(runtime, await runtime.conversation(id, { create: false }), interrupted);
    } catch (error) {
      if (!interrupted.aborted) throw error;
    }
    if (interrupted.aborted) note(`The work goes on. To join it again: ${attachCommand('run', id, flags)}`);
  });
}
