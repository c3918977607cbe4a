import { type Host, never } from '../base/host.js';
import { describe, isOwned } from '../base/row.js';
import type { Store } from '../base/seam.js';
import { Leases } from './leases.js';
import { ClusterNode } from './node.js';
import { Requests } from './requests.js';
import { type Stage, unused } from './stage.js';

/** The `Store` contract over rows that outlive the host. */
export function memoryStore(world: Stage, host: Host): Store & { readonly cluster?: ClusterNode } {
  const { rows } = world;
  const requests = new Requests(world, host);
  const leases = new Leases(world, host, requests);
  const read = <T>(look: () => T) => requests.read(look);
  const unowned = () => [...rows].filter(([, row]) => !isOwned(row));

  return {
    cluster: world.isCluster ? new ClusterNode(world, host, requests, leases) : undefined,
    create: (id, { session, agent, parent, at, control, boxes }) => {
      if (!host.alive) return never();
      world.witness(id, parent);
      return requests.write('create', id, () => {
        if (rows.has(id)) return false;
        rows.set(id, {
          ...{ session, agent, parent, createdAt: at, updatedAt: at },
          ...{ control: JSON.stringify(control), unfinished: false, boxes: [...boxes], inbox: [], mail: [] },
          ...{ keys: new Map(), files: new Map(), replies: new Map() },
        });
        return true;
      });
    },
    claim: (id) => leases.claim(id),
    describe: (id) => read(() => (rows.has(id) ? describe(id, world.row(id)) : undefined)),
    abandoned: () => read(() => unowned().flatMap(([id, row]) => (row.unfinished || row.mail.length > 0 ? id : []))),
    due: (_agents, limit) =>
      read(() =>
        unowned()
          .flatMap(([id, { dueAt }]) => (dueAt === undefined ? [] : [{ id, dueAt }]))
          .sort((one, other) => one.dueAt - other.dueAt)
          .slice(0, limit),
      ),
    read: (id, after, limit) => read(() => world.row(id).boxes.slice(after, after + limit)),
    list: ({ parent }) =>
      read(() => [...rows].flatMap(([id, row]) => (row.parent === parent ? describe(id, row) : []))),
    delete: unused,
    rename: unused,
    tokensOfTree: unused,
    readKeys: unused,
    readFile: (id, digest) => read(() => world.row(id).files.get(digest)),
    readKey: (id, key) => read(() => rows.get(id)?.keys.get(key)),
    async close() {
      if (host.alive && leases.holdsAny) world.fail('owner', 'The runtime closed without releasing a conversation.');
      host.leased = false;
    },
  };
}
