import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { parseArgument } from '../arguments.js';
import type { ActivityHandler } from './delivery.js';

/** Where `webhook` posts the items of the activity feed, and how it signs them. */
export interface WebhookOptions {
  /** The `http` or `https` address to post to, with no user name or password. Redirects are not followed. */
  readonly url: string;
  /** The signing secret: `whsec_`, and then at least 24 random bytes in base64. The receiver needs the same secret. */
  readonly secret: string;
  /** How many milliseconds the receiver has to answer, up to 600,000. Defaults to 15,000. */
  readonly timeoutMs?: number;
}

const WebhookArguments = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, abort: true, error: 'expected an http or https address' })
    .refine((url) => !new URL(url).username && !new URL(url).password, 'it must hold no user name or password'),
  secret: z
    .string()
    .trim()
    .regex(
      /^whsec_(?:[A-Za-z\d+/]{4}){8,}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/,
      'expected whsec_ and then at least 24 bytes in base64, such as the output of `openssl rand -base64 32`',
    ),
  timeoutMs: z.int().min(1).max(600_000).default(15_000),
});

/**
 * Makes a handler for `runtime.subscribe` that posts each item as JSON, signed as Standard Webhooks. The header
 * `webhook-id` is the item's `id`. Any answer but a 2xx is a failure, so the item is posted again later. A request
 * holds an approval's whole `arguments`, so raise the receiver's limit on bodies if your tools take large inputs.
 */
export function webhook(options: WebhookOptions): ActivityHandler {
  const { url, secret, timeoutMs } = parseArgument('webhook', WebhookArguments, options);
  // The path and the query of such an address often hold a secret.
  const { origin } = new URL(url);
  return async (item, { signal }) => {
    const { Webhook } = await import('standardwebhooks');
    const body = JSON.stringify(item);
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'webhook-id': item.id,
      'webhook-timestamp': `${Math.floor(now.getTime() / 1000)}`,
      'webhook-signature': new Webhook(secret).sign(item.id, now, body),
    };
    // Unlike `AbortSignal.timeout`, a timer of our own cannot be collected while only `AbortSignal.any` refers to it.
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
    const request = { method: 'POST', headers, body, redirect: 'manual' } as const;
    const response = await fetch(url, { ...request, signal: AbortSignal.any([signal, late.signal]) })
      .catch((error: Error) => {
        throw new MeanwhileError('unreachable', `${origin} could not be reached: ${messageOf(error.cause ?? error)}.`);
      })
      .finally(() => clearTimeout(timer));
    await response.body?.cancel();
    if (!response.ok)
      throw new MeanwhileError('bad_response', `${origin} answered with the status ${response.status}.`);
  };
}
