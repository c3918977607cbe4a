import type { Clock } from './seam.js';

/** Something that can happen next. The lower its weight, the later that tends to be. */
export interface Choice {
  readonly label: string;
  readonly weight: number;
  run(): void;
}

interface Timer {
  readonly at: number;
  action(): void;
}

/**
 * The host process, from its start to its end. Whatever it waits for, be it the store, Codex, a tool or a timer, is listed here until
 * the simulation chooses to let it happen. A crash is simply that nothing on the list ever does.
 */
export class Host {
  alive = true;
  readonly ready = new Set<Choice>();
  readonly timers = new Set<Timer>();
  readonly clock: Clock;
  readonly #world: { now: number };

  constructor(world: { now: number }) {
    this.#world = world;
    this.clock = {
      now: () => world.now,
      after: (ms, action) => {
        const timer = { at: world.now + ms, action };
        this.timers.add(timer);
        return () => void this.timers.delete(timer);
      },
    };
  }

  /** Resolves when the simulation chooses. */
  wait(label: string, weight = 1): Promise<void> {
    return new Promise((resolve) => {
      const event = {
        label,
        weight,
        run: () => {
          this.ready.delete(event);
          resolve();
        },
      };
      this.ready.add(event);
    });
  }

  get nextTimer(): Timer | undefined {
    let next: Timer | undefined;
    for (const timer of this.timers) if (!next || timer.at < next.at) next = timer;
    return next;
  }

  fire(timer: Timer): void {
    this.timers.delete(timer);
    this.#world.now = Math.max(this.#world.now, timer.at);
    timer.action();
  }
}

export const never = (): Promise<never> => new Promise(() => {});
