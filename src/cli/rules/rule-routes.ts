import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { failures, json, jsonBody } from '../../server/routes/schemas.js';
import type { ProjectRules } from './project-rules.js';

const Listing = z.object({
  agent: z.string().describe('The agent whose shell obeys them.'),
  rules: z.array(z.string()),
});

/** The routes that `meanwhile serve` adds for its workspace. Only the operator has that server's token. */
export function ruleRoutes(app: OpenAPIHono, rules: ProjectRules, agent: string): void {
  const request = { body: jsonBody(z.strictObject({ rule: z.string().max(10_000) })) };
  app.openapi(
    {
      method: 'get',
      path: '/v1/rules',
      operationId: 'listRules',
      summary: 'List the commands that are always allowed in the workspace',
      responses: { 200: json('The rules.', Listing), ...failures },
    },
    (c) => c.json({ agent, rules: rules.list() }, 200),
  );
  app.openapi(
    {
      method: 'post',
      path: '/v1/rules',
      operationId: 'addRule',
      summary: 'Always allow a command in the workspace',
      request,
      responses: { 204: { description: 'The rule is kept.' }, ...failures },
    },
    (c) => {
      rules.add(c.req.valid('json').rule);
      return c.body(null, 204);
    },
  );
  app.openapi(
    {
      method: 'post',
      path: '/v1/rules/remove',
      operationId: 'removeRule',
      summary: 'Take a rule back',
      request,
      responses: { 200: json('Whether there was such a rule.', z.object({ removed: z.boolean() })), ...failures },
    },
    (c) => c.json({ removed: rules.remove(c.req.valid('json').rule) }, 200),
  );
}
