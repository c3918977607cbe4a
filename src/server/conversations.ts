import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { hasCode } from '../base/errors.js';
import type { Runtime } from '../index.js';
import { Conversation, failures, InConversation, json, jsonBody, PageSize } from './schemas.js';

/** The routes that list, make and erase conversations. None of them starts any work. */
export function conversationRoutes(app: OpenAPIHono, runtime: Runtime): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations',
      operationId: 'listConversations',
      summary: 'List conversations, most recently changed first',
      request: { query: z.object({ after: z.string().optional(), limit: PageSize.default(100) }) },
      responses: {
        200: json('One page. A short one is the last.', z.object({ conversations: z.array(Conversation) })),
        ...failures,
      },
    },
    async (c) => c.json({ conversations: await runtime.list(c.req.valid('query')) }, 200),
  );

  app.openapi(
    {
      method: 'put',
      path: '/v1/conversations/{id}',
      operationId: 'createConversation',
      summary: 'Create a conversation, unless it exists',
      request: { params: InConversation },
      responses: { 200: json('It existed.', Conversation), 201: json('It is new.', Conversation), ...failures },
    },
    async (c) => {
      const { id } = c.req.valid('param');
      try {
        // An empty import creates it without making this process its owner.
        return c.json(await runtime.import(id, ''), 201);
      } catch (error) {
        if (!hasCode(error, 'already_exists')) throw error;
        return c.json(await runtime.describe(id), 200);
      }
    },
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}',
      operationId: 'describeConversation',
      summary: 'Describe a conversation',
      request: { params: InConversation },
      responses: { 200: json('The conversation.', Conversation), ...failures },
    },
    async (c) => c.json(await runtime.describe(c.req.valid('param').id), 200),
  );

  app.openapi(
    {
      method: 'delete',
      path: '/v1/conversations/{id}',
      operationId: 'deleteConversation',
      summary: "End a conversation's work and erase it",
      request: { params: InConversation },
      responses: { 204: { description: 'It is gone.' }, ...failures },
    },
    async (c) => {
      await runtime.delete(c.req.valid('param').id);
      return c.body(null, 204);
    },
  );

  const Fork = z.strictObject({
    id: z.string().describe('The ID of the copy.'),
    at: z.int().min(0).optional().describe('The last box to copy. Defaults to the end.'),
  });
  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/fork',
      operationId: 'forkConversation',
      summary: 'Copy a conversation; its open calls are closed in the copy, not run',
      request: { params: InConversation, body: jsonBody(Fork) },
      responses: { 201: json('The copy.', Conversation), ...failures },
    },
    async (c) => {
      const { id, at } = c.req.valid('json');
      return c.json(await runtime.fork(c.req.valid('param').id, id, { at }), 201);
    },
  );
}
