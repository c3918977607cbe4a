import { Script } from 'node:vm';
import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { answerSchema, checkAnswer } from '../../interface/checked-answer.js';
import { type CompiledSchema, compileSchema, type JsonSchema } from '../../tools/schema.js';
import { Problem } from '../errors.js';
import { permissionsOf, runtimeOf } from '../request-runtime.js';
import { eventStream, type Outcome, STREAM_HEADERS } from '../streams/event-stream.js';
import { attachmentsOf, Message } from './commands.js';
import { existing } from './conversations.js';
import { Answer, events, Settlement } from './event-schemas.js';
import { failures, InConversation, JsonObject, jsonBody, KeepAlive } from './schemas.js';

const SCHEMA_MS = 1000;
const MAX_SCHEMA_CHARS = 100_000;
const RUN_WORK = new Script('work()');

const Question = z
  .strictObject({
    ...Message.shape,
    key: z.string().optional().describe('A repeat with the same key stores nothing, and gets the same answer.'),
    role: z.enum(['user', 'system']).optional().describe('For `system`, a scope needs the right `system`.'),
    wait: z
      .enum(['settled', 'reply'])
      .optional()
      .describe('With `reply`, you get the first words of the model, even while calls are open.'),
    schema: JsonObject.optional().describe('A JSON Schema that the model is asked to follow.'),
    check: z.boolean().default(true).describe('With false, the server does not check the reply against the schema.'),
  })
  .refine(
    ({ wait, schema }) => wait !== 'reply' || schema === undefined,
    'a schema is for the last words, so it cannot go with wait: reply',
  );

/** The routes that wait. They answer with a stream, whose comments tell a long wait from a dead connection. */
export function waitRoutes(app: OpenAPIHono): void {
  const query = z.object({ keepAliveMs: KeepAlive });

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/settle',
      operationId: 'settle',
      summary: 'Resume unfinished work, and wait until none is left',
      request: { params: InConversation, query },
      responses: {
        200: events('The stream has one event. A stall is an `error` event with the code of the stall.', Settlement),
        ...failures,
      },
    },
    async (c) => {
      const chat = await existing(runtimeOf(c), c.req.valid('param').id);
      const settle = async (signal: AbortSignal): Promise<Outcome[]> => {
        await chat.settled({ signal });
        return [{ type: 'settled' }];
      };
      return c.body(eventStream(settle, 'inline', c.req.valid('query').keepAliveMs), 200, STREAM_HEADERS);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/ask',
      operationId: 'ask',
      summary: 'Send a message, and wait for the answer',
      request: { params: InConversation, query, body: jsonBody(Question) },
      responses: {
        200: events('The stream has one event. A stall is an `error` event with the code of the stall.', Answer),
        ...failures,
      },
    },
    async (c) => {
      const { text, attachments, schema, check, ...options } = c.req.valid('json');
      const chat = await existing(runtimeOf(c), c.req.valid('param').id);
      // Once the stream has begun, a refusal could not set the status.
      permissionsOf(c).checkMessage(chat.standing.agent, options.role);
      const given = schema && JSON.stringify(schema);
      if (given && given.length > MAX_SCHEMA_CHARS) {
        throw new Problem('limit_exceeded', `The schema is over the limit of ${MAX_SCHEMA_CHARS} characters.`);
      }
      const compiled = schema && check ? boundedSchema(schema) : undefined;
      const ask = async (signal: AbortSignal): Promise<Outcome[]> => {
        const message = { ...options, attachments: attachmentsOf(attachments), signal };
        const { id, reply } = await chat.exchange(text, message, compiled?.json ?? given);
        const checked = compiled && (await checkAnswer(reply, compiled));
        return [{ type: 'answer', id, reply, ...checked }];
      };
      return c.body(eventStream(ask, 'inline', c.req.valid('query').keepAliveMs), 200, STREAM_HEADERS);
    },
  );
}

/** A client's schema can hold a pattern that takes years to match, and every conversation would wait for it. */
function boundedSchema(schema: JsonSchema): CompiledSchema {
  const bounded = <T>(work: () => T): T =>
    answerSchema(() => RUN_WORK.runInNewContext({ work }, { timeout: SCHEMA_MS }));
  // This loads the validator, which must not be cut off halfway.
  compileSchema({ $schema: schema.$schema });
  const compiled = bounded(() => compileSchema(schema));
  return { json: compiled.json, check: (value) => bounded(() => compiled.check(value)) };
}
