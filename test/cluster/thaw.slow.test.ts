import { describe, expect, test } from 'vitest';
import { resultsOf } from '../support/harness.js';
import { SHORT_LEASE } from '../support/owners.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, startCluster } from './support.js';

describe.skipIf(noPostgres)('a process that is frozen past its lease inside a tool', () => {
  const server = usePostgres();

  test.each(['server', 'worker'])('on a %s, the signal reads as aborted from the first instant', async (role) => {
    const { client, gate, startServer, startWorker } = await startCluster(server);
    const frozen = await (role === 'server' ? startServer : startWorker)(SHORT_LEASE);
    const message = role === 'server' ? 'run charge' : 'run remote_charge';
    const other = role === 'worker' && (await startServer({ leaseMs: 5000 }));
    await (other || frozen).on('c', 'send', message);
    const [run] = await Promise.all([gate.run(), other || startServer({ leaseMs: 5000 })]);
    run.finish('freeze');
    const boxes = await expectSound(await client.conversation('c'), [message]);
    expect(resultsOf(boxes)).toMatchObject([{ text: expect.stringContaining('unknown') }]);

    frozen.child.kill('SIGCONT');
    expect((await frozen.logged('thawed')).log).toMatchObject({ code: 'closed' });
  });
});
