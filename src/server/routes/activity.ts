import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { ACTIVITY_TYPES, type ActivityItem, type ActivityOptions } from '../../interface/activity.js';
import { problemOf } from '../errors.js';
import { type RequestRuntime, runtimeOf } from '../request-runtime.js';
import type { Piece } from '../streams/body.js';
import { errorFrame, framedStream, STREAM_HEADERS } from '../streams/event-stream.js';
import { ErrorEvent, events } from './event-schemas.js';
import { ContextFilter, failures, JsonObject, json, KeepAlive, PageSize, Question, Stall, Time } from './schemas.js';

const text = z.string();
const common = {
  cursor: text.describe('Pass this cursor as `after` to read the items that follow.'),
  id: text.describe('The ID of the item, which is unique and never changes.'),
  at: Time,
  context: JsonObject,
};
const conversation = { ...common, conversationId: text, agent: text, title: text };
const parentId = text
  .optional()
  .describe("For a sub-agent's conversation: the conversation that gave the sub-agent its task.");
const call = {
  ...conversation,
  parentId,
  callId: text,
  name: text,
  dueAt: Time.optional(),
};

/** The compiler holds this to the library's items: each type, with each of its fields. */
const SHAPES = {
  approval: {
    ...call,
    arguments: text,
    repeat: z.int().describe('How often the call has asked before. Pass this number with the decision.'),
    parsed: text
      .optional()
      .describe('After a deploy has changed the tool: the input that the tool would now be given.'),
  },
  question: { ...call, question: Question },
  stalled: { ...conversation, parentId, stall: Stall },
  settled: {
    ...conversation,
    text: text.describe("The model's last words."),
    truncated: z.literal(true).optional(),
    stopped: z.literal(true).optional(),
    boxId: z.int(),
  },
  skipped: {
    ...common,
    scheduleId: text,
    dueAt: Time,
    merged: z.int().describe('How many later due times were skipped with this one. The count stops at 100.'),
    reason: text,
    message: text,
    agent: text.optional(),
    conversationId: text.optional(),
  },
} satisfies { [Each in ActivityItem as Each['type']]: Record<Exclude<keyof Each, 'type'>, z.ZodType> };

const Item = z
  .union(ACTIVITY_TYPES.map((type) => z.object({ type: z.literal(type), ...SHAPES[type] })))
  .openapi('ActivityItem');

const Start = z
  .object({ type: z.literal('start'), cursor: text.optional() })
  .describe('This event comes first, with the cursor that the stream starts after.');

// It is strict because a misspelt filter would otherwise give every item.
const Filter = z.strictObject({
  _: text.optional().describe('This parameter is ignored. Some clients add it to defeat caches.'),
  after: text.optional().describe('A cursor, or `now`. Without it, reading starts at the oldest item.'),
  context: ContextFilter,
  types: text
    .transform((list) => list.split(','))
    .pipe(z.array(z.enum(ACTIVITY_TYPES)))
    .optional()
    .describe(`Any of ${ACTIVITY_TYPES.join(', ')}, with commas between them.`),
});

/** The routes that read the activity feed. Any node can answer them. */
export function activityRoutes(app: OpenAPIHono): void {
  const Page = z.object({
    items: z.array(Item),
    cursor: text.describe('Pass this cursor as `after` for the next page, even if this page is empty.'),
    more: z.boolean().describe('Whether the feed goes on after `cursor` already.'),
  });
  app.openapi(
    {
      method: 'get',
      path: '/v1/activity',
      operationId: 'readActivity',
      summary: 'Read the approvals, questions, stalls, answers and skipped firings of all conversations, oldest first',
      request: { query: Filter.extend({ limit: PageSize.default(100) }) },
      responses: { 200: json('One page.', Page), ...failures },
    },
    async (c) => {
      const { _, ...options } = c.req.valid('query');
      return c.json(await runtimeOf(c).activityPage(options), 200);
    },
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/activity/events',
      operationId: 'streamActivity',
      summary: 'Follow the activity: the stored items, then each new one',
      request: {
        query: Filter.extend({ keepAliveMs: KeepAlive }),
        headers: z.object({ 'last-event-id': text.optional().describe('Takes the place of `after`.') }),
      },
      responses: {
        200: events(
          "An item's event ID is its cursor. Ignore the types that you do not know.",
          z.union([Start, Item, ErrorEvent]),
        ),
        ...failures,
      },
    },
    async (c) => {
      const { _, keepAliveMs, ...filter } = c.req.valid('query');
      const given = c.req.valid('header')['last-event-id'] || filter.after;
      // A cursor is refused with a status, which also stops a browser from connecting again and again.
      const { cursor } = await runtimeOf(c).activityPage({ ...filter, after: given, limit: 1 });
      const after = given === 'now' ? cursor : given;
      const stream = framedStream((signal) => framesOf(runtimeOf(c), { ...filter, after, signal }), keepAliveMs);
      return c.body(stream, 200, STREAM_HEADERS);
    },
  );
}

async function* framesOf(runtime: RequestRuntime, options: ActivityOptions): AsyncGenerator<Piece> {
  const frame = (event: { readonly type: string; readonly cursor?: string }) => [
    `${event.cursor ? `id: ${event.cursor}\n` : ''}event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
  ];
  try {
    yield frame({ type: 'start', cursor: options.after });
    for await (const item of runtime.activity(options)) yield frame(item);
  } catch (error) {
    yield [errorFrame(problemOf(error))];
  }
}
