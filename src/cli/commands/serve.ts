import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { pino } from 'pino';
import { createHandler } from '../../server/index.js';
import { listen } from '../../server/listen.js';
import type { AgentFlags } from '../host/flags.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { print } from '../output/terminal.js';

interface ServeFlags extends AgentFlags {
  readonly port: number;
  readonly host: string;
  readonly allowHost?: readonly string[];
}

const EVERY_ADDRESS = ['0.0.0.0', '::'];

export async function serve(flags: ServeFlags): Promise<void> {
  const { host, port, allowHost = [] } = flags;
  if (port > 65_535) throw usageError('A port is a number from 0 to 65535.');
  // Node takes an empty address to mean all of them, and an unset shell variable is an easy way to pass one.
  if (!host.trim()) throw usageError('The address after --host is empty.');
  const name = EVERY_ADDRESS.includes(host) ? '127.0.0.1' : isIPv6(host) ? `[${host}]` : host;

  const supplied = process.env.MEANWHILE_TOKEN?.trim();
  // Otherwise every command that a tool runs would inherit it.
  delete process.env.MEANWHILE_TOKEN;
  const token = supplied || randomBytes(32).toString('base64url');
  const logger = pino(process.stderr);

  await withRuntime(
    flags,
    async (runtime, interrupted) => {
      const handler = createHandler(runtime, { token, allowedHosts: [name, ...allowHost], logger });
      // The port comes first, so that a server which cannot start has touched no conversation.
      const listener = await listen(handler, host, port);
      try {
        const resumed = await runtime.resumeAll();
        logger.info({ host, port: listener.port, resumed: resumed.length }, 'listening');
        await print(`Meanwhile is at http://${name}:${listener.port}/${supplied ? '' : `#token=${token}`}\n`);
        if (!interrupted.aborted) await once(interrupted, 'abort');
        logger.info({ signal: interrupted.reason }, 'closing');
      } finally {
        await listener.close(runtime.close());
      }
    },
    { logger },
  );
  // A signal is how a server is meant to end.
  process.exitCode = 0;
}
