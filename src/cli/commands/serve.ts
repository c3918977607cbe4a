import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { pino } from 'pino';
import { messageOf } from '../../base/errors.js';
import { handlerWithRoutes } from '../../server/handler.js';
import { listen } from '../../server/listen.js';
import { isMadeByCommand } from '../host/conversation.js';
import { DEFINING_FLAGS, refuseFlags } from '../host/default-agent.js';
import type { AgentFlags } from '../host/flags.js';
import { isMadeOfFlags, loadModules, onlyAgent, pickAgent } from '../host/modules.js';
import { notifier } from '../host/notify.js';
import { keepToken, keptToken, tokenFile } from '../host/server-token.js';
import { drainMsOf } from '../host/signals.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { print } from '../output/terminal.js';
import { ProjectRules } from '../rules/project-rules.js';
import { ruleRoutes } from '../rules/rule-routes.js';
import { offerServers } from '../run/mcp-offer.js';

interface ServeFlags extends AgentFlags {
  readonly port: number;
  readonly host: string;
  readonly allowHost?: readonly string[];
  readonly newToken?: boolean;
  readonly drain?: number;
  readonly notify?: readonly string[];
}

const EVERY_ADDRESS = ['0.0.0.0', '::'];

export async function serve(flags: ServeFlags): Promise<void> {
  const { host, port, allowHost = [] } = flags;
  if (port > 65_535) throw usageError('A port is a number from 0 to 65535.');
  // Node takes an empty address to mean all of them, and an unset shell variable is an easy way to pass one.
  if (!host.trim()) throw usageError('The address after --host is empty.');
  const name = EVERY_ADDRESS.includes(host) ? '127.0.0.1' : isIPv6(host) ? `[${host}]` : host;

  const drainMs = drainMsOf(flags.drain);
  const supplied = process.env.MEANWHILE_TOKEN?.trim();
  // Every command that a tool runs would otherwise inherit the token.
  delete process.env.MEANWHILE_TOKEN;
  if (supplied && flags.newToken) throw usageError('--new-token does not apply while MEANWHILE_TOKEN is set.');
  const notify = notifier(flags.notify);
  const file = tokenFile(flags.data);
  const known = supplied || (flags.newToken ? undefined : await keptToken(file));
  const token = known ?? randomBytes(32).toString('base64url');
  const logger = pino(process.stderr);
  const modules = onlyAgent(await loadModules(flags.tools), flags.agent);
  const agent = pickAgent(modules);
  // A server resumes every conversation whose agent it has, so an empty `default` would resume some without their tools.
  const withDefault = isMadeOfFlags(modules, agent);
  if (!withDefault) refuseFlags(flags, [...DEFINING_FLAGS, 'model', 'effort'], agent);
  await offerServers(flags);

  await withRuntime(
    // Without a workspace it may serve only programs, which would wait for an answer that nobody gives.
    { ...flags, withPerson: flags.workspace !== undefined },
    async (runtime, interrupted) => {
      const handler = handlerWithRoutes(runtime, { token, allowedHosts: [name, ...allowHost], logger }, (app) => {
        if (flags.workspace !== undefined) ruleRoutes(app, new ProjectRules(flags.workspace), agent);
      });
      // The port is opened first, so that a server which cannot start has touched no conversation.
      const listener = await listen(handler, host, port);
      try {
        if (!known) {
          await keepToken(file, token).catch((error: unknown) => {
            // The old token would otherwise come back at the next start.
            if (flags.newToken) throw usageError(`The token cannot be replaced: ${messageOf(error)}`);
            logger.warn({ problem: messageOf(error) }, 'the token cannot be kept, so the next start makes another');
          });
        }
        const resumed = await runtime.hosting.resumeAllThenLeave(isMadeByCommand);
        notify(runtime, logger);
        logger.info({ host, port: listener.port, resumed: resumed.length }, 'listening');
        await print(`Meanwhile is at http://${name}:${listener.port}/${supplied ? '' : `#token=${token}`}\n`);
        if (!interrupted.aborted) await once(interrupted, 'abort');
        logger.info({ signal: interrupted.reason }, 'closing');
      } finally {
        await listener.close(runtime.close({ drainMs }));
      }
    },
    { modules, withDefault, logger, drainMs },
  );
  // A signal is the normal way to end a server, so it is not a failure.
  process.exitCode = 0;
}
