import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { startPostgres } from './postgres-server.js';

export async function startDatabase(primary?) {
  const server = await startPostgres(['fsync=off'], primary?.port);
  onTestFinished(() => server.close());
  return server;
}

/** One address for the database, as a host gives. Moving it leaves open connections where they are. */
export async function startAddress(port: number) {
  const proxy = createServer((client) => {
    const server = connect(port, '127.0.0.1');
    client.on('error', () => {}).on('close', () => server.destroy());
    server.on('error', () => {}).on('close', () => client.destroy());
    client.setNoDelay().pipe(server.setNoDelay()).pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return {
    of: (url) => Object.assign(new URL(url), { port: proxy.address().port }).href,
    moveTo(server) {
      port = server.port;
    },
  };
}

/** A standby that has every commit before the primary acknowledges it. `url` is any database on the primary. */
export async function startStandby(primary, url: string) {
  const standby = await startDatabase(primary);
  await primary.sql(url, "ALTER SYSTEM SET synchronous_standby_names = '*'");
  await primary.sql(url, 'SELECT pg_reload_conf()');
  await expect
    .poll(() => primary.sql(url, 'SELECT sync_state FROM pg_stat_replication'))
    .toEqual([{ sync_state: 'sync' }]);
  return standby;
}
