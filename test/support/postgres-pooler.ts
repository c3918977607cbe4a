import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort, serverUser } from './postgres-server.js';

const binary = ['/usr/sbin', ...process.env.PATH.split(delimiter)]
  .map((folder) => join(folder, 'pgbouncer'))
  .find((path) => existsSync(path));

export const noPooler = !binary;
if (noPooler && process.env.CI) throw new Error('PgBouncer is not installed, and under CI its tests must run.');

/** Starts PgBouncer on loopback in front of a database, until the test ends. Returns the URL that goes through it. */
export async function startPooler(url: string, settings: string[]) {
  const pooled = new URL(url);
  const folder = mkdtempSync(join(tmpdir(), 'meanwhile-pooler-'));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const lines = [
    '[databases]',
    `* = host=127.0.0.1 port=${pooled.port}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = trust',
    'auth_file = users.txt',
    'default_pool_size = 50',
    ...settings,
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), `${lines.join('\n')}\n`);
  writeFileSync(join(folder, 'users.txt'), `"${pooled.username}" ""\n`);
  const child = spawn(binary, ['pgbouncer.ini'], { ...serverUser(), cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true });
  });
  await new Promise((resolve, reject) => {
    let log = '';
    child.stderr.on('data', (bytes) => {
      log += bytes;
      if (log.includes('process up')) resolve(undefined);
    });
    exited.then(() => reject(new Error(`PgBouncer exited: ${log}`)));
  });
  pooled.port = port;
  return pooled.href;
}
