import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { UsageReport } from '../../index.js';
import { runtimeOf } from '../request-runtime.js';
import { ContextFilter, failures, json, Usage } from './schemas.js';

const Edge = z.string().transform((text) => (/^-?\d+$/.test(text) ? Number(text) : text));

// It is strict because a misspelt filter would otherwise put every tenant's tokens on one bill.
const Period = z.strictObject({
  context: ContextFilter,
  from: Edge.optional().describe(
    'The first moment that counts: a day such as `2031-05-01`, an ISO time with its offset, or milliseconds since 1970.',
  ),
  to: Edge.optional().describe('The first moment that does not count, in the same forms.'),
  timeZone: z.string().optional().describe('The zone in which a day starts, such as `Europe/Berlin`. Defaults to UTC.'),
});

const Report = z
  .object({ ...Usage.shape, byModel: z.record(z.string(), Usage) })
  .openapi('UsageReport') satisfies z.ZodType<UsageReport>;

export function usageRoute(app: OpenAPIHono): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/usage',
      operationId: 'readUsage',
      summary: 'Add up the tokens that were used in a period, also by conversations that are deleted',
      description: 'A scope gets only what was used under its own context.',
      request: { query: Period },
      responses: { 200: json('The sums, in all and by model.', Report), ...failures },
    },
    async (c) => c.json(await runtimeOf(c).usage(c.req.valid('query')), 200),
  );
}
