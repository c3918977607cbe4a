import { z } from 'zod';
import type { RateLimit } from '../../interface/models.js';
import type { Params } from './rpc.js';

const LAST_DATE_SECONDS = 8.64e12;

const Window = z
  .object({
    usedPercent: z.number(),
    windowDurationMins: z.number().nullish(),
    resetsAt: z.number().max(LAST_DATE_SECONDS).nullish().catch(undefined),
  })
  .nullish()
  .catch(undefined);
const Update = z.object({
  rateLimits: z.object({ limitId: z.string().nullish().catch(undefined), primary: Window, secondary: Window }),
});
/** The allowance that all models share. */
const GENERAL = 'codex';

type Allowance = Pick<z.infer<typeof Update>['rateLimits'], 'primary' | 'secondary'>;

/** A plan's allowances, each with a short window and a long one. An update tells of only one allowance. */
export class RateLimits {
  readonly #byId = new Map<string, Allowance>([[GENERAL, {}]]);
  #latestId = GENERAL;

  /** Takes an `account/rateLimits/updated`. It replaces that allowance, and the others stay. */
  update(params: Params): void {
    const update = Update.safeParse(params).data?.rateLimits;
    if (!update) return;
    this.#latestId = update.limitId ?? GENERAL;
    this.#byId.set(this.#latestId, update);
  }

  all(): RateLimit[] {
    return [...this.#byId.keys()].flatMap((id) => this.#windowsOf(id));
  }

  /**
   * When a turn that has just met a limit can go on, or 0 if that is not known. Codex reports that limit last, and each of
   * its windows that is used up has to reset first.
   */
  resetTime(): number {
    const windows = this.#windowsOf(this.#latestId);
    return Math.max(0, ...windows.map(({ usedPercent, resetsAt = 0 }) => (usedPercent >= 100 ? resetsAt : 0)));
  }

  #windowsOf(limitId: string): RateLimit[] {
    const { primary, secondary } = this.#byId.get(limitId) ?? {};
    return [primary, secondary]
      .flatMap((window) => window ?? [])
      .map(({ usedPercent, windowDurationMins, resetsAt }) => ({
        usedPercent,
        ...(limitId !== GENERAL && { limitId }),
        ...(windowDurationMins && { windowMinutes: windowDurationMins }),
        ...(resetsAt && { resetsAt: resetsAt * 1000 }),
      }));
  }
}
