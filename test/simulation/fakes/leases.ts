import { type Host, never } from '../base/host.js';
import { addFiles, describe, isOwned, type Owner, type Row } from '../base/row.js';
import { busy, type Change, columnsOf, type Lease, MeanwhileError, notFound } from '../base/seam.js';
import type { Witness } from '../witness/witness.js';
import type { Requests } from './requests.js';
import type { Stage } from './stage.js';

interface Held {
  readonly row: Row;
  readonly owner: Owner;
  readonly lost: AbortController;
}

/** The conversations that one host owns, or believes that it owns. */
export class Leases {
  readonly #world: Stage;
  readonly #host: Host;
  readonly #requests: Requests;
  readonly #held = new Map<string, Held | 'claiming'>();

  constructor(world: Stage, host: Host, requests: Requests) {
    this.#world = world;
    this.#host = host;
    this.#requests = requests;
  }

  get holdsAny(): boolean {
    return this.#held.size > 0;
  }

  async claim(id: string): Promise<Lease> {
    const host = this.#host;
    if (!host.alive) return never();
    const witness = this.#world.witness(id);
    witness.require(!this.#held.has(id), 'owner', 'it is claimed by the runtime that already owns it.');
    this.#held.set(id, 'claiming');
    witness.parking.loadedOn.add(host);
    try {
      return await this.#requests.write('claim', id, () => this.#take(id));
    } catch (error) {
      if (this.#held.get(id) !== 'claiming') this.#world.claimedBy(host, id).cutOffFrom(host);
      this.#letGo(witness);
      throw error;
    }
  }

  /** Tells each owner here that has been replaced, and gives up what a failed claim or release has left behind. */
  check(): void {
    for (const [id, row] of this.#world.rows) if (!this.#held.has(id) && row.owner?.host === this.#host) row.owner = {};
    for (const [id, held] of this.#held) if (held !== 'claiming' && !this.#isOurs(id, held)) held.lost.abort(busy(id));
  }

  #isOurs(id: string, { row, owner }: Held): boolean {
    return this.#world.rows.get(id) === row && row.owner === owner;
  }

  #take(id: string): Lease {
    const host = this.#host;
    const witness = this.#world.witness(id);
    const row = this.#world.rows.get(id);
    if (!row) throw notFound(id);
    const before = row.owner;
    if (isOwned(row) && before?.host !== host) throw busy(id);
    const held = { row, owner: { host }, lost: new AbortController() };
    host.leased = true;
    row.owner = held.owner;
    this.#held.set(id, held);
    if (before?.host?.alive && before.host !== host) this.#world.replaced(before.host);
    if (before?.host?.frozen) witness.calls.takenWhileFrozen();
    witness.parking.loadedOn.add(host);
    witness.claimed(host, before !== undefined);
    return this.#lease(witness, held, before !== undefined);
  }

  #lease(witness: Witness, held: Held, crashed: boolean): Lease {
    const world = this.#world;
    const host = this.#host;
    const { id } = witness;
    const { row, lost } = held;
    const isOurs = () => this.#isOurs(id, held);
    /** The last commit was refused; and its change, if that was stored all the same. */
    let refused = false;
    let unanswered: Change | undefined;
    let released = false;

    const store = (change: Change) => {
      witness.require(!released, 'owner', 'it is written after its release.');
      if (!isOurs()) throw busy(id);
      const isRepeat = unanswered?.overview === change.overview && unanswered.boxes === change.boxes;
      witness.require(
        !unanswered || isRepeat,
        'refused write',
        'another change followed one that may have been stored.',
      );
      if (unanswered) return;
      const taken = [...change.keys.keys()].find((key) => row.keys.has(key));
      if (taken && !world.isCluster) throw new MeanwhileError('key_conflict', `${taken} has just been taken.`);
      unanswered = change;
      witness.usage.written(JSON.parse(row.overview).control.usage, change);
      world.activity.witness.writing(row);
      apply(row, change);
      world.activity.append(change.activity ?? []);
      witness.written(row);
      world.activity.witness.written(id, row, change.activity ?? []);
    };
    const commands = () =>
      this.#requests.read(() => {
        if (!isOurs()) return undefined;
        witness.collecting();
        return [...row.commands];
      });
    return {
      description: describe(id, row),
      crashed,
      commit: async (change) => {
        try {
          await this.#requests.write('commit', id, () => store(change));
        } catch (error) {
          refused = error instanceof MeanwhileError && error.code === 'store_failed';
          if (refused) witness.seenFrom(host).writeRefused();
          if (error instanceof MeanwhileError && error.code === 'key_conflict') witness.keyWasTaken();
          throw error;
        }
        refused = false;
        unanswered = undefined;
        witness.seenFrom(host).acknowledged();
        world.tellOthers(host, { type: 'changed', id });
      },
      release: async () => {
        // In haste, a host that has crashed can still get this far.
        if (host.alive) witness.releasing(host);
        try {
          await this.#requests.write('release', id, () => {
            released = true;
            if (!isOurs()) return;
            row.owner = refused && world.isCluster ? {} : undefined;
            witness.released(host);
          });
          if (row.unfinished) world.tellOthers(host, { type: 'vacant', id });
        } catch (error) {
          witness.cutOffFrom(host);
          throw error;
        } finally {
          this.#letGo(witness);
        }
      },
      lost: lost.signal,
      async commands() {
        const posted = await commands();
        if (!posted) lost.abort(busy(id));
        return posted ?? [];
      },
    };
  }

  #letGo({ id }: Witness): void {
    this.#held.delete(id);
    for (const each of this.#world.witnesses) if (each.id === id) each.parking.loadedOn.delete(this.#host);
    if (this.#world.rows.get(id)?.owner?.host !== this.#host) return;
    if (this.#world.isCluster) this.#world.beatSoon(this.#host);
    // On one machine, a release that has failed is made good later. Here that takes no time.
    else this.check();
  }
}

function apply(row: Row, { at, overview, exchanges, boxes, drained, inbox, keys, files, replies }: Change): void {
  const { unfinished, dueAt } = columnsOf(overview);
  Object.assign(row, { overview: JSON.stringify(overview), unfinished, dueAt, updatedAt: at });
  row.boxes.push(...boxes);
  row.exchanges.push(...exchanges);
  row.inbox = [...(drained ? [] : row.inbox), ...inbox];
  for (const [key, digest] of keys) row.keys.set(key, digest);
  addFiles(row, files);
  for (const [ticket, reply] of replies ?? []) row.replies.set(ticket, reply);
  row.commands = row.commands.filter(({ ticket }) => !row.replies.has(ticket));
}
