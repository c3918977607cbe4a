import type { TurnEvent } from '../provider.js';

/** The unread events of one turn. Whatever comes after its last event is dropped. */
export class TurnEvents {
  #unread: TurnEvent[] = [];
  #last: TurnEvent | undefined;
  readonly #watchers = new Set<(event: TurnEvent) => void>();

  /** How the turn ended, once it has. */
  get last(): TurnEvent | undefined {
    return this.#last;
  }

  push(event: TurnEvent): void {
    if (this.#last) return;
    if (event.type === 'completed' || event.type === 'failed') this.#last = event;
    else this.#unread.push(event);
    for (const watch of this.#watchers) watch(event);
  }

  peek(): TurnEvent | undefined {
    return this.#unread[0] ?? this.#last;
  }

  async next(): Promise<TurnEvent> {
    const event = this.peek() ?? (await this.until(() => true));
    this.#unread.shift();
    return event;
  }

  until(matches: (event: TurnEvent) => boolean): Promise<TurnEvent> {
    const found = this.#unread.find(matches) ?? this.#last;
    if (found) return Promise.resolve(found);
    return new Promise((resolve) => {
      const watch = (event: TurnEvent) => {
        if (event !== this.#last && !matches(event)) return;
        this.#watchers.delete(watch);
        resolve(event);
      };
      this.#watchers.add(watch);
    });
  }
}
