import type { ConversationInfo } from '../../index.js';
import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { type HostConnection, withConnection } from '../detached/attach.js';
import { HostFiles } from '../detached/host-files.js';
import type { OpenRequest } from '../detached/protocol.js';
import type { ConversationFlags, StoreFlags } from '../host/flags.js';
import { interruption } from '../host/signals.js';
import { attachCommand } from '../output/report.js';
import { note, plain } from '../output/terminal.js';

export function openRequestOf(flags: ConversationFlags, create = false): OpenRequest {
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
export function withHostedChat(
  host: HostConnection,
  flags: StoreFlags,
  work: (runtime: RuntimeApi, chat: ConversationApi, interrupted: AbortSignal) => Promise<void>,
): Promise<void> {
  const { id } = host.info;
  for (const warning of host.warnings) note(warning);
  const interrupted = interruption();
  interrupted.addEventListener('abort', () => void host.runtime.close());
  return withConnection(host, async (runtime) => {
    try {
      await work(runtime, await runtime.conversation(id, { create: false }), interrupted);
    } catch (error) {
      if (!interrupted.aborted) throw error;
    }
    if (interrupted.aborted) note(`The work goes on. To join it again: ${attachCommand('run', id, flags)}`);
  });
}
