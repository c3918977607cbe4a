import type { Host } from '../base/host.js';
import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { ActivityRecord, Store } from '../base/seam.js';
import { ActivityWitness } from '../witness/activity.js';

type Bookmark = NonNullable<Awaited<ReturnType<Store['activity']['claim']>>>;

/** The stored activity feed, with the place of its one subscription. It outlives every host. */
export class StoredActivity {
  readonly witness: ActivityWitness;
  readonly watchers = new Set<() => void>();
  readonly bookmark: Pick<Bookmark, 'position' | 'behind'> & { owner?: Host } = { position: 0, behind: [] };
  readonly #rows: ReadonlyMap<string, Row>;
  readonly #entries: { readonly item: ActivityRecord; readonly row?: Row }[] = [];

  constructor(world: Run & { readonly rows: ReadonlyMap<string, Row> }) {
    this.#rows = world.rows;
    this.witness = new ActivityWitness(world);
  }

  get last(): number {
    return this.#entries.length;
  }

  /** The items whose conversations have not been deleted. */
  get placed(): { position: number; item: ActivityRecord }[] {
    return this.#entries.flatMap(({ item, row }, index) =>
      row && this.#rowOf(item) !== row ? [] : { position: index + 1, item },
    );
  }

  get items(): ActivityRecord[] {
    return this.placed.map(({ item }) => item);
  }

  /** Within a write. */
  append(items: readonly ActivityRecord[]): void {
    for (const item of items) this.#entries.push({ item, row: this.#rowOf(item) });
    if (items.length > 0) for (const watcher of this.watchers) watcher();
  }

  #rowOf({ conversationId }: ActivityRecord): Row | undefined {
    return this.#rows.get(conversationId ?? '');
  }
}
