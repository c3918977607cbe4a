import { type OpenAPIHono, z } from '@hono/zod-openapi';
import { Problem } from '../errors.js';
import { runtimeOf } from '../request-runtime.js';
import { boxList } from '../streams/box-list.js';
import { attachmentResponse, exportResponse, IMAGE_TYPES } from '../streams/downloads.js';
import { eventStream, STREAM_HEADERS } from '../streams/event-stream.js';
import { eventBetween, jsonBetween } from '../streams/shared-json.js';
import { BoxEvent, Event, events } from './event-schemas.js';
import { Box, Flag, failures, InConversation, json, KeepAlive, PageSize, raw, wholeNumber } from './schemas.js';

const After = wholeNumber().default(0).describe('The last box that you already have.');

const Images = z.enum(['inline', 'omit']).default('inline').describe("`omit` leaves images' bytes out of boxes.");

/** The routes that read a conversation. They need no owner, so any node can answer them. */
export function historyRoutes(app: OpenAPIHono): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/boxes',
      operationId: 'readBoxes',
      summary: 'Read the history, a page at a time',
      request: { params: InConversation, query: z.object({ after: After, limit: PageSize.default(1000) }) },
      responses: {
        200: json('One page. A page that is shorter than `limit` is the last.', z.object({ boxes: z.array(Box) })),
        ...failures,
      },
    },
    async (c) => {
      const { id, boxCount } = await runtimeOf(c).describe(c.req.valid('param').id);
      const { after, limit } = c.req.valid('query');
      const range = { id, after, through: Math.min(boxCount, after + limit) };
      return boxList(runtimeOf(c), range, 'boxes', (before, { box }) => jsonBetween(before, box)) as never;
    },
  );

  const Backwards = z.object({
    before: wholeNumber()
      .optional()
      .describe('The first box that you already have. Without this parameter, you get the newest boxes.'),
    limit: PageSize.default(100),
    images: Images,
  });
  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/history',
      operationId: 'readHistory',
      summary: 'Read the history backwards, a page at a time',
      request: { params: InConversation, query: Backwards },
      responses: { 200: json('One page, oldest first.', z.object({ events: z.array(BoxEvent) })), ...failures },
    },
    async (c) => {
      const { id, boxCount } = await runtimeOf(c).describe(c.req.valid('param').id);
      const { before = Infinity, limit, images } = c.req.valid('query');
      const through = Math.min(boxCount, before - 1);
      const range = { id, after: Math.max(0, through - limit), through };
      return boxList(runtimeOf(c), range, 'events', (comma, event) => eventBetween(comma, event, images)) as never;
    },
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/events',
      operationId: 'streamEvents',
      summary: 'Follow a conversation: its stored boxes, then whatever happens',
      description:
        'A client that reconnects with `Last-Event-ID` gets every box once, and the text being written from its start. ' +
        'With `incarnation`, the request is a 404 after a backup is restored, and the client must then read from the first box. ' +
        'A reader that falls `eventBacklog` events behind gets an `error` event and the end of the stream.',
      request: {
        params: InConversation,
        query: z.object({
          after: After,
          last: wholeNumber().optional().describe('Starts with at most this many of the newest stored boxes.'),
          createdAt: wholeNumber()
            .optional()
            .describe(
              'Makes the request a 404 if the conversation with this ID was created at another time. `incarnation` is the surer check.',
            ),
          keepAliveMs: KeepAlive,
          changes: Flag.describe(
            'Sends a `statusChange` in place of every `status` but the first, and an `outputChange` in place of later `output` events. Use it to follow a script.',
          ),
          images: Images,
        }),
        headers: z.object({ 'last-event-id': wholeNumber().optional().describe('Takes the place of `after`.') }),
      },
      responses: {
        200: events("A box's event ID is its box ID. Ignore the types that you do not know.", Event),
        ...failures,
      },
    },
    async (c) => {
      const { id, boxCount, createdAt } = await runtimeOf(c).describe(c.req.valid('param').id);
      const { after, changes, images, keepAliveMs, ...query } = c.req.valid('query');
      if ((query.createdAt ?? createdAt) !== createdAt)
        throw new Problem('not_found', 'That conversation was deleted.');
      const resumed = c.req.valid('header')['last-event-id'];
      const from = resumed ?? after;
      // A browser reconnects to the same URL, and must then get every box that it has missed.
      const last = resumed === undefined ? query.last : undefined;
      // Such a client has boxes of a deleted conversation with the same ID, and would silently miss those of this one.
      if (from > boxCount) throw new Problem('invalid_argument', `There is no box ${from}; the last is ${boxCount}.`);
      const stream = eventStream(
        (signal) => runtimeOf(c).events(id, { after: from, last, changes, signal }),
        images,
        keepAliveMs,
      );
      return c.body(stream, 200, STREAM_HEADERS);
    },
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/export',
      operationId: 'exportConversation',
      summary: 'Download the whole history',
      description:
        'The export has the instructions that the model was given, unless a scope lacks the right `instructions`. ' +
        'A process sends two exports of one conversation at a time, and further requests wait.',
      request: {
        params: InConversation,
        query: z.object({
          full: z
            .enum(['true', 'false'])
            .default('true')
            .transform((text) => text === 'true')
            .describe('With `false`, the export has only the boxes, without times, settings, keys or sub-agents.'),
        }),
      },
      responses: {
        200: raw('JSON Lines. With `full=false`, one box on each line.', 'application/x-ndjson'),
        ...failures,
      },
    },
    async (c) => {
      const { id } = await runtimeOf(c).describe(c.req.valid('param').id);
      return exportResponse(id, runtimeOf(c).export(id, c.req.valid('query')));
    },
  );

  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/attachments/{box}',
      operationId: 'readAttachment',
      summary: 'Download the file in an attachment box',
      request: { params: InConversation.extend({ box: wholeNumber(1) }) },
      responses: {
        200: raw('The file.', ...IMAGE_TYPES, 'text/plain', 'application/octet-stream'),
        ...failures,
      },
    },
    async (c) => {
      const { id, box } = c.req.valid('param');
      return attachmentResponse(runtimeOf(c), id, box);
    },
  );
}
