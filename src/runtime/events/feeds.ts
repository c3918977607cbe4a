import type { Description, Identity } from '../../store/store.js';
import type { Environment } from '../environment.js';
import { Feed } from './feed.js';

/** One feed for each conversation that something in this process still refers to or watches. */
export class Feeds {
  readonly #env: Environment;
  readonly #onWatched: () => void;
  /** An ID that was deleted and used again can have several. */
  readonly #known = new Map<string, WeakRef<Feed>[]>();
  readonly #watched = new Set<Feed>();
  readonly #finalizer = new FinalizationRegistry<string>((id) => {
    if (this.named(id).length === 0) this.#known.delete(id);
  });

  constructor(env: Environment, onWatched: () => void) {
    this.#env = env;
    this.#onWatched = onWatched;
  }

  get watched(): ReadonlySet<Feed> {
    return this.#watched;
  }

  /** The feeds with this ID that have not ended. */
  named(id: string): Feed[] {
    return (this.#known.get(id) ?? []).flatMap((known) => known.deref() ?? []).filter(({ ended }) => !ended);
  }

  find({ id, incarnation }: Identity): Feed | undefined {
    return this.named(id).find((feed) => feed.incarnation === incarnation);
  }

  of(description: Description): Feed {
    const known = this.find(description);
    if (known) return known;
    const feed: Feed = new Feed(this.#env, description, (watched) => {
      if (!watched) return void this.#watched.delete(feed);
      this.#watched.add(feed);
      this.#onWatched();
    });
    this.#known.set(
      feed.id,
      [...this.named(feed.id), feed].map((each) => new WeakRef(each)),
    );
    this.#finalizer.register(feed, feed.id);
    return feed;
  }

  end(reason: Error): void {
    for (const id of this.#known.keys()) for (const feed of this.named(id)) feed.end(reason);
  }
}
