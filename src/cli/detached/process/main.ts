// The entry of a host: the process that runs one conversation apart from any terminal.
import { once } from 'node:events';
import { inspect } from 'node:util';
import { usageError } from '../../output/report.js';
import { failureOf, type Launch } from '../protocol.js';
import { host } from './host.js';
import { Viewers } from './viewers.js';

const viewers = new Viewers();

for (const stream of [process.stdout, process.stderr]) {
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
    viewers.show(Buffer.from(chunk).toString());
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };
}

// Node would report it on a stderr that nobody reads.
process.on('uncaughtExceptionMonitor', (error) => viewers.show(`${inspect(error)}\n`));

async function fail(error: unknown): Promise<never> {
  await viewers.tellStarter(failureOf(error));
  process.exit(1);
}

process.once('beforeExit', () => {
  void fail(usageError('Waiting for a promise that can never settle. Look in the modules given to --tools.'));
});

const [launch] = (await once(process, 'message')) as [Launch];
// Otherwise the channel would keep this process alive, and `beforeExit` would never come.
process.channel?.unref();
await host(launch, viewers).catch(fail);
// A user's tools module may have left timers or sockets open.
process.exit();
