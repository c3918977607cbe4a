import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { Context as RequestContext } from 'hono';
import {
  type Firing,
  type ScheduleInfo,
  type ScheduleOptions,
  type SchedulesApi,
  SKIP_REASONS,
} from '../../interface/schedules.js';
import { Context, ContextFilter, failures, JsonObject, json, jsonBody, PageSize, Time } from './schemas.js';

const NEEDS_RIGHT = 'A scope needs the right `schedule`.';

const InSchedule = z.object({ scheduleId: z.string().describe("The schedule's ID, percent-encoded.") });

const Listing = z.strictObject({
  after: z.string().optional().describe('The ID of the last schedule of the page before.'),
  limit: PageSize.default(100),
  context: ContextFilter,
  conversation: z.string().optional().describe('Lists the schedules that send to this conversation.'),
});

const Options = z.strictObject({
  cron: z.string().optional().describe('Five fields, or six with the second first. Give either `cron` or `at`.'),
  at: z.union([z.number(), z.string()]).optional().describe('Fires once: milliseconds since 1970, or ISO 8601.'),
  timeZone: z.string().optional().describe("Defaults to the conversation's, and then to the server's."),
  message: z.string(),
  conversation: z
    .string()
    .optional()
    .describe(
      'The conversation to send to, which is created if need be. By default, each firing starts a new conversation.',
    ),
  agent: z.string().optional(),
  context: Context.optional().describe("For a new conversation, a field beyond a scope's needs the right `settings`."),
  title: z.string().optional(),
  overlap: z.boolean().optional().describe('Fires even while the last firing has open work.'),
} satisfies Record<keyof ScheduleOptions, z.ZodType>);

const Last = z.object({
  dueAt: Time,
  at: Time.describe('When the due time was fired or skipped.'),
  merged: z.int().describe('How many later due times had passed by then. The count stops at 100.'),
  outcome: z.enum(['fired', 'skipped']),
  reason: z.enum(SKIP_REASONS).optional(),
  conversationId: z.string().optional().describe('The conversation that got the message, or that was in the way.'),
} satisfies Record<keyof Firing, z.ZodType>);

const Schedule = z
  .object({
    id: z
      .string()
      .describe("A tenant's scope gets the name that it gave, with an ending of its own. It may use either."),
    cron: z.string().optional(),
    at: Time.optional(),
    timeZone: z.string(),
    message: z.string(),
    conversation: z.string().optional(),
    agent: z.string(),
    context: JsonObject,
    title: z.string().optional(),
    overlap: z.boolean(),
    byModel: z.literal(true).optional().describe('Present if the model made this schedule for its own conversation.'),
    next: Time.optional().describe('Absent once a schedule with `at` has had its time.'),
    last: Last.optional(),
    held: z.enum(['restored', 'store_damaged']).optional().describe('Why the schedule does not fire.'),
  } satisfies Record<keyof ScheduleInfo, z.ZodType>)
  .openapi('Schedule');

/** `schedulesOf` gives the schedules as the request's sender may see and use them. */
export function scheduleRoutes(app: OpenAPIHono, schedulesOf: (c: RequestContext) => SchedulesApi): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/schedules',
      operationId: 'listSchedules',
      summary: 'List schedules with their last and next firing, in the order of their IDs',
      request: { query: Listing },
      responses: {
        200: json(
          'One page. A page that is shorter than `limit` is the last.',
          z.object({ schedules: z.array(Schedule) }),
        ),
        ...failures,
      },
    },
    async (c) => c.json({ schedules: await schedulesOf(c).schedules(c.req.valid('query')) }, 200),
  );

  app.openapi(
    {
      method: 'put',
      path: '/v1/schedules/{scheduleId}',
      operationId: 'putSchedule',
      summary: 'Create or replace a schedule; a repeat loses and doubles no firing',
      description: NEEDS_RIGHT,
      request: { params: InSchedule, body: jsonBody(Options) },
      responses: { 200: json('The schedule.', Schedule), ...failures },
    },
    async (c) => c.json(await schedulesOf(c).schedule(c.req.valid('param').scheduleId, c.req.valid('json')), 200),
  );

  app.openapi(
    {
      method: 'delete',
      path: '/v1/schedules/{scheduleId}',
      operationId: 'removeSchedule',
      summary: 'Remove a schedule; the work that it has started goes on',
      description: NEEDS_RIGHT,
      request: { params: InSchedule },
      responses: {
        200: json('`removed` is false if there was no such schedule.', z.object({ removed: z.boolean() })),
        ...failures,
      },
    },
    async (c) => c.json({ removed: await schedulesOf(c).unschedule(c.req.valid('param').scheduleId) }, 200),
  );

  app.openapi(
    {
      method: 'post',
      path: '/v1/schedules/{scheduleId}/release',
      operationId: 'releaseSchedule',
      summary: 'Let a schedule that is held after a restore fire again, from its next time',
      description: NEEDS_RIGHT,
      request: { params: InSchedule },
      responses: {
        200: json('`released` is false if no such schedule was held.', z.object({ released: z.boolean() })),
        ...failures,
      },
    },
    async (c) => c.json({ released: await schedulesOf(c).releaseSchedule(c.req.valid('param').scheduleId) }, 200),
  );
}
