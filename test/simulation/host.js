/**
 * One life of the host process. Whatever it waits for, be it the store, Codex, a tool or a timer, is listed here until
 * the simulation chooses to let it happen. A crash is simply that nothing on the list ever does.
 */
export class Host {
  alive = true;
  /** What could happen next: `{ label, weight, run }`. */
  ready = new Set();
  timers = new Set();
  #world;

  constructor(world) {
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

  /** Resolves when the simulation chooses. The lower the weight, the later that tends to be. */
  wait(label, weight = 1) {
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

  get nextTimer() {
    let next;
    for (const timer of this.timers) if (!next || timer.at < next.at) next = timer;
    return next;
  }

  fire(timer) {
    this.timers.delete(timer);
    this.#world.now = Math.max(this.#world.now, timer.at);
    timer.action();
  }
}

export const never = () => new Promise(() => {});
