import type { Description } from '../../store/store.js';
import type { Environment } from '../environment.js';
import { Feed } from './feed.js';

/** One feed for each conversation that something in this process still refers to or watches. */
export class Feeds {
  readonly #env: Environment;
  readonly #known = new Map<string, WeakRef<Feed>>();
  readonly #watched = new Set<Feed>();
  readonly #finalizer = new FinalizationRegistry<string>((id) => {
    if (!this.find(id)) this.#known.delete(id);
  });

  readonly #resumeOwnerless: (id: string) => Promise<void>;

  constructor(env: Environment, resumeOwnerless: (id: string) => Promise<void>) {
    this.#resumeOwnerless = resumeOwnerless;
    this.#env = env;
  }

  find(id: string): Feed | undefined {
    return this.#known.get(id)?.deref();
  }

  of(description: Description): Feed {
    const known = this.find(description.id);
    if (known?.session === description.session && !known.ended) return known;
    const feed: Feed = new Feed(this.#env, description, {
      watched: (watched) => (watched ? this.#watched.add(feed) : this.#watched.delete(feed)),
      resumeOwnerless: () => this.#resumeOwnerless(feed.id),
    });
    this.#known.set(description.id, new WeakRef(feed));
    this.#finalizer.register(feed, description.id);
    return feed;
  }

  end(reason: Error): void {
    for (const feed of [...this.#watched, ...[...this.#known.keys()].map((id) => this.find(id))]) feed?.end(reason);
  }
}
