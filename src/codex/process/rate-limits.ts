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
const Update = z.object({ rateLimits: z.object({ primary: Window, secondary: Window }) });

/** The limits in an `account/rateLimits/updated`. A plan has a short window and a long one. */
export function readRateLimits(params: Params): RateLimit[] {
  const { primary, secondary } = Update.safeParse(params).data?.rateLimits ?? {};
  return [primary, secondary]
    .flatMap((window) => window ?? [])
    .map(({ usedPercent, windowDurationMins, resetsAt }) => ({
      usedPercent,
      ...(windowDurationMins && { windowMinutes: windowDurationMins }),
      ...(resetsAt && { resetsAt: resetsAt * 1000 }),
    }));
}

/** When the account can be used again, or 0 if that is not known. Each window that is used up has to reset first. */
export function resetTime(limits: readonly RateLimit[]): number {
  return Math.max(0, ...limits.map(({ usedPercent, resetsAt = 0 }) => (usedPercent >= 100 ? resetsAt : 0)));
}
