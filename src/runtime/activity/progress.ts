import type { Bookmark } from '../../store/activity.js';
import type { Clock } from '../clock.js';

const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;
/** If this many subjects fail at once, the handler most likely takes nothing, and is given no further ones. */
const MOST_BEHIND = 100;

export function retryDelay(failures: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** Math.max(0, failures - 1), MAX_RETRY_MS);
}

interface Behind {
  /** Its items up to here have been delivered. */
  readonly position: number;
  readonly failures: number;
  readonly retryAt: number;
}

/**
 * How far a subscription has got. Every item up to `position` has been delivered, except those of the subjects that are
 * behind. A subject is a conversation or a schedule, and falls behind when one of its items fails.
 */
export class Progress {
  position: number;
  /** False once the name has passed to another process. */
  isOurs = true;
  readonly #bookmark: Bookmark;
  readonly #clock: Clock;
  readonly #behind: Map<string, Behind>;

  constructor(bookmark: Bookmark, clock: Clock) {
    this.position = bookmark.position;
    this.#bookmark = bookmark;
    this.#clock = clock;
    const retryAt = clock.now();
    this.#behind = new Map(bookmark.behind.map(([subject, position]) => [subject, { position, failures: 0, retryAt }]));
  }

  get isFull(): boolean {
    return this.#behind.size >= MOST_BEHIND;
  }

  isBehind(subject: string): boolean {
    return this.#behind.has(subject);
  }

  /** The subject that is to be tried again first, and how long it is until then. */
  nextRetry(): { subject: string; position: number; inMs: number } | undefined {
    const [first] = [...this.#behind].sort(([, a], [, b]) => a.retryAt - b.retryAt);
    if (!first) return undefined;
    const [subject, { position, retryAt }] = first;
    return { subject, position, inMs: Math.max(0, retryAt - this.#clock.now()) };
  }

  /** The subject's item at `position` was not delivered. */
  failed(subject: string, position: number): void {
    const failures = (this.#behind.get(subject)?.failures ?? 0) + 1;
    this.#behind.set(subject, { position: position - 1, failures, retryAt: this.#clock.now() + retryDelay(failures) });
  }

  /** A subject that is behind has no item left up to `position`. */
  caughtUp(subject: string, position: number): void {
    if (position >= this.position) this.#behind.delete(subject);
    else this.#behind.set(subject, { position, failures: 0, retryAt: this.#clock.now() });
  }

  async save(): Promise<void> {
    const behind = [...this.#behind].map(([subject, { position }]) => [subject, position] as const);
    this.isOurs = await this.#bookmark.move(this.position, behind);
  }
}
