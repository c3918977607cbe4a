import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { About } from '../../interface/about.js';
import { permissionsOf } from '../request-runtime.js';
import { failures, json } from './schemas.js';

const AboutSchema = z.object({
  agents: z
    .array(z.object({ name: z.string(), description: z.string().optional() }))
    .readonly()
    .describe('A new conversation that names no agent gets the first.'),
  limits: z.object({ messageChars: z.int(), attachmentBytes: z.int(), attachments: z.int(), bodyBytes: z.int() }),
}) satisfies z.ZodType<About>;

/** The answer says nothing of any conversation. */
export function aboutRoute(app: OpenAPIHono, about: () => About): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/about',
      operationId: 'about',
      summary: 'Read the agents that you may talk to, and the limits on a message',
      responses: { 200: json('The agents and the limits.', AboutSchema), ...failures },
    },
    (c) => {
      const { agents, limits } = about();
      const allowed = permissionsOf(c).agents;
      return c.json({ agents: agents.filter(({ name }) => allowed?.includes(name) ?? true), limits }, 200);
    },
  );
}
