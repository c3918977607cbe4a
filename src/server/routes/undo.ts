import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { LEFT_REASONS, UNDO_ACTIONS, type UndoPlan, type WorkspaceDiff } from '../../interface/undo.js';
import { lenientBody } from '../guards.js';
import { runtimeOf } from '../request-runtime.js';
import { existing } from './conversations.js';
import { FileChange, Flag, failures, InConversation, json, optionalBody } from './schemas.js';

const Notes = z.array(z.string()).readonly().describe('Sentences that say what is missing from the lists.');

const Diff = z
  .object({
    changes: z.array(FileChange).readonly(),
    uncertain: z
      .array(FileChange)
      .readonly()
      .describe('The changes that were made while a long command ran, perhaps by somebody else.'),
    notes: Notes,
  })
  .openapi('WorkspaceDiff') satisfies z.ZodType<WorkspaceDiff>;

const Plan = z
  .object({
    id: z.string().optional().describe('The ID of the plan. It is absent if there is nothing to undo.'),
    message: z.string().describe('The start of the message that began the exchange.'),
    files: z.array(z.object({ path: z.string(), action: z.enum(UNDO_ACTIONS) })).readonly(),
    left: z.array(z.object({ path: z.string(), reason: z.enum(LEFT_REASONS), why: z.string() })).readonly(),
    notes: Notes,
  })
  .openapi('UndoPlan') satisfies z.ZodType<UndoPlan>;

const REDO = 'Takes back the last undo, in place of the last exchange.';
const UNCERTAIN = 'Also takes back what changed while a long command ran.';
const NEEDS_RIGHT = 'A scope needs the right `undo`.';

const Undo = z.strictObject({
  redo: z.boolean().optional().describe(REDO),
  uncertain: z.boolean().optional().describe(UNCERTAIN),
  plan: z
    .string()
    .optional()
    .describe('The ID of the plan that was shown. If the undo would now differ, nothing is done.'),
});

/** The routes that show and take back a conversation's changes to files. */
export function undoRoutes(app: OpenAPIHono): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/diff',
      operationId: 'getDiff',
      summary: 'Show what the conversation has changed in its workspace',
      description: 'A scope gets the uncertain changes only with the right `undo`.',
      request: { params: InConversation },
      responses: { 200: json('The changes.', Diff), ...failures },
    },
    async (c) => c.json(await (await existing(runtimeOf(c), c.req.valid('param').id)).diff(), 200),
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/undo',
      operationId: 'planUndo',
      summary: 'List what an undo would do',
      description: NEEDS_RIGHT,
      request: {
        params: InConversation,
        query: z.object({ redo: Flag.describe(REDO), uncertain: Flag.describe(UNCERTAIN) }),
      },
      responses: { 200: json('What the undo would do.', Plan), ...failures },
    },
    async (c) => {
      const chat = await existing(runtimeOf(c), c.req.valid('param').id);
      return c.json(await chat.planUndo(c.req.valid('query')), 200);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/undo',
      operationId: 'undo',
      summary: "Take back the last exchange's changes to files",
      description: NEEDS_RIGHT,
      middleware: lenientBody,
      request: { params: InConversation, body: optionalBody(Undo) },
      responses: { 200: json('What the undo has done.', Plan), ...failures },
    },
    async (c) => {
      const chat = await existing(runtimeOf(c), c.req.valid('param').id);
      return c.json(await chat.undo(c.req.valid('json')), 200);
    },
  );
}
