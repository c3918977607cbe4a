// A throwaway PostgreSQL on loopback, from the system's binaries. The tests and the benchmark share it.
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { signalIfRunning } from './signal.js';

const DEBIAN = '/usr/lib/postgresql';

const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
const binaries = [
  ...versions.map((version) => join(DEBIAN, version, 'bin')),
  ...process.env.PATH.split(delimiter),
].find((folder) => ['initdb', 'pg_ctl'].every((name) => existsSync(join(folder, name))));

export const noPostgres = !binaries;

/** PostgreSQL refuses to run as root. */
export function serverUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** With `primary`, the port of another such server, it starts as a standby of that one. */
export async function startPostgres(settings, primary) {
  const user = serverUser();
  const folder = mkdtempSync(join(tmpdir(), 'meanwhile-postgres-'));
  if (user.uid !== undefined) chownSync(folder, user.uid, user.gid);
  const port = await freePort();
  const run = (name, args) => promisify(execFile)(join(binaries, name), args, { ...user, cwd: folder });
  const control = (...args) => run('pg_ctl', ['-D', folder, '-w', '-l', join(folder, 'log'), ...args]);
  const urlOf = (database) => `postgres://test@127.0.0.1:${port}/${database}`;
  let databases = 0;
  let frozen = [];

  const server = {
    port,
    folder,
    start: () =>
      control('-o', `-p ${port} -h 127.0.0.1 -k '' ${settings.map((one) => `-c ${one}`).join(' ')}`, 'start'),
    /** A crash: there is no checkpoint, and the next start recovers from the log. */
    stop: () => control('-m', 'immediate', 'stop'),
    promote: () => control('promote'),
    /** Suspends all its processes. Its connections stay open, and nothing answers on them. */
    freeze() {
      const [postmaster] = readFileSync(join(folder, 'postmaster.pid'), 'utf8').split('\n');
      process.kill(Number(postmaster), 'SIGSTOP');
      // A suspended parent starts no child and reaps none, so this list stays right.
      const children = execFileSync('pgrep', ['-P', postmaster], { encoding: 'utf8' }).trim().split('\n');
      frozen = [...children, postmaster].map(Number);
      for (const pid of frozen) signalIfRunning(pid, 'SIGSTOP');
    },
    thaw() {
      for (const pid of frozen.splice(0)) signalIfRunning(pid, 'SIGCONT');
    },
    /** Writes a file in its data folder, for the next start. */
    write(name, text) {
      writeFileSync(join(folder, name), text, { mode: 0o600 });
      if (user.uid !== undefined) chownSync(join(folder, name), user.uid, user.gid);
    },
    async sql(url, text, values = []) {
      const client = new pg.Client(url);
      await client.connect();
      return (await client.query(text, values).finally(() => client.end())).rows;
    },
    /** The URL of a new, empty database. */
    async database() {
      databases += 1;
      const name = `test_${databases}`;
      await server.sql(urlOf('postgres'), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async close() {
      server.thaw();
      if (existsSync(join(folder, 'postmaster.pid'))) await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  if (primary)
    await run('pg_basebackup', ['-D', folder, '-d', `postgres://test@127.0.0.1:${primary}`, '-RN', '-cfast']);
  else await run('initdb', ['-D', folder, '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync']);
  await server.start();
  return server;
}
