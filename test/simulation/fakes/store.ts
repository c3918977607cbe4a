import { type Host, never } from '../base/host.js';
import { describe, isOwned } from '../base/row.js';
import type { Identity, Store } from '../base/seam.js';
import { Leases } from './leases.js';
import { ClusterNode } from './node.js';
import { Requests } from './requests.js';
import { type Stage, unused } from './stage.js';

/** The `Store` contract over rows that outlive the host. */
export function memoryStore(world: Stage, host: Host): Store & { readonly node: ClusterNode } {
  const { rows } = world;
  const requests = new Requests(world, host);
  const leases = new Leases(world, host, requests);
  const read = <T>(look: () => T) => requests.read(look);
  const unowned = () => [...rows].filter(([, row]) => !isOwned(row));
  const node = new ClusterNode(world, host, requests, leases);
  const rowOf = ({ id, incarnation }: Identity) =>
    rows.get(id)?.incarnation === incarnation ? rows.get(id) : undefined;

  return {
    node,
    cluster: world.isCluster ? node : undefined,
    post: (to, command) => node.post(to, command),
    replyTo: (ticket) => node.replyTo(ticket),
    listen: (listener) => node.listen(listener),
    exists: (identity) => read(() => rowOf(identity) !== undefined),
    describeWithCommands: unused,
    create: (id, { incarnation, session, agent, parent, rootAgent, at, overview, boxes }) => {
      if (!host.alive) return never();
      world.witness(id, parent);
      return requests.write('create', id, () => {
        if (rows.has(id)) return false;
        rows.set(id, {
          ...{ incarnation, session, agent, parent, rootAgent, createdAt: at, updatedAt: at },
          ...{ overview: JSON.stringify(overview), unfinished: false, boxes: [...boxes], inbox: [], commands: [] },
          ...{ exchanges: [], keys: new Map(), files: new Map(), replies: new Map() },
        });
        return true;
      });
    },
    claim: (id) => leases.claim(id),
    describe: (id) => read(() => (rows.has(id) ? describe(id, world.row(id)) : undefined)),
    abandoned: () =>
      read(() => unowned().flatMap(([id, row]) => (row.unfinished || row.commands.length > 0 ? id : []))),
    due: (_agents, limit) =>
      read(() =>
        unowned()
          .flatMap(([id, { dueAt }]) => (dueAt === undefined ? [] : [{ id, dueAt }]))
          .sort((one, other) => one.dueAt - other.dueAt)
          .slice(0, limit),
      ),
    read: (of, after, limit) => read(() => rowOf(of)?.boxes.slice(after, after + limit) ?? []),
    readExchanges: (of, boxId, limit) =>
      read(
        () =>
          rowOf(of)
            ?.exchanges.filter(({ through }) => through >= boxId)
            .slice(0, limit) ?? [],
      ),
    list: ({ parent }) =>
      read(() => [...rows].flatMap(([id, row]) => (row.parent === parent ? describe(id, row) : []))),
    delete: unused,
    rename: unused,
    tokensOfTree: unused,
    readKeys: unused,
    readFile: (of, digest) => read(() => rowOf(of)?.files.get(digest)),
    readKey: (of, key) => read(() => rowOf(of)?.keys.get(key)),
    async close() {
      if (host.alive && leases.holdsAny) world.fail('owner', 'The runtime closed without releasing a conversation.');
      host.leased = false;
    },
  };
}
