import { z } from 'zod';
import type { Params } from './rpc.js';

const LAST_DATE_MS = 8.64e15;

const Window = z.object({ usedPercent: z.number(), resetsAt: z.number() }).nullish().catch(undefined);
const Update = z.object({ rateLimits: z.object({ primary: Window, secondary: Window }) });

/**
 * When the account can be used again, in milliseconds since 1970, by an `account/rateLimits/updated`. A plan has a short
 * window and a long one, and each that is used up has to reset first.
 */
export function resetTime(params: Params): number | undefined {
  const { primary, secondary } = Update.safeParse(params).data?.rateLimits ?? {};
  const times = [primary, secondary]
    .flatMap((window) => (window && window.usedPercent >= 100 ? [window.resetsAt * 1000] : []))
    .filter((time) => time <= LAST_DATE_MS);
  return times.length > 0 ? Math.max(...times) : undefined;
}
