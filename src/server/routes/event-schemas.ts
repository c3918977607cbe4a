import { z } from '@hono/zod-openapi';
import type { ConversationEvent } from '../../index.js';
import { ApprovalRequest, Box, Failure, OpenCall, Question, Status, Time, Usage } from './schemas.js';

/** A client makes `reset` by itself. */
type SentEvent = Exclude<ConversationEvent, { type: 'reset' }>;
type Shapes = { [Each in SentEvent as Each['type']]: Record<Exclude<keyof Each, 'type'>, z.ZodType> };

const text = z.string();
const asker = { callId: text, name: text, conversationId: text.optional(), parent: text.optional() };

/** The compiler holds this to the library's events: each type, with each of its fields. */
const SHAPES = {
  box: { box: Box, time: z.object({ from: Time, to: Time }) },
  queued: { box: z.object(Box.shape).omit({ id: true }), at: Time },
  withdrawn: { messageId: text },
  delta: { text },
  reasoning: { text },
  discard: {},
  output: { callId: text, text },
  outputChange: { callId: text, from: z.int(), to: z.int(), text },
  approval: { ...asker, ...ApprovalRequest.shape },
  question: { ...asker, question: Question },
  usage: { usage: Usage, total: Usage },
  status: { status: Status },
  statusChange: {
    status: z.object(Status.shape).omit({ calls: true, queued: true }),
    calls: z.object({ changed: z.array(OpenCall), ended: z.array(text) }),
    queued: z.object({ kept: z.int(), added: z.array(text) }),
  },
} satisfies Shapes;

function event<const Type extends string, Shape extends z.ZodRawShape>(type: Type, description: string, shape: Shape) {
  const name = `${type.charAt(0).toUpperCase()}${type.slice(1)}Event`;
  return z.object({ type: z.literal(type), ...shape }).openapi(name, { description });
}

export const ErrorEvent = event('error', 'The stream has failed, and ends.', Failure.shape);

export const BoxEvent = event(
  'box',
  'A box is in history. An Agent Response replaces the deltas before it.',
  SHAPES.box,
);

const BY_TYPE = {
  box: BoxEvent,
  queued: event('queued', "Input waits for the model's next request. The input comes again as a box.", SHAPES.queued),
  withdrawn: event('withdrawn', 'A queued message has been taken back, with its files.', SHAPES.withdrawn),
  delta: event('delta', 'More of the next Agent Response.', SHAPES.delta),
  reasoning: event('reasoning', "More of a summary of the model's reasoning.", SHAPES.reasoning),
  discard: event('discard', 'The deltas since the last Agent Response are void.', SHAPES.discard),
  output: event('output', "A running call's latest output, in place of its earlier output.", SHAPES.output),
  outputChange: event(
    'outputChange',
    "The call's output is now its UTF-16 units from `from` up to `to`, and then `text`.",
    SHAPES.outputChange,
  ),
  approval: event('approval', 'A call awaits a decision.', SHAPES.approval),
  question: event('question', "A call awaits a person's answer.", SHAPES.question),
  usage: event('usage', 'The tokens spent since the last such event, and in all.', SHAPES.usage),
  status: event('status', 'The whole status.', SHAPES.status),
  statusChange: event('statusChange', 'How the status differs from the status before.', SHAPES.statusChange),
} satisfies Record<keyof Shapes, z.ZodType>;

export const Event = z.discriminatedUnion('type', [ErrorEvent, ...Object.values(BY_TYPE)]).openapi('Event');

export const Settlement = z.discriminatedUnion('type', [
  event('settled', 'No turn and no call is left.', {}),
  ErrorEvent,
]);

export const Answer = z.discriminatedUnion('type', [
  event('answer', "The model's words.", {
    id: text.describe('The ID of the message.'),
    reply: text,
    value: z.unknown().optional().describe('The reply as JSON, if it was checked and fits the schema.'),
    problems: z.array(text).optional().describe('Present if the reply does not fit the schema.'),
  }),
  ErrorEvent,
]);

/** OpenAPI 3.1 cannot describe the items of a stream, so the schema is that of one event's data. */
export function events<T extends z.ZodType>(description: string, schema: T) {
  return {
    description: `Server-sent events, each named after its type. The schema is that of one event's data. ${description}`,
    content: { 'text/event-stream': { schema } },
  };
}
