import type { Clock } from './seam.js';

/** Something that can happen next. The lower its weight, the later that tends to be. */
export interface Choice {
  readonly label: string;
  readonly weight: number;
  run(): void;
}

export interface Timer {
  readonly host: Host;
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
  /** Its runtime has been told to close. */
  closing = false;
  /** Until then, its runtime is to let running calls finish. */
  drainsUntil = 0;
  /** From the end of a freeze until its next heartbeat. */
  thaw: { readonly over: Promise<void>; end(): void } | undefined;
  /** The store takes it for alive, so nobody else can claim what it owns. */
  leased = true;
  /** Nothing happens in it for now, though time passes. */
  frozen = false;
  /** What its steps begin with in a trace. */
  readonly prefix: string;
  /** The IDs that its runtime has been told to delete, each with the step at which that ended. */
  readonly deletions: { readonly id: string; readonly endedAt?: number }[] = [];
  readonly ready = new Set<Choice>();
  readonly timers = new Set<Timer>();
  readonly clock: Clock;
  readonly #world: { now: number };

  constructor(world: { now: number }, name: string) {
    this.prefix = name && `${name} `;
    this.#world = world;
    this.clock = {
      now: () => world.now,
      after: (ms, action, options) => {
        const timer = { host: this, at: world.now + ms, action, isAlarm: options !== undefined };
        this.timers.add(timer);
        return () => void this.timers.delete(timer);
      },
    };
  }

  /** Whether its runtime is deleting this ID, or has been since the step `since`. */
  deletes(id: string, since = Number.POSITIVE_INFINITY): boolean {
    return this.deletions.some((each) => each.id === id && (each.endedAt ?? since) >= since);
  }

  /** Resolves when the simulation chooses. */
  wait(label: string, weight = 1): Promise<void> {
    return new Promise((resolve) => {
      const event = {
        label: this.prefix + label,
        weight,
        run: () => {
          this.ready.delete(event);
          resolve();
        },
      };
      this.ready.add(event);
    });
  }

  beginThaw(): void {
    let resolve = () => {};
    const over = new Promise<void>((given) => {
      resolve = given;
    });
    const end = () => {
      this.thaw = undefined;
      resolve();
    };
    this.frozen = false;
    this.thaw ??= { over, end };
  }

  fire(timer: Timer): void {
    this.timers.delete(timer);
    this.#world.now = Math.max(this.#world.now, timer.at);
    timer.action();
  }
}

/** The timer that is due first in any of these hosts. Alarms come every second, and can hide that nothing else is near. */
export function nextTimer(hosts: readonly Host[], which: 'any' | 'besides alarms' = 'any'): Timer | undefined {
  let first: Timer | undefined;
  for (const { timers } of hosts) {
    for (const timer of timers)
      if ((which === 'any' || !timer.isAlarm) && (!first || timer.at < first.at)) first = timer;
  }
  return first;
}

export const never = (): Promise<never> => new Promise(() => {});
