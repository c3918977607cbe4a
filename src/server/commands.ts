import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { Runtime, ToolCallId } from '../index.js';
import { parseCallId, readToolBox } from '../state/index.js';
import { Problem } from './errors.js';
import { failures, InConversation, json, jsonBody, wholeNumber } from './schemas.js';

const SEARCH_PAGE = 200;

const Message = z
  .strictObject({
    text: z.string(),
    attachments: z
      .array(z.strictObject({ name: z.string(), base64: z.base64() }))
      .optional()
      .describe('PNG, JPEG, GIF or WebP images, or UTF-8 text files.'),
  })
  .openapi('Message');

const Decision = z.strictObject({
  approved: z.boolean(),
  reason: z.string().optional().describe('What the model is told of a denial.'),
});

const InCall = InConversation.extend({ sequence: wholeNumber(1).describe('The number that ends the call ID.') });

const SENDS = [
  { role: 'user', path: 'messages', operationId: 'sendMessage', summary: 'Send a User Message' },
  {
    role: 'system',
    path: 'system-messages',
    operationId: 'sendSystemMessage',
    summary: 'Wake the model with news from another program',
  },
] as const;

const CONTROLS = [
  { command: 'stop', summary: 'End the turn and cancel every call' },
  { command: 'retry', summary: 'Leave a stall, or resume paused work' },
] as const;

/** The routes that act on a conversation. The work that they start does not depend on the request's connection. */
export function commandRoutes(app: OpenAPIHono, runtime: Runtime): void {
  // The command itself resumes the conversation, so one that ends work does not start that work first.
  const existing = (id: string) => runtime.conversation(id, { create: false, resume: false });

  for (const { role, path, ...about } of SENDS) {
    app.openapi(
      {
        method: 'post',
        path: `/v1/conversations/{id}/${path}`,
        ...about,
        request: {
          params: InConversation,
          headers: z.object({
            'idempotency-key': z.string().optional().describe('A conversation takes each key once, for good.'),
          }),
          body: jsonBody(Message),
        },
        responses: { 202: json('It is stored.', z.object({ duplicate: z.boolean() })), ...failures },
      },
      async (c) => {
        const { text, attachments: files = [] } = c.req.valid('json');
        const attachments = files.map(({ name, base64 }) => ({ name, data: Buffer.from(base64, 'base64') }));
        const chat = await existing(c.req.valid('param').id);
        return c.json(await chat.send(text, { role, attachments, key: c.req.valid('header')['idempotency-key'] }), 202);
      },
    );
  }

  for (const { command, summary } of CONTROLS) {
    app.openapi(
      {
        method: 'post',
        path: `/v1/conversations/{id}/${command}`,
        operationId: command,
        summary,
        request: { params: InConversation },
        responses: { 204: { description: 'It is done, or there was nothing to do.' }, ...failures },
      },
      async (c) => {
        await (await existing(c.req.valid('param').id))[command]();
        return c.body(null, 204);
      },
    );
  }

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/cancel',
      operationId: 'cancelCall',
      summary: 'Cancel one call',
      request: { params: InCall },
      responses: { 200: json('False if it had already ended.', z.object({ cancelled: z.boolean() })), ...failures },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const callId = await findCall(runtime, id, sequence);
      return c.json({ cancelled: await (await existing(id)).cancel(callId) }, 200);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/approval',
      operationId: 'decideCall',
      summary: 'Approve or deny one call',
      request: { params: InCall, body: jsonBody(Decision) },
      responses: { 200: json('False if it awaited no decision.', z.object({ decided: z.boolean() })), ...failures },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const { approved, reason } = c.req.valid('json');
      const callId = await findCall(runtime, id, sequence);
      return c.json({ decided: await (await existing(id)).decide(callId, approved, reason) }, 200);
    },
  );
}

/** All the calls of a conversation share a session, so any one of them gives the rest of the ID. */
async function findCall(runtime: Runtime, id: string, sequence: number): Promise<ToolCallId> {
  const { status, boxCount } = await runtime.describe(id);
  let anyCall = status.calls[0]?.callId;
  for (let after = 0; !anyCall && after < boxCount; after += SEARCH_PAGE) {
    const boxes = await runtime.read(id, { after, limit: SEARCH_PAGE });
    anyCall = boxes.map(readToolBox).find(Boolean)?.callId;
  }
  const session = parseCallId(anyCall ?? '')?.session;
  if (!session) throw new Problem('not_found', `This conversation has no call ${sequence}.`);
  return `${session}/${sequence}`;
}
