import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { Attachment } from '../../index.js';
import { lenientBody } from '../guards.js';
import { runtimeOf } from '../request-runtime.js';
import { existing } from './conversations.js';
import { failures, InConversation, json, jsonBody, optionalBody } from './schemas.js';

const File = z
  .strictObject({ name: z.string(), base64: z.base64().optional(), text: z.string().optional() })
  .refine(({ base64, text }) => (base64 === undefined) !== (text === undefined), 'expected either base64 or text');

export const Message = z
  .strictObject({
    text: z.string(),
    attachments: z.array(File).optional().describe('PNG, JPEG, GIF or WebP images, PDFs, or text files.'),
    key: z
      .string()
      .optional()
      .describe('Takes the place of the header `Idempotency-Key`, and can hold characters that a header cannot.'),
  })
  .openapi('Message');

export function attachmentsOf(files: readonly z.output<typeof File>[] = []): Attachment[] {
  return files.map(({ name, base64 = '', text }) => ({ name, data: text ?? Buffer.from(base64, 'base64') }));
}

const Stop = z.strictObject({
  calls: z
    .boolean()
    .optional()
    .describe("With false, only the model's turn ends. The calls go on, and their results wake the model."),
  seen: z
    .strictObject({ boxId: z.int().min(0), messageIds: z.array(z.string()).optional() })
    .optional()
    .describe('For a stop that may arrive late. It is refused if a message after this box has none of these IDs.'),
});

const Withdrawal = z.union([z.strictObject({ id: z.string() }), z.strictObject({ key: z.string() })]);

const SENDS = [
  { role: 'user', path: 'messages', operationId: 'sendMessage', summary: 'Send a User Message' },
  {
    role: 'system',
    path: 'system-messages',
    operationId: 'sendSystemMessage',
    summary: 'Wake the model with news from another program',
    description: 'A scope needs the right `system`.',
  },
] as const;

const done = { 204: { description: 'The command is done, or there was nothing to do.' }, ...failures };

/** The routes that act on a conversation. The work that they start does not depend on the request's connection. */
export function commandRoutes(app: OpenAPIHono): void {
  for (const { role, path, ...about } of SENDS) {
    app.openapi(
      {
        method: 'post',
        path: `/v1/conversations/{id}/${path}`,
        ...about,
        request: {
          params: InConversation,
          headers: z.object({
            'idempotency-key': z
              .string()
              .optional()
              .describe('A message with a key that the conversation has seen is not stored again.'),
          }),
          body: jsonBody(Message),
        },
        responses: {
          202: json('The message is stored.', z.object({ id: z.string(), duplicate: z.boolean() })),
          ...failures,
        },
      },
      async (c) => {
        const { text, attachments, key = c.req.valid('header')['idempotency-key'] } = c.req.valid('json');
        const chat = await existing(runtimeOf(c), c.req.valid('param').id);
        return c.json(await chat.send(text, { role, attachments: attachmentsOf(attachments), key }), 202);
      },
    );
  }

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/keys',
      operationId: 'findKey',
      summary: 'Check whether a message with this key is stored',
      request: { params: InConversation, query: z.object({ key: z.string() }) },
      responses: {
        200: json('`used` is true if such a message is stored.', z.object({ used: z.boolean() })),
        ...failures,
      },
    },
    async (c) => {
      const chat = await existing(runtimeOf(c), c.req.valid('param').id);
      return c.json({ used: (await chat.messageWithKey(c.req.valid('query').key)) !== undefined }, 200);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/withdraw',
      operationId: 'withdrawMessage',
      summary: 'Take back a User Message that is still queued, by its ID or its key',
      description: 'A key that no message has yet is blocked, so that a message which is on its way is not stored.',
      request: { params: InConversation, body: jsonBody(Withdrawal) },
      responses: {
        200: json(
          '`withdrawn` is false if the message is already in the history.',
          z.object({ withdrawn: z.boolean() }),
        ),
        ...failures,
      },
    },
    async (c) => {
      const chat = await existing(runtimeOf(c), c.req.valid('param').id);
      return c.json({ withdrawn: await chat.withdraw(c.req.valid('json')) }, 200);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/stop',
      operationId: 'stop',
      summary: 'End the turn and cancel every call',
      middleware: lenientBody,
      request: { params: InConversation, body: optionalBody(Stop) },
      responses: done,
    },
    async (c) => {
      await (await existing(runtimeOf(c), c.req.valid('param').id)).stop(c.req.valid('json'));
      return c.body(null, 204);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/retry',
      operationId: 'retry',
      summary: 'Try again after a stall, or resume paused work',
      request: { params: InConversation },
      responses: done,
    },
    async (c) => {
      await (await existing(runtimeOf(c), c.req.valid('param').id)).retry();
      return c.body(null, 204);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/compact',
      operationId: 'compact',
      summary: 'Have the history summarised now, so that later requests are smaller',
      request: { params: InConversation },
      responses: {
        200: json('`begun` is false if there is nothing new to summarise.', z.object({ begun: z.boolean() })),
        ...failures,
      },
    },
    async (c) => c.json({ begun: await (await existing(runtimeOf(c), c.req.valid('param').id)).compact() }, 200),
  );
}
