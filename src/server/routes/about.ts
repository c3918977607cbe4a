import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { type About, RIGHTS } from '../../interface/about.js';
import { permissionsOf } from '../request-runtime.js';
import { failures, json } from './schemas.js';

const AboutSchema = z.object({
  agents: z
    .array(z.object({ name: z.string(), description: z.string().optional() }))
    .readonly()
    .describe('A new conversation that names no agent gets the first.'),
  can: z.array(z.enum(RIGHTS)).readonly().describe('Your rights beyond those that every scope has.'),
  limits: z.object({ messageChars: z.int(), attachmentBytes: z.int(), attachments: z.int(), bodyBytes: z.int() }),
}) satisfies z.ZodType<About>;

/** The answer says nothing of any conversation. */
export function aboutRoute(app: OpenAPIHono, about: () => Omit<About, 'can'>): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/about',
      operationId: 'about',
      summary: 'Read the agents that you may talk to, your rights, and the limits on a message',
      responses: { 200: json('The agents, the rights and the limits.', AboutSchema), ...failures },
    },
    (c) => {
      const { agents, limits } = about();
      const permissions = permissionsOf(c);
      const allowed = agents.filter(({ name }) => permissions.agents?.includes(name) ?? true);
      return c.json({ agents: allowed, can: RIGHTS.filter((right) => permissions.has(right)), limits }, 200);
    },
  );
}
