import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { hasCode } from '../../base/errors.js';
import { type CodexOptions, codexBinary, codexEnv } from './binary.js';
import { workFolder } from './catalogue.js';
import { processFlags } from './lockdown.js';
import { Rpc, type RpcHandlers } from './rpc.js';

const START_ATTEMPTS = 3;

const HELLO = {
  clientInfo: { name: 'meanwhile', title: 'Meanwhile', version: '1' },
  capabilities: {
    experimentalApi: true,
    optOutNotificationMethods: ['thread/started', 'thread/status/changed', 'thread/tokenUsage/updated'],
  },
};

/** Starts a locked-down `codex app-server` and completes its handshake. */
export async function startAppServer(
  options: CodexOptions,
  settings: Record<string, string>,
  handlers: RpcHandlers,
  home?: string,
): Promise<Rpc> {
  const command = {
    binary: codexBinary(options),
    args: ['app-server', ...processFlags(settings)],
    // In the host's working folder, Codex would apply that project's settings to every conversation.
    cwd: await workFolder(options),
    env: codexEnv({ ...options, home: home ?? options.home }),
  };
  for (let attempt = 1; ; attempt += 1) {
    const rpc = new Rpc(command, handlers, options.requestTimeoutMs ?? 30_000);
    try {
      await rpc.request('initialize', HELLO, z.unknown());
      rpc.notify('initialized');
      return rpc;
    } catch (error) {
      await rpc.close();
      // Processes that first use a home at the same moment can fail on each other's locks.
      if (attempt === START_ATTEMPTS || !hasCode(error, 'codex_exited')) throw error;
      await sleep(attempt * (50 + Math.random() * 100));
    }
  }
}
