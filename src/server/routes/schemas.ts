import { z } from '@hono/zod-openapi';
import type { Context as ContextValue } from '../../base/context.js';
import { hasUnsafeNumber } from '../../base/json-text.js';
import { CHANGE_KINDS, DIFF_GAPS } from '../../boxes/file-change.js';
import type { ChatBox, ConversationInfo, ConversationStatus, Models as ModelsValue } from '../../index.js';
import { KEEP_ALIVE_MS } from '../streams/event-stream.js';

const MAX_PAGE = 1000;

/** Digits only: plain coercion would take an empty text, `1e3` and `0x10` for numbers too. */
export function wholeNumber(min = 0, max = Number.MAX_SAFE_INTEGER) {
  return z.preprocess(
    (text) => (typeof text === 'string' && /^\d+$/.test(text) ? Number(text) : text),
    z.int('expected a whole number').min(min).max(max),
  );
}

export const PageSize = wholeNumber(1, MAX_PAGE);

export const KeepAlive = wholeNumber(50, KEEP_ALIVE_MS)
  .default(KEEP_ALIVE_MS)
  .describe('How often a quiet stream gets a comment, in milliseconds.');

export const Flag = z
  .enum(['true', 'false'])
  .default('false')
  .transform((text) => text === 'true');

export const InConversation = z.object({ id: z.string().describe("The conversation's ID, percent-encoded.") });

export const Box = z
  .object({
    id: z.int(),
    type: z.string(),
    contents: z.string(),
    hiddenType: z.string(),
    hiddenContents: z.string(),
  })
  .openapi('Box') satisfies z.ZodType<ChatBox>;

export const Time = z.number().describe('Milliseconds since 1970.');

/** Passed on untouched for the runtime to check, because a record schema would silently drop a `__proto__` field. */
const AnyObject = z.custom<ContextValue>(
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
  'expected a JSON object',
);

export const JsonObject = AnyObject.openapi({ type: 'object' });

/** Rounding could make the IDs of two tenants equal. */
export const Context = AnyObject.refine(
  (context) => !hasUnsafeNumber(context),
  'a number that large would be rounded, so send it as a string',
).openapi({ type: 'object' });

const ContextText = z.string().transform((text, { issues }): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    issues.push({ code: 'custom', message: 'expected JSON', input: text });
    return z.NEVER;
  }
});

/** A query parameter. */
export const ContextFilter = ContextText.pipe(Context)
  .optional()
  .describe('A JSON object. Each field must equal that of the context.');

export const Budget = z.strictObject({
  tokens: z.int().describe('The most input and output tokens that the conversation and its sub-agents may use.'),
});

export const State = z.enum(['running', 'waiting', 'quiet', 'stalled']);

export const Usage = z
  .object({
    inputTokens: z.int(),
    cachedInputTokens: z.int(),
    outputTokens: z.int(),
    reasoningTokens: z.int().optional(),
    cacheWriteInputTokens: z.int().optional(),
  })
  .openapi('Usage');

export const Models = z
  .object({
    current: z.object({ model: z.string(), effort: z.string().optional(), contextLimit: z.number() }),
    available: z
      .array(
        z.object({
          model: z.string(),
          description: z.string().optional(),
          efforts: z.array(z.string()).readonly(),
          defaultEffort: z.string().optional(),
        }),
      )
      .readonly(),
    rateLimits: z
      .array(
        z.object({
          usedPercent: z.number(),
          limitId: z.string().optional(),
          windowMinutes: z.number().optional(),
          resetsAt: Time.optional(),
        }),
      )
      .readonly()
      .describe('Empty until the provider has reported them, and for a request with a scope.'),
  })
  .openapi('Models') satisfies z.ZodType<ModelsValue>;

export const FileChange = z
  .object({
    path: z.string(),
    kind: z.enum(CHANGE_KINDS),
    movedFrom: z.string().optional(),
    diff: z.string().describe('The hunks of a unified diff.'),
    incomplete: z.enum(DIFF_GAPS).optional().describe('Why the diff is not the whole change.'),
  })
  .openapi('FileChange');

export const Preview = z
  .object({ changes: z.array(FileChange).readonly().optional(), text: z.string().optional() })
  .openapi('Preview', { description: 'What a call would do, for the person who decides.' });

export const ApprovalRequest = z.object({
  arguments: z.string(),
  preview: Preview.optional(),
  dueAt: Time.optional().describe('When the call is denied if nobody has decided. Present if its tool has set a time.'),
  repeat: z
    .int()
    .optional()
    .describe('How often the call has asked before. A call asks again if a deploy changes its parsed input.'),
  parsed: z.string().optional().describe('With `repeat`: the input that the tool would now be given, as JSON.'),
});

export const Question = z
  .object({
    text: z.string(),
    choices: z.array(z.string()).readonly().optional().describe('Answers to offer. The person may give another.'),
    schema: z
      .record(z.string(), z.unknown())
      .optional()
      .describe("For an MCP server's form: the JSON Schema of the answer."),
    url: z.string().optional().describe("For an MCP server's link: the page that the person is asked to open."),
    repeat: z.int().optional().describe('How many questions the call has asked before.'),
  })
  .openapi('Question', { description: "What a call asks a person. Post the answer as the call's result." });

const ChildDecision = z
  .object({
    callId: z.string(),
    name: z.string(),
    arguments: z.string().describe('As JSON, but cut off after 300 characters.'),
    decision: z.object({
      approved: z.boolean(),
      reason: z.string().optional(),
      by: z.string().optional(),
      expired: z.literal(true).optional(),
    }),
  })
  .describe("A sub-agent's request for approval, and the answer to it.");

export const OpenCall = z.object({
  callId: z.string(),
  name: z.string(),
  boxId: z
    .int()
    .describe("The ID of the call's Tool Call box. For a call that a script made, the ID of the script's box."),
  calledAt: Time,
  parent: z.string().optional().describe('The call ID of the script that made this call.'),
  waitsForCalls: z
    .literal(true)
    .optional()
    .describe('Present for a script whose code has nothing to do until a call ends.'),
  timer: z.literal(true).optional().describe("Present if the call is a script's sleep or timeout."),
  script: z
    .object({ calls: z.int(), done: z.int(), failed: z.int() })
    .optional()
    .describe('Present for a script that has started: its calls so far.'),
  approval: ApprovalRequest.optional().describe('Present while the call awaits a decision.'),
  question: Question.optional(),
  terminal: z
    .object({ prompt: z.string().optional() })
    .optional()
    .describe(
      'Present while the call is a command that takes input. `prompt` is the text at which the command seems to wait.',
    ),
  approved: z
    .object({
      by: z.string().optional(),
      reason: z.string().optional(),
      input: z.string().optional(),
      startedAt: Time.optional(),
    })
    .optional()
    .describe(
      'Present once the call is approved. `input` is the edited input, and `startedAt` is when the tool started.',
    ),
  delayed: z
    .object({ startedAt: Time.optional(), earlierRuns: z.array(Time).readonly().optional() })
    .optional()
    .describe('Present once the call has waited for a slot, or was cut off. It is queued until it has `startedAt`.'),
  deferred: z
    .object({
      dueAt: Time.optional(),
      defaultDeadline: z.literal(true).optional(),
      child: z.string().optional(),
      polled: z.literal(true).optional(),
      childDecisions: z.array(ChildDecision).readonly().optional(),
    })
    .optional()
    .describe(
      "Present once the call is deferred: its deadline, a sub-agent's conversation, and whether it waits for an MCP task.",
    ),
  conversationId: z
    .string()
    .optional()
    .describe("Present for a sub-agent's call, which is listed while it awaits a decision or an answer."),
} satisfies Record<keyof ConversationStatus['calls'][number], z.ZodType>);

export const Stall = z.object({ code: z.string(), message: z.string(), resetsAt: Time.optional() });

export const Status = z
  .object({
    state: State,
    stall: Stall.optional(),
    retry: z
      .object({ code: z.string(), message: z.string(), at: Time })
      .optional()
      .describe('A failed turn is tried again at this time.'),
    stopped: z.literal(true).optional().describe('A stop left nothing at work, and no input has come since.'),
    calls: z.array(OpenCall).readonly(),
    queued: z.array(z.string()).readonly().describe('User messages that are stored, but have no box yet.'),
    usage: Usage,
    usageByModel: z.record(z.string(), Usage).optional(),
    contextTokens: z.int().optional().describe("The size of the model's last request and response."),
    model: z.string().optional().describe('Present if an update has replaced the setting of the agent.'),
    effort: z.string().optional().describe('Present if an update has replaced the setting of the agent.'),
  } satisfies Record<keyof ConversationStatus, z.ZodType>)
  .openapi('Status');

export const Conversation = z
  .object({
    id: z.string(),
    incarnation: z.string().describe('Tells this conversation from any other that has had the same ID.'),
    title: z.string(),
    agent: z.string(),
    context: JsonObject,
    parent: z
      .string()
      .optional()
      .describe('For the conversation of a sub-agent: the conversation that gave it its task.'),
    forkedFrom: z.object({ id: z.string(), at: z.int() }).optional(),
    timeZone: z.string().optional().describe('Present if the conversation was given a time zone.'),
    model: z
      .string()
      .optional()
      .describe("Present if an update has replaced the agent's model. The same holds for `effort` and `budget`."),
    effort: z.string().optional(),
    budget: Budget.optional(),
    status: Status,
    paused: z.boolean().describe('Whether the conversation has work left that no process is doing.'),
    boxCount: z.int(),
    createdAt: Time,
    updatedAt: Time,
    cursor: z.string().describe('Pass as `after` to list the conversations that follow this one.'),
  } satisfies Record<keyof ConversationInfo, z.ZodType>)
  .openapi('Conversation');

export const Failure = z.object({ error: z.object({ code: z.string(), message: z.string() }) }).openapi('Error');

export function json<T extends z.ZodType>(description: string, schema: T) {
  return { description, content: { 'application/json': { schema } } };
}

export function jsonBody<T extends z.ZodType>(schema: T) {
  return { required: true, content: { 'application/json': { schema } } };
}

/** A route with such a body needs the middleware `lenientBody`. */
export function optionalBody<T extends z.ZodType>(schema: T) {
  return { ...jsonBody(schema), required: false };
}

export function raw(description: string, ...mediaTypes: string[]) {
  const schema = { type: 'string' } as const;
  return { description, content: Object.fromEntries(mediaTypes.map((type) => [type, { schema }])) };
}

export const failures = {
  default: json('A failure. A program should go by `code`, because `message` is for people.', Failure),
};
