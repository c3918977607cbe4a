import { type Host, never } from '../base/host.js';
import type { Row } from '../base/row.js';
import { controlWrite, type Description, type Lease, MeanwhileError, type Store } from '../base/seam.js';
import type { Stage } from './stage.js';

/**
 * The `Store` contract over rows that outlive the host. A write takes effect at one moment and is answered at another,
 * and at either it can fail or the host can die.
 */
export function memoryStore(world: Stage, host: Host): Store {
  const { rows, random, profile } = world;
  const leases = new Map<string, Lease>();

  function rowOf(id: string): Row {
    const row = rows.get(id);
    if (!row) throw new Error(`The runtime used ${id} before it was created.`);
    return row;
  }

  /** Now and then one request is overtaken by many others, as on a pool of connections. */
  const speed = () => (world.mishap(profile.lateAnswers) ? 0.02 : profile.storeSpeed);

  function letGo(id: string): void {
    leases.delete(id);
    world.witness(id).parking.loaded = false;
  }

  const failure = (id: string, label: string) => {
    const witness = world.witness(id);
    // Creating is not an owner's write, and can fail while the conversation has one.
    if (label === 'create') witness.hasSeenStoreFail = true;
    else if (label === 'commit') witness.writeRefused();
    else witness.storeFailed();
    if (label === 'claim') letGo(id);
    return new MeanwhileError('store_failed', 'The disk is full.');
  };

  async function write<T>(label: string, id: string, effect: () => T): Promise<T> {
    const { name } = world.witness(id);
    await host.wait(`store: ${label} ${name}`, speed());
    if (!host.alive) return never();
    const fate = world.fateOfWrite();
    if (fate === 'crash before') return world.crash(fate);
    // On one machine, a commit that fails has written nothing.
    if (fate === 'fail before' || (fate === 'fail after' && label === 'commit')) throw failure(id, label);
    const result = effect();
    if (fate === 'crash after') return world.crash(fate);
    if (random.chance(0.5)) await host.wait(`store: answer ${label} ${name}`, speed());
    if (!host.alive) return never();
    if (fate === 'fail after') throw failure(id, label);
    return result;
  }

  async function read<T>(look: () => T): Promise<T> {
    const found = look();
    if (random.chance(0.3)) await host.wait('store: answer a read', speed());
    return host.alive ? found : never();
  }

  function describe(id: string): Description {
    const { session, agent, parent, createdAt, updatedAt, control, inbox, boxes } = rowOf(id);
    const snapshot = { control: JSON.parse(control), inbox: [...inbox], boxCount: boxes.length };
    return { id, session, agent, parent, createdAt, updatedAt, owned: leases.has(id), ...snapshot };
  }

  /** The conversations that nobody owns, with the columns by which the real stores find them. */
  const unowned = () =>
    [...rows].flatMap(([id, row]) =>
      leases.has(id) ? [] : [{ id, ...controlWrite(undefined, JSON.parse(row.control)) }],
    );

  function leaseOn(id: string, crashed: boolean): Lease {
    const witness = world.witness(id);
    const lease: Lease = {
      description: { ...describe(id), owned: true },
      crashed,
      async commit({ at, control, boxes, drained, inbox, keys, files }) {
        const json = JSON.stringify(control);
        await write('commit', id, () => {
          const row = rowOf(id);
          if (leases.get(id) !== lease) return world.fail('owner', `${id} is written after its release.`);
          row.boxes.push(...boxes);
          row.inbox = [...(drained ? [] : row.inbox), ...inbox];
          row.control = json;
          row.updatedAt = at;
          for (const [key, digest] of keys) row.keys.set(key, digest);
          for (const [digest, contents] of files) row.files.set(digest, JSON.parse(contents.toString()));
          witness.written(row);
        });
        witness.acknowledged();
      },
      release() {
        witness.releasing();
        return write('release', id, () => {
          if (leases.get(id) !== lease) return;
          rowOf(id).claimed = false;
          witness.released();
        }).finally(() => leases.get(id) === lease && letGo(id));
      },
    };
    return lease;
  }

  return {
    create: (id, { session, agent, parent, at, control, boxes }) => {
      if (!host.alive) return never();
      world.witness(id, parent);
      return write('create', id, () => {
        if (rows.has(id)) return false;
        const contents = {
          control: JSON.stringify(control),
          boxes: [...boxes],
          inbox: [],
          keys: new Map(),
          files: new Map(),
        };
        rows.set(id, { session, agent, parent, createdAt: at, updatedAt: at, claimed: false, ...contents });
        return true;
      });
    },
    claim: (id) => {
      if (!host.alive) return never();
      world.witness(id).parking.loaded = true;
      return write('claim', id, () => {
        const row = rowOf(id);
        if (leases.has(id)) world.fail('owner', `${id} is claimed by the runtime that already owns it.`);
        const lease = leaseOn(id, row.claimed);
        row.claimed = true;
        leases.set(id, lease);
        world.witness(id).claimed(lease.crashed);
        return lease;
      });
    },
    describe: (id) => read(() => (rows.has(id) ? describe(id) : undefined)),
    abandoned: () => read(() => unowned().flatMap(({ id, unfinished }) => (unfinished ? [id] : []))),
    due: (_agents, limit) =>
      read(() =>
        unowned()
          .flatMap(({ id, dueAt }) => (dueAt === undefined ? [] : [{ id, dueAt }]))
          .sort((one, other) => one.dueAt - other.dueAt)
          .slice(0, limit),
      ),
    read: (id, after, limit) => read(() => rowOf(id).boxes.slice(after, after + limit)),
    list: ({ parent }) => read(() => [...rows].flatMap(([id, row]) => (row.parent === parent ? describe(id) : []))),
    delete: unused,
    rename: unused,
    tokensOfTree: unused,
    readKeys: unused,
    readFile: (id, digest) => read(() => rowOf(id).files.get(digest)),
    readKey: (id, key) => read(() => rows.get(id)?.keys.get(key)),
    async close() {
      if (host.alive && leases.size > 0) world.fail('owner', 'The runtime closed without releasing a conversation.');
    },
  };
}

const unused = () => Promise.reject(new Error('Nothing in the simulation needs this of a store.'));
