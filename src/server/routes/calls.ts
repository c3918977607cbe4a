import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { Context, MiddlewareHandler } from 'hono';
import { inspectJson, JsonText } from '../../base/json-text.js';
import type { Runtime, ToolCallId } from '../../index.js';
import { Problem } from '../errors.js';
import { type RequestConversation, type RequestRuntime, runtimeOf } from '../request-runtime.js';
import { existing } from './conversations.js';
import {
  Context as ContextFields,
  failures,
  InConversation,
  JsonObject,
  json,
  jsonBody,
  wholeNumber,
} from './schemas.js';

const EITHER_TOKEN: Record<string, string[]>[] = [{ token: [] }, { callToken: [] }];

const InCall = InConversation.extend({
  sequence: wholeNumber(1).describe('The number after the slash in the call ID.'),
});

const InSession = z.object({
  session: z
    .string()
    .optional()
    .describe(
      'The part before the slash in the call ID. Give it to answer the question of a sub-agent, or to make sure that the number means that very call.',
    ),
});

const ForQuestion = InSession.extend({
  repeat: wholeNumber(0)
    .optional()
    .describe('The `repeat` of the question that was shown. If the call has asked another since, nothing is answered.'),
});

const Decision = z.strictObject({
  approved: z.boolean(),
  reason: z.string().optional().describe('A reason, which is kept in the history and told to the model.'),
  by: z
    .string()
    .optional()
    .describe('Who decided. Only the operator can say so, because a scope decides as its `user`.'),
  repeat: z
    .int()
    .min(0)
    .optional()
    .describe('The `repeat` of the request that was shown. If the call has asked again since, nothing is decided.'),
  all: z
    .boolean()
    .optional()
    .describe("If a script made the call, this also decides that script's other calls to the tool."),
  input: z
    .union([JsonObject, z.string()])
    .optional()
    .describe(
      "The whole input to run in place of the call's own, as an object or as JSON text. An input that does not fit the tool's schema is a 400, and the call goes on waiting.",
    ),
  conversationId: z
    .string()
    .optional()
    .describe("For a sub-agent's call: the sub-agent's conversation, as the status names it."),
});

const Success = z.strictObject({ result: z.unknown().nonoptional() });
const Failure = z.strictObject({ error: z.string() });
const Resolution = z.union(
  [Success, Failure],
  'expected either {"result": any JSON} or {"error": text}, and no other field',
);

const ByKey = {
  key: z.string().describe('The key that the tool gave to `defer`, or the token that `defer` returned.'),
  context: ContextFields.optional().describe(
    "Fields of the context of the call's conversation, which tell apart calls that have had the same key.",
  ),
};
const KeyedResolution = z.union(
  [Success.extend(ByKey), Failure.extend(ByKey)],
  'expected either {"key": text, "result": any JSON} or {"key": text, "error": text}, and no other field but "context"',
);

/** The routes with which a user acts on one call. */
export function callRoutes(app: OpenAPIHono): void {
  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/cancel',
      operationId: 'cancelCall',
      summary: 'Cancel one call',
      request: { params: InCall, query: InSession },
      responses: {
        200: json('`cancelled` is false if the call had already ended.', z.object({ cancelled: z.boolean() })),
        ...failures,
      },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const chat = await existing(runtimeOf(c), id);
      return c.json({ cancelled: await chat.cancel(callIdIn(chat, sequence, c.req.valid('query').session)) }, 200);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/input',
      operationId: 'typeIntoCall',
      summary: 'Type a line into an interactive command',
      description:
        'The text is not stored, and the model does not see it. A command that has ended or has no terminal is a 409. ' +
        'A scope needs the right `decide`.',
      request: { params: InCall, query: InSession, body: jsonBody(z.strictObject({ text: z.string() })) },
      responses: { 204: { description: 'The text was typed.' }, ...failures },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const chat = await existing(runtimeOf(c), id);
      await chat.input(callIdIn(chat, sequence, c.req.valid('query').session), c.req.valid('json').text);
      return c.body(null, 204);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/approval',
      operationId: 'decideCall',
      summary: 'Approve or deny a call of this conversation or of a sub-agent',
      description: 'A scope needs the right `decide`.',
      request: { params: InCall, query: InSession, body: jsonBody(Decision) },
      responses: {
        200: json('`decided` is false if the call awaited no decision.', z.object({ decided: z.boolean() })),
        ...failures,
      },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const { approved, reason, by, all, repeat, input: edit, conversationId = id } = c.req.valid('json');
      // The parsed body has lost the last digits of any long number.
      const input = typeof edit === 'object' ? inspectJson(await c.req.text()).members.get('input') : edit;
      await checkDescent(runtimeOf(c), conversationId, id);
      const chat = await existing(runtimeOf(c), conversationId);
      const callId = callIdIn(chat, sequence, c.req.valid('query').session);
      return c.json({ decided: await chat.decide(callId, approved, reason, { by, all, input, repeat }) }, 200);
    },
  );
}

/** The webhook that ends a deferred call. It has `guards` of its own, because it also takes the call's token. */
export function resultRoute(app: OpenAPIHono, guards: MiddlewareHandler): void {
  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/result',
      operationId: 'resolveCall',
      summary: 'Give a deferred call its result, or answer a question',
      description:
        'A wrong token is a 401, whether or not the call exists. An open call that is not deferred is a 409, and a ' +
        'result over `resultChars` is a 413 that leaves the call open. A scope needs the right `resolve`, except to answer a question. ' +
        'The model reads each number in the result with the digits that were sent.',
      security: EITHER_TOKEN,
      middleware: guards,
      request: { params: InCall, query: ForQuestion, body: jsonBody(Resolution) },
      responses: {
        200: json(
          '`resolved` is false if the call had already ended, or asks another question than `repeat`.',
          z.object({ resolved: z.boolean() }),
        ),
        ...failures,
      },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const chat = await existing(runtimeOf(c), id);
      const { session, repeat } = c.req.valid('query');
      const outcome = asSent(c.req.valid('json'), await c.req.text());
      return c.json({ resolved: await chat.resolve(callIdIn(chat, sequence, session), outcome, { repeat }) }, 200);
    },
  );
}

/** Ends a deferred call by its key, which is in the body so that no log of URLs has a token. */
export function keyedResultRoute(app: OpenAPIHono, guards: MiddlewareHandler): void {
  app.openapi(
    {
      method: 'post',
      path: '/v1/results',
      operationId: 'resolveByKey',
      summary: 'Give a result to the deferred call that has a key or a token',
      description:
        'A scope needs the right `resolve`. The key of a call outside the scope is a 404, like a key that no call has.',
      middleware: guards,
      request: { body: jsonBody(KeyedResolution) },
      responses: {
        200: json('`resolved` is false if the call had already ended.', z.object({ resolved: z.boolean() })),
        ...failures,
      },
    },
    async (c) => {
      const { key, context, ...outcome } = c.req.valid('json');
      const { id, callId } = await runtimeOf(c).findCall(key, { context });
      const chat = await existing(runtimeOf(c), id);
      return c.json({ resolved: await chat.resolve(callId, asSent(outcome, await c.req.text())) }, 200);
    },
  );
}

/** Whether `token` belongs to the call that the request's path names. */
export async function isCallToken(runtime: Runtime, c: Context, token: string): Promise<boolean> {
  const { data } = InCall.safeParse(c.req.param());
  const callId = data && (await runtime.callOfToken(data.id, data.sequence, token));
  // Another session would name a sub-agent's call with the same number.
  const sessions = c.req.queries('session') ?? [];
  return callId !== undefined && sessions.every((session) => callId === `${session}/${data?.sequence}`);
}

/** Throws unless `id` is the conversation `ancestor`, or is below it in a tree of sub-agents. */
async function checkDescent(runtime: RequestRuntime, id: string, ancestor: string): Promise<void> {
  const seen = new Set<string>();
  for (let next: string | undefined = id; next !== ancestor; next = (await runtime.describe(next)).parent) {
    if (next === undefined || seen.has(next)) {
      throw new Problem('not_found', `This conversation has no child ${JSON.stringify(id)}.`);
    }
    seen.add(next);
  }
}

/** All the calls of a conversation share a session, which is the rest of their IDs. */
function callIdIn(chat: RequestConversation, sequence: number, session = chat.session): ToolCallId {
  return `${session}/${sequence}`;
}

/** The parsed body has lost the last digits of any long number, so a result is taken from the body's text. */
function asSent(outcome: z.output<typeof Resolution>, body: string) {
  if (!('result' in outcome) || typeof outcome.result === 'string') return outcome;
  return { result: new JsonText(inspectJson(body).members.get('result') ?? '') };
}
