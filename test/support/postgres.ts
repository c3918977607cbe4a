import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { afterAll, beforeAll } from 'vitest';

const DEBIAN = '/usr/lib/postgresql';

function findBinaries() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...versions.map((version) => join(DEBIAN, version, 'bin')), ...process.env.PATH.split(delimiter)];
  return folders.find((folder) => ['initdb', 'pg_ctl'].every((name) => existsSync(join(folder, name))));
}

const binaries = findBinaries();
if (!binaries && process.env.CI) throw new Error('PostgreSQL is not installed, and under CI its tests must run.');
if (!binaries) console.warn('Skipping the PostgreSQL tests: initdb and pg_ctl are not installed.');

export const noPostgres = !binaries;

/** PostgreSQL refuses to run as root. */
function serverUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(spawnSync('id', [flag, 'nobody'], { encoding: 'utf8' }).stdout);
  return { uid: id('-u'), gid: id('-g') };
}

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** A server on loopback, from the system's binaries, for the tests of the enclosing suite. */
export function usePostgres() {
  const user = serverUser();
  let folder: string;
  let port: number;
  let databases = 0;
  const run = (name, args) => promisify(execFile)(join(binaries, name), args, { ...user, cwd: folder });
  const control = (...args) => run('pg_ctl', ['-D', folder, '-w', '-l', join(folder, 'log'), ...args]);
  const urlOf = (database) => `postgres://test@127.0.0.1:${port}/${database}`;

  const server = {
    start: () => control('-o', `-p ${port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=200`, 'start'),
    /** `immediate` is a crash: there is no checkpoint, and the next start recovers from the log. */
    stop: (mode = 'immediate') => control('-m', mode, 'stop'),
    async sql(url: string, text: string, values = []) {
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
  };

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'meanwhile-postgres-'));
    if (user.uid !== undefined) chownSync(folder, user.uid, user.gid);
    port = await freePort();
    await run('initdb', ['-D', folder, '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync']);
    await server.start();
  });
  afterAll(async () => {
    await server.stop();
    rmSync(folder, { recursive: true, force: true });
  });
  return server;
}
