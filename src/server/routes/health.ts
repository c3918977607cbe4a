import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { Runtime } from '../../index.js';
import { systemClock, within } from '../../runtime/clock.js';
import { Problem } from '../errors.js';
import { failures, json } from './schemas.js';

/** The store itself waits out an outage, for much longer than a load balancer waits for its probe. */
const ANSWER_MS = 3000;

export function healthRoute(app: OpenAPIHono, runtime: Runtime): void {
  // Probes that overlap share one read, so that reads do not pile up while the store is away.
  let reading: Promise<unknown> | undefined;
  app.openapi(
    {
      method: 'get',
      path: '/health',
      operationId: 'health',
      summary: 'Check that the server can read its store',
      security: [],
      responses: { 200: json('The server can read its store.', z.object({ status: z.literal('ok') })), ...failures },
    },
    async (c) => {
      reading ??= within(systemClock, ANSWER_MS, runtime.list({ limit: 1 }))
        .catch(() => undefined)
        .finally(() => {
          reading = undefined;
        });
      if (!(await reading)) throw new Problem('store_failed', 'The store cannot be read.');
      return c.json({ status: 'ok' } as const, 200);
    },
  );
}
