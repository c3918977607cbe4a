/**
 * Notices that this process was frozen for so long that its lease may have run out. An outage of the database is silent too,
 * but costs no lease. The difference is that timers go on firing through an outage.
 */
export class Thaw {
  readonly #leaseMs: number;
  readonly #tickMs: number;
  readonly #timer: NodeJS.Timeout;
  // The wall clock, because the monotonic one stands still while a machine is suspended.
  #tickedAt = Date.now();
  #renewedAt = Date.now();
  #pending: { readonly over: Promise<void>; readonly end: () => void; since: number } | undefined;

  constructor(leaseMs: number, tickMs: number) {
    this.#leaseMs = leaseMs;
    this.#tickMs = tickMs;
    this.#timer = setInterval(() => this.#tick(), tickMs).unref();
  }

  /** Present from the end of a freeze until `checked`. */
  get pending(): Promise<void> | undefined {
    this.#tick();
    return this.#pending?.over;
  }

  /** The time, for a heartbeat that is about to be sent. A freeze that has just ended is dated no later. */
  now(): number {
    this.#tick();
    return this.#tickedAt;
  }

  /** A heartbeat that was sent at this time has been stored. */
  renewed(sentAt: number): void {
    this.#tick();
    this.#renewedAt = sentAt;
  }

  /** The leases have been checked, after a heartbeat that was sent at this time. */
  checked(sentAt: number): void {
    this.#tick();
    if (sentAt >= (this.#pending?.since ?? 0)) this.#end();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#end();
  }

  #end(): void {
    this.#pending?.end();
    this.#pending = undefined;
  }

  #tick(): void {
    const now = Date.now();
    const froze = now - this.#tickedAt > this.#leaseMs / 2;
    this.#tickedAt = now;
    // The next heartbeat needs some time to arrive, so a lease that is nearly over counts too.
    if (!froze || now - this.#renewedAt < this.#leaseMs - this.#tickMs) return;
    let end = () => {};
    const over = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#pending ??= { over, end, since: now };
    this.#pending.since = now;
  }
}
