import { type Host, never } from '../base/host.js';
import { addFiles, isOwned } from '../base/row.js';
import { type Cluster, type CommandToPost, type Hint, type Identity, notFound, type Posted } from '../base/seam.js';
import type { Leases } from './leases.js';
import type { Requests } from './requests.js';
import { type Stage, unused } from './stage.js';

const BEAT_MS = 300;
/** On one machine, an owner sees this soon that another process has written. */
const WATCH_MS = 20;

/** How one process reaches the others: posted commands and, in a cluster, hints that may be lost and heartbeats. */
export class ClusterNode implements Cluster {
  readonly capacity: number;
  readonly work = unused;
  readonly #world: Stage;
  readonly #host: Host;
  readonly #requests: Requests;
  readonly #leases: Leases;
  readonly #hints: Hint[] = [];
  #listener: (hint: Hint) => void = () => {};
  #cancelBeat: (() => void) | undefined;

  constructor(world: Stage, host: Host, requests: Requests, leases: Leases) {
    this.capacity = world.profile.capacity;
    this.#world = world;
    this.#host = host;
    this.#requests = requests;
    this.#leases = leases;
  }

  get thawing(): Promise<void> | undefined {
    return this.#host.thaw?.over;
  }

  async join(): Promise<void> {}

  stopRetrying(): void {}

  async post({ id, incarnation }: Identity, command: CommandToPost): Promise<Posted> {
    const world = this.#world;
    if (!this.#host.alive) return never();
    const posted = await this.#requests.write('post', id, (): Posted => {
      const row = world.rows.get(id);
      if (row?.incarnation !== incarnation) throw notFound(id);
      const { key } = command;
      const value = key && row.keys.get(key.name);
      if (value) return { kind: 'known', value };
      if (key) row.keys.set(key.name, key.value);
      const ticket = world.unique('ticket');
      addFiles(row, command.files);
      row.commands.push({ ...command, ticket });
      world.witness(id).posted(ticket, command.command);
      if (row.owner?.host && (world.isCluster || row.owner.host !== this.#host)) world.beatSoon(row.owner.host);
      return { kind: 'posted', ticket, owned: isOwned(row) };
    });
    if (posted.kind === 'posted') this.hint({ type: posted.owned ? 'posted' : 'vacant', id });
    return posted;
  }

  replyTo(ticket: string): Promise<string | undefined> {
    const rows = [...this.#world.rows.values()];
    return this.#requests.read(() => rows.find(({ replies }) => replies.has(ticket))?.replies.get(ticket));
  }

  hint(hint: Hint): void {
    this.#world.tellOthers(this.#host, hint);
  }

  listen(listener: (hint: Hint) => void): void {
    this.#listener = listener;
  }

  /** Hints from other nodes come late, in order, or not at all. */
  async receive(hint: Hint): Promise<void> {
    if (this.#world.random.chance(this.#world.profile.lostHints) || this.#hints.push(hint) > 1) return;
    await this.#host.wait('store: hints arrive');
    for (const each of this.#hints.splice(0)) this.#listener(each);
  }

  /** A real node beats all the time. This one beats only when that can make a difference. */
  beatSoon(): void {
    const host = this.#host;
    this.#cancelBeat ??= this.#world.outside.clock.after(this.#world.isCluster ? BEAT_MS : WATCH_MS, () => {
      this.#cancelBeat = undefined;
      if (!host.alive || !host.leased) return;
      this.#leases.check();
      host.thaw?.end();
      for (const [id, { owner, commands }] of this.#world.rows) {
        if (owner?.host !== host || commands.length === 0) continue;
        this.#listener({ type: 'posted', id });
        if (this.#world.isCluster) this.beatSoon();
      }
    });
  }
}
