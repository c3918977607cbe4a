import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { lenientBody } from '../guards.js';
import { type RequestRuntime, runtimeOf } from '../request-runtime.js';
import {
  Budget,
  Context,
  ContextFilter,
  Conversation,
  failures,
  InConversation,
  json,
  jsonBody,
  Models,
  optionalBody,
  PageSize,
  State,
} from './schemas.js';

// It is strict because a misspelt filter would otherwise list every conversation.
const Listing = z.strictObject({
  _: z.string().optional().describe('This parameter is ignored. Some clients add it to defeat caches.'),
  after: z.string().optional().describe('The `cursor` of the last conversation of the page before.'),
  limit: PageSize.default(100),
  agent: z.string().optional(),
  state: z.enum([...State.options, 'needsApproval', 'needsAnswer']).optional(),
  context: ContextFilter,
  parent: z.string().optional().describe('Lists the conversations of the sub-agents of this conversation.'),
  query: z.string().optional().describe('Words that must all be in the title or the messages.'),
});

const Creation = z.strictObject({
  agent: z.string().optional().describe('If the conversation exists, this must be its agent.'),
  context: Context.optional().describe(
    "If the conversation exists, each field must equal that of its context. In a new conversation, a field beyond the scope's context needs the right `settings`.",
  ),
  title: z.string().optional().describe('The title is ignored if the conversation exists.'),
  timeZone: z
    .string()
    .optional()
    .describe('The time zone, such as `Europe/Berlin`. It is ignored if the conversation exists.'),
});

const Update = z.strictObject({
  title: z.string().optional(),
  context: Context.optional().describe('Replaces the whole context.'),
  timeZone: z
    .string()
    .nullable()
    .optional()
    .describe('The time zone in which the model reads times, such as `Europe/Berlin`.'),
  model: z.string().nullable().optional(),
  effort: z.string().nullable().optional(),
  budget: Budget.nullable().optional(),
});

/** A handle that resumes nothing until it is used, so that a command which ends work does not start that work first. */
export function existing(runtime: RequestRuntime, id: string) {
  return runtime.conversation(id, { create: false, resume: false });
}

/** The routes that list, create, change and erase conversations. */
export function conversationRoutes(app: OpenAPIHono): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations',
      operationId: 'listConversations',
      summary: 'List conversations, most recently changed first',
      request: { query: Listing },
      responses: {
        200: json(
          'One page. A page that is shorter than `limit` is the last.',
          z.object({ conversations: z.array(Conversation) }),
        ),
        ...failures,
      },
    },
    async (c) => {
      const { _, ...page } = c.req.valid('query');
      return c.json({ conversations: await runtimeOf(c).list(page) }, 200);
    },
  );

  app.openapi(
    {
      method: 'put',
      path: '/v1/conversations/{id}',
      operationId: 'createConversation',
      summary: 'Create a conversation, unless it exists',
      middleware: lenientBody,
      request: { params: InConversation, body: optionalBody(Creation) },
      responses: {
        200: json('The conversation existed.', Conversation),
        201: json('The conversation is new.', Conversation),
        ...failures,
      },
    },
    async (c) => {
      const { id } = c.req.valid('param');
      const settings = c.req.valid('json');
      const isNew = await runtimeOf(c).create(id, settings);
      // This checks the agent and the context of one that existed, and does not make this process its owner.
      if (!isNew && Object.keys(settings).length > 0)
        await runtimeOf(c).conversation(id, { ...settings, create: false, resume: false });
      return c.json(await runtimeOf(c).describe(id), isNew ? 201 : 200);
    },
  );

  app.openapi(
    {
      method: 'patch',
      path: '/v1/conversations/{id}',
      operationId: 'updateConversation',
      summary: "Change a conversation's settings; null restores the agent's model, effort or budget",
      description: 'For anything but the title and the time zone, a scope needs the right `settings`.',
      request: { params: InConversation, body: jsonBody(Update) },
      responses: { 200: json('The conversation as it now is.', Conversation), ...failures },
    },
    async (c) => {
      const { id } = c.req.valid('param');
      await (await existing(runtimeOf(c), id)).update(c.req.valid('json'));
      return c.json(await runtimeOf(c).describe(id), 200);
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
    async (c) => c.json(await runtimeOf(c).describe(c.req.valid('param').id), 200),
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/models',
      operationId: 'readModels',
      summary: "Read the model in use, the others to choose from, and the plan's rate limits",
      request: { params: InConversation },
      responses: { 200: json('The models.', Models), ...failures },
    },
    async (c) => c.json(await (await existing(runtimeOf(c), c.req.valid('param').id)).models(), 200),
  );

  app.openapi(
    {
      method: 'delete',
      path: '/v1/conversations/{id}',
      operationId: 'deleteConversation',
      summary: "End a conversation's work and erase it",
      request: { params: InConversation },
      responses: { 204: { description: 'The conversation is erased.' }, ...failures },
    },
    async (c) => {
      await runtimeOf(c).delete(c.req.valid('param').id);
      return c.body(null, 204);
    },
  );

  const Opening = z.strictObject({
    agent: z.string().optional().describe('If given, this must be the agent of the conversation.'),
    context: Context.optional().describe('If given, each field must equal that of the stored context.'),
    resume: z
      .boolean()
      .optional()
      .describe('With false, the request only checks that this server can run the conversation.'),
  });
  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/open',
      operationId: 'openConversation',
      summary: "Resume a conversation's unfinished work, and leave a stall as it is",
      middleware: lenientBody,
      request: { params: InConversation, body: optionalBody(Opening) },
      responses: { 200: json('The conversation.', Conversation), ...failures },
    },
    async (c) => {
      const { id } = c.req.valid('param');
      await runtimeOf(c).conversation(id, { ...c.req.valid('json'), create: false });
      return c.json(await runtimeOf(c).describe(id), 200);
    },
  );

  const Import = z.strictObject({
    id: z.string(),
    history: z.string().describe('The text of an export, in either of its forms.'),
    agent: z.string().optional(),
    context: Context.optional(),
    title: z.string().optional(),
    timeZone: z.string().optional(),
  });
  app.openapi(
    {
      method: 'post',
      path: '/v1/imports',
      operationId: 'importConversation',
      summary: 'Make a conversation from an export; its open calls are closed, not run',
      description: 'A scope needs the right `import`, and also the right `settings` if the export has settings.',
      request: { body: jsonBody(Import) },
      responses: { 201: json('The new conversation.', Conversation), ...failures },
    },
    async (c) => {
      const { id, history, ...options } = c.req.valid('json');
      return c.json(await runtimeOf(c).import(id, history, options), 201);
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
      return c.json(await runtimeOf(c).fork(c.req.valid('param').id, id, { at }), 201);
    },
  );
}
