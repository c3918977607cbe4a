import { type Host, never } from '../base/host.js';
import { addFiles, describe, isOwned, type Row } from '../base/row.js';
import { type Identity, type NewConversation, notFound, type Store } from '../base/seam.js';
import { activityStore } from './activity.js';
import { Leases } from './leases.js';
import { ClusterNode } from './node.js';
import { Requests } from './requests.js';
import { NO_SCHEDULES } from './schedules.js';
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
    describeWithCommands: (id) =>
      read(() => {
        const row = rows.get(id);
        return row && { description: describe(id, row), commands: row.commands.map(({ command }) => command) };
      }),
    create: (id, conversation) => {
      if (!host.alive) return never();
      const { parent, parentIncarnation, boxes } = conversation;
      world.witness(id, parent === undefined ? undefined : world.claimedBy(host, parent));
      return requests.write('create', id, () => {
        if (rows.has(id)) return false;
        const above = rows.get(parent ?? '')?.incarnation;
        if (parent !== undefined && (!above || above !== (parentIncarnation ?? above))) throw notFound(parent);
        const row = newRow(id, conversation);
        const witness = world.witness(id);
        rows.set(id, row);
        witness.require(!witness.deleted, 'incarnation', 'it is made as a child of the successor of its parent.');
        if (boxes.length > 0) witness.copied(row, world.replacement?.copying);
        return true;
      });
    },
    claim: (id) => leases.claim(id),
    describe: (id) => read(() => (rows.has(id) ? describe(id, world.row(id)) : undefined)),
    abandoned: () =>
      read(() =>
        unowned().flatMap(([id, row]) =>
          row.unfinished || row.commands.length > 0 ? { id, incarnation: row.incarnation } : [],
        ),
      ),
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
    async delete({ id, incarnation }) {
      if (!host.alive) return never();
      const erased = await requests.write('delete', id, () => {
        const before = [...rows.keys()];
        if (!rowOf({ id, incarnation })) throw notFound(id);
        world.erase(id);
        return before.filter((each) => !rows.has(each));
      });
      for (const each of erased) node.hint({ type: 'changed', id: each });
    },
    activity: activityStore(world, host, requests),
    schedules: NO_SCHEDULES,
    rename: unused,
    tokensOfTree: unused,
    callKeys: { take: unused, find: unused },
    usage: { sum: unused, readAll: unused, add: unused },
    readKeys: (of) => read(() => new Map(rowOf(of)?.keys)),
    readFile: (of, digest) => read(() => rowOf(of)?.files.get(digest)),
    readKey: (of, key) => read(() => rowOf(of)?.keys.get(key)),
    async close() {
      if (host.alive && leases.holdsAny) world.fail('owner', 'The runtime closed without releasing a conversation.');
      host.leased = false;
    },
  };
}

export function newRow(id: string, conversation: NewConversation): Row {
  const { incarnation, session, agent, parent, rootAgent, at, overview, boxes, exchanges = [], keys } = conversation;
  const control = { ...overview.control, settings: { ...overview.control.settings, model: id } };
  const row = {
    ...{ incarnation, session, agent, parent, rootAgent, createdAt: at, updatedAt: at },
    ...{ overview: JSON.stringify({ ...overview, control }), unfinished: false, boxes: [...boxes], inbox: [] },
    ...{ commands: [], exchanges: [...exchanges], keys: new Map(keys), files: new Map(), replies: new Map() },
  };
  addFiles(row, conversation.files);
  return row;
}
