import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { Context, MiddlewareHandler } from 'hono';
import type { Runtime, ToolCallId } from '../../index.js';
import { parseCallId, readToolBox } from '../../state/index.js';
import { Problem } from '../errors.js';
import { type RequestRuntime, runtimeOf } from '../request-runtime.js';
import { existing } from './conversations.js';
import { failures, InConversation, json, jsonBody, wholeNumber } from './schemas.js';

const SEARCH_PAGE = 200;

const EITHER_TOKEN: Record<string, string[]>[] = [{ token: [] }, { callToken: [] }];

const InCall = InConversation.extend({ sequence: wholeNumber(1).describe('The number that ends the call ID.') });

const InSession = z.object({
  session: z
    .string()
    .optional()
    .describe('What comes before the slash in the call ID. With it, only that very call is meant.'),
});

const Decision = z.strictObject({
  approved: z.boolean(),
  reason: z.string().optional().describe('Kept in history. The model is told the reason for a denial.'),
  by: z.string().optional().describe('Who decided. Kept in history as given.'),
  conversationId: z.string().optional().describe("For a child's call, the child, as the status names it."),
});

const Resolution = z.union(
  [z.strictObject({ result: z.unknown().nonoptional() }), z.strictObject({ error: z.string() })],
  'expected either {"result": any JSON} or {"error": text}, and no other field',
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
      responses: { 200: json('False if it had already ended.', z.object({ cancelled: z.boolean() })), ...failures },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const callId = await findCall(runtimeOf(c), id, sequence, c.req.valid('query').session);
      return c.json({ cancelled: await (await existing(runtimeOf(c), id)).cancel(callId) }, 200);
    },
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/conversations/{id}/calls/{sequence}/approval',
      operationId: 'decideCall',
      summary: "Approve or deny one call, or a child's",
      request: { params: InCall, query: InSession, body: jsonBody(Decision) },
      responses: { 200: json('False if it awaited no decision.', z.object({ decided: z.boolean() })), ...failures },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const { approved, reason, by, conversationId = id } = c.req.valid('json');
      await checkDescent(runtimeOf(c), conversationId, id);
      const callId = await findCall(runtimeOf(c), conversationId, sequence, c.req.valid('query').session);
      const chat = await existing(runtimeOf(c), conversationId);
      return c.json({ decided: await chat.decide(callId, approved, reason, { by }) }, 200);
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
      summary: 'Give a deferred call its result',
      description:
        'A wrong token is a 401, whether or not the call exists. An open call that is not deferred is a 409, and a ' +
        'result over `resultChars` is a 413 that leaves the call open.',
      security: EITHER_TOKEN,
      middleware: guards,
      request: { params: InCall, query: InSession, body: jsonBody(Resolution) },
      responses: { 200: json('False if it had already ended.', z.object({ resolved: z.boolean() })), ...failures },
    },
    async (c) => {
      const { id, sequence } = c.req.valid('param');
      const callId = await findCall(runtimeOf(c), id, sequence, c.req.valid('query').session);
      return c.json({ resolved: await (await existing(runtimeOf(c), id)).resolve(callId, c.req.valid('json')) }, 200);
    },
  );
}

/** Whether `token` belongs to the call that the request's path names. */
export async function isCallToken(runtime: Runtime, c: Context, token: string): Promise<boolean> {
  const { data } = InCall.safeParse(c.req.param());
  return data !== undefined && (await runtime.callOfToken(data.id, data.sequence, token)) !== undefined;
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

/** All the calls of a conversation share a session, so any one of them gives the rest of the ID. */
async function findCall(runtime: RequestRuntime, id: string, sequence: number, given?: string): Promise<ToolCallId> {
  if (given !== undefined) return `${given}/${sequence}`;
  const { status, boxCount } = await runtime.describe(id);
  let anyCall = status.calls.find(({ conversationId }) => conversationId === undefined)?.callId;
  for (let after = 0; !anyCall && after < boxCount; after += SEARCH_PAGE) {
    const boxes = await runtime.read(id, { after, limit: SEARCH_PAGE });
    anyCall = boxes.map(readToolBox).find(Boolean)?.callId;
  }
  const session = parseCallId(anyCall ?? '')?.session;
  if (!session) throw new Problem('not_found', `This conversation has no call ${sequence}.`);
  return `${session}/${sequence}`;
}
