import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { newBox } from '../../src/boxes/box.js';
import { newOverview } from '../../src/domain/overview.js';
import { PostgresStore } from '../../src/store/postgres/store.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { noPostgres, usePostgres } from './postgres.js';

export const SESSION = 'ab'.repeat(12);
export const INCARNATION = 'first';
export const named = (id, incarnation = INCARNATION) => ({ id, incarnation });
export const ODD = 'a\u2028b\0\r\n é漢😀 \ud800 \\u0000 \'"{}$1';

export const timed = (id, box = newBox('User Message', `text ${id}`)) => ({
  box: { id, ...box },
  time: { from: id, to: id + 1 },
});
export const empty = (at = 1, fields = {}) => ({
  incarnation: INCARNATION,
  session: SESSION,
  agent: 'default',
  at,
  overview: newOverview(),
  boxes: [],
  files: new Map(),
  ...fields,
});
export const change = (fields = {}) => ({
  at: 1_800_000_000_000,
  overview: newOverview(),
  boxes: [],
  drained: false,
  inbox: [],
  keys: new Map(),
  exchanges: [],
  files: new Map(),
  ...fields,
});
export const code = (expected) => expect.objectContaining({ code: expected });

export const overviewWith = ({ owed = false, stall = undefined, calls = [], ...control } = {}) => ({
  ...newOverview(control),
  owed,
  calls,
  ...(stall && { stall }),
});
export const callAt = (boxId, phase) => ({
  callId: `${SESSION}/${boxId}`,
  name: 'job',
  boxId,
  calledAt: 1,
  phase,
  crashes: 0,
});
export const POSTGRES_SETTINGS = { capacity: 10, leaseMs: 60_000, connections: 3 };

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'meanwhile-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** `place` makes an empty database, and returns a function that opens a store on it. */
function helpersFor(place) {
  async function setUp() {
    const openRaw = await place();
    const open = async () => {
      const store = await openRaw();
      onTestFinished(() => store.close());
      return store;
    };
    return { open, openRaw, store: await open() };
  }

  async function owned() {
    const stores = await setUp();
    await stores.store.create('c', empty());
    return { ...stores, lease: await stores.store.claim('c') };
  }

  return { place, setUp, owned };
}

/** Declares the tests of `contract` once for each store, and those of `postgresOnly` with the server. */
export function onBothStores(contract, postgresOnly = (_server) => {}) {
  describe('SQLite', () => {
    contract(
      helpersFor(() => {
        const folder = temporaryFolder();
        return () => SqliteStore.open(folder);
      }),
    );
  });

  describe.skipIf(noPostgres)('PostgreSQL', () => {
    const server = usePostgres();
    contract(
      helpersFor(async () => {
        const url = await server.database();
        return () => PostgresStore.open(url, POSTGRES_SETTINGS);
      }),
    );
    postgresOnly(server);
  });
}
