import { noPostgres, startPostgres } from '../../../test/support/postgres-server.js';
import { Arena } from '../arena.js';
import type { Line } from '../report/line.js';
import type { Figure, Outcome } from '../report/outcome.js';
import type * as Fill from './fill.js';
import type { Site } from './site.js';

export type Kind = 'SQLite' | 'PostgreSQL';

const KINDS: readonly Kind[] = noPostgres ? ['SQLite'] : ['SQLite', 'PostgreSQL'];
export const FILL = new URL('./fill.js', import.meta.url);

/** Why the rows that read this process's counters cannot run here, if they cannot. */
export const NO_COUNTERS = process.platform === 'linux' ? undefined : 'it reads counters that only Linux has';

/** Stores of both kinds, each made when a row first asks for it. They last for the whole run, so rows can share them. */
export class Stores {
  #arena: Arena | undefined;
  #server: ReturnType<typeof startPostgres> | undefined;
  #templates: Promise<Fill.Templates> | undefined;
  readonly #filled = new Map<number, Promise<Site[]>>();

  /** The arena whose model the sites point at. */
  get arena(): Arena {
    this.#arena ??= new Arena();
    return this.#arena;
  }

  async empty(kind: Kind): Promise<Site> {
    const place = await this.arena.place();
    return kind === 'SQLite' ? place : { ...place, database: await (await this.#postgres()).database() };
  }

  /** A store that holds `population(parked)`. Both kinds are filled at once, so that neither is measured meanwhile. */
  async filled(kind: Kind, parked: number): Promise<Site> {
    const sites = this.#filled.get(parked) ?? Promise.all(KINDS.map((each) => this.#fill(each, parked)));
    this.#filled.set(parked, sites);
    return (await sites)[KINDS.indexOf(kind)] as Site;
  }

  templates(): Promise<Fill.Templates> {
    this.#templates ??= this.empty('SQLite').then((site) => this.arena.alone<typeof Fill>(FILL)('record', site));
    return this.#templates;
  }

  async sql(database: string, text: string): Promise<void> {
    await (await this.#postgres()).sql(database, text);
  }

  /** How many bytes PostgreSQL has ever put in its write-ahead log. */
  async logBytes(database: string): Promise<number> {
    const [row] = await (await this.#postgres()).sql(database, "SELECT pg_current_wal_insert_lsn() - '0/0' AS bytes");
    return Number(row?.bytes);
  }

  /** Call it after filling a store. Autovacuum would otherwise do this in the middle of a measurement. */
  async vacuum({ database }: Site): Promise<void> {
    if (database) await (await this.#postgres()).sql(database, 'VACUUM ANALYZE');
  }

  async close(): Promise<void> {
    await this.#arena?.close();
    await (await this.#server)?.close();
  }

  #postgres(): ReturnType<typeof startPostgres> {
    this.#server ??= startPostgres([]);
    return this.#server;
  }

  async #fill(kind: Kind, parked: number): Promise<Site> {
    const [site, templates] = [await this.empty(kind), await this.templates()];
    await this.arena.alone<typeof Fill>(FILL)('fill', site, templates, parked);
    await this.vacuum(site);
    return site;
  }
}

/** Measures one kind of store after the other, and puts PostgreSQL's figures beside SQLite's. */
export async function onEachStore(measure: (kind: Kind) => Promise<Outcome>): Promise<Outcome> {
  const lines: Line[] = [];
  const figures: (readonly Figure[])[] = [];
  for (const kind of KINDS) {
    const outcome = await measure(kind);
    lines.push(...outcome.lines.map((line) => ({ ...line, label: `${kind}: ${line.label}` })));
    figures.push(outcome.figures);
  }
  const [sqlite = [], postgres] = figures;
  return { lines, figures: sqlite.map((figure, index) => ({ ...figure, onPostgres: postgres?.[index]?.value })) };
}
