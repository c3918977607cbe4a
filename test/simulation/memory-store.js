import { never } from './host.js';

/**
 * The `Store` contract over rows that outlive the host. A write takes effect at one moment and is answered at another,
 * and at either it can fail or the host can die.
 */
export function memoryStore(world, host) {
  const { rows, random, profile, product } = world;
  const leases = new Map();

  const failure = (id) => {
    world.witness(id).storeFailed();
    return new product.MeanwhileError('store_failed', 'The disk is full.');
  };

  async function write(label, id, effect) {
    await host.wait(`store: ${label} ${id}`, profile.storeSpeed);
    if (!host.alive) return never();
    const fate = world.fateOfWrite();
    if (fate === 'crash before') return world.crash(fate);
    if (fate === 'fail before') throw failure(id);
    const result = effect(rows.get(id));
    if (fate === 'crash after') return world.crash(fate);
    if (random.chance(0.5)) await host.wait(`store: answer ${label} ${id}`, profile.storeSpeed);
    if (!host.alive) return never();
    if (fate === 'fail after') {
      if (label === 'claim') leases.delete(id);
      throw failure(id);
    }
    return result;
  }

  async function read(look) {
    const found = look();
    if (random.chance(0.3)) await host.wait('store: answer a read', profile.storeSpeed);
    return host.alive ? found : never();
  }

  function describe(id) {
    const row = rows.get(id);
    if (!row) return undefined;
    const { session, createdAt, updatedAt, control, inbox, boxes } = row;
    const snapshot = { control: JSON.parse(control), inbox: [...inbox], boxCount: boxes.length };
    return { id, session, createdAt, updatedAt, owned: leases.has(id), ...snapshot };
  }

  function leaseOn(id, crashed) {
    const witness = world.witness(id);
    const lease = {
      description: describe(id),
      crashed,
      async commit({ at, control, boxes, drained, inbox, keys }) {
        const json = JSON.stringify(control);
        await write('commit', id, (row) => {
          if (leases.get(id) !== lease) return world.fail('owner', `${id} is written after its release.`);
          row.boxes.push(...boxes);
          row.inbox = [...(drained ? [] : row.inbox), ...inbox];
          row.control = json;
          row.updatedAt = at;
          for (const [key, digest] of keys) row.keys.set(key, digest);
          witness.written(row);
        });
        witness.acknowledged();
      },
      digestOf: (key) => read(() => rows.get(id).keys.get(key)),
      release: () =>
        write('release', id, (row) => {
          if (leases.get(id) !== lease) return;
          row.claimed = false;
          witness.released();
        }).finally(() => leases.get(id) === lease && leases.delete(id)),
    };
    return lease;
  }

  return {
    create: (id, { session, at, control, boxes }) =>
      write('create', id, (row) => {
        if (row) return false;
        const contents = { control: JSON.stringify(control), boxes: [...boxes], inbox: [], keys: new Map() };
        rows.set(id, { session, createdAt: at, updatedAt: at, claimed: false, ...contents });
        return true;
      }),
    claim: (id) =>
      write('claim', id, (row) => {
        if (leases.has(id)) world.fail('owner', `${id} is claimed by the runtime that already owns it.`);
        const crashed = row.claimed;
        row.claimed = true;
        leases.set(id, undefined);
        leases.set(id, leaseOn(id, crashed));
        world.witness(id).claimed(crashed);
        return leases.get(id);
      }),
    describe: (id) => read(() => describe(id)),
    abandoned: () =>
      read(() =>
        [...rows.keys()].filter((id) => {
          const { owned, control } = describe(id);
          return !owned && ((control.owed && !control.stall) || control.calls.length > 0);
        }),
      ),
    read: (id, after, limit) => read(() => rows.get(id).boxes.slice(after, after + limit)),
    async close() {
      if (host.alive && leases.size > 0) world.fail('owner', 'The runtime closed without releasing a conversation.');
    },
  };
}
