import type { Clock } from './seam.js';

/** Something that can happen next. The lower its weight, the later that tends to be. */
export interface Choice {
  readonly label: string;
  readonly weight: number;
  run(): void;
}

interface Timer {
  readonly at: number;
  /** It is one of the runtime's regular looks for deadlines. */
  readonly isAlarm: boolean;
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
      after: (ms, action, options) => {
        const timer = { at: world.now + ms, action, isAlarm: options !== undefined };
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
    return earliest([...this.timers]);
  }

  /** Alarms come every second, and would hide that nothing else is about to happen. */
  get nextBesidesAlarms(): Timer | undefined {
    return earliest([...this.timers].filter(({ isAlarm }) => !isAlarm));
  }

  fire(timer: Timer): void {
    this.timers.delete(timer);
    this.#world.now = Math.max(this.#world.now, timer.at);
    timer.action();
  }
}

function earliest(timers: readonly Timer[]): Timer | undefined {
  return timers.reduce((first, timer) => (first && first.at <= timer.at ? first : timer), timers[0]);
}

export const never = (): Promise<never> => new Promise(() => {});
