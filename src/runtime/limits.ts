import { z } from 'zod';
import { MAX_DELAY_MS } from '../tools/tool.js';

export interface Limits {
  /** Characters in one message, with its text attachments. */
  readonly messageChars: number;
  /** Characters in one tool result. A longer one becomes an error result. */
  readonly resultChars: number;
  /** Bytes in one attachment. */
  readonly attachmentBytes: number;
  /** Bytes in all the attachments of one result. It is never less than `attachmentBytes`. */
  readonly resultBytes: number;
  /** Attachments of one message or one result. */
  readonly attachments: number;
  /** Bytes in one line of an import. */
  readonly importLineBytes: number;
  /** Characters in one progress message. A longer one is cut. */
  readonly progressChars: number;
  /** Progress messages of one call, after a first burst of 100. Of those over the rate, the latest is kept. */
  readonly progressPerSecond: number;
  /** Characters in a conversation's context, as JSON. */
  readonly contextChars: number;
  /** Characters in what a call gives to `save`, as JSON. */
  readonly savedChars: number;
  /** How many levels of sub-agents there may be below a conversation. */
  readonly subagentDepth: number;
  /** Tools running at once in one conversation. The rest wait their turn. */
  readonly concurrentTools: number;
  /** Calls and timers of one script. */
  readonly scriptCalls: number;
  /** Bytes of memory for one script's code and data. The inputs and results of its calls may total as many characters. */
  readonly scriptMemoryBytes: number;
  /** How long a script may compute before its first call, and after each result or timer. */
  readonly scriptComputeMs: number;
  /** Events that a reader of `events` may leave unread. Past that, its iterator throws. */
  readonly eventBacklog: number;
  /** Model requests with no message from outside, before the conversation stalls as a runaway. */
  readonly unattendedRequests: number;
  /** Schedules that one tenant's scope may have, over HTTP. Those with `at` count until they are removed. */
  readonly scopeSchedules: number;
  /** How long a schedule whose agent is not here is left overdue, for a process that has the agent, before it is skipped. */
  readonly missingAgentMs: number;
  /** How long a call's schema, its tool's `approval`, its `preview` and its `onCancel` may each take. So may an agent's functions. */
  readonly checkMs: number;
  /** How long one model response may take, silent or not. */
  readonly responseMs: number;
  /** How long a turn stays open while the model waits for its tools. It is then closed with no model request, and the wait goes on. */
  readonly waitMs: number;
  /** The wait before the first retry of a failed turn. Each later wait is four times as long, up to 480 times this. */
  readonly retryMs: number;
  /** How long a conversation with nothing to do keeps its memory and its ownership. */
  readonly idleMs: number;
  /** How long one that only waits for a time, a person or another system keeps them. It is never more than `idleMs`. */
  readonly parkMs: number;
  /**
   * How long either keeps its thread, and with it the prompt cache. If only `idleMs` is given, it is the same. At most
   * 200 such threads are kept.
   */
  readonly threadMs: number;
  /** The size of the model's input, in tokens, that sets off a checkpoint, if the model's window does not do so first. */
  readonly contextTokens?: number;
}

const amount = z.int().positive();
const delay = z.int().min(0).max(MAX_DELAY_MS);

export const LimitsSchema = z
  .strictObject({
    messageChars: amount.default(500_000),
    resultChars: amount.default(10_000_000),
    attachmentBytes: amount.default(20 * 2 ** 20),
    resultBytes: amount.default(64 * 2 ** 20),
    attachments: amount.default(32),
    importLineBytes: amount.default(64 * 2 ** 20),
    progressChars: amount.default(100_000),
    progressPerSecond: amount.default(10),
    contextChars: amount.default(16_384),
    savedChars: amount.default(1_000_000),
    subagentDepth: z.int().min(0).default(3),
    concurrentTools: amount.default(64),
    scriptCalls: amount.default(20_000),
    scriptMemoryBytes: amount
      .min(2 ** 20)
      .max(2 ** 31 - 1)
      .default(128 * 2 ** 20),
    scriptComputeMs: delay.min(1).default(10_000),
    eventBacklog: amount.default(10_000),
    unattendedRequests: amount.default(500),
    scopeSchedules: amount.default(1000),
    missingAgentMs: delay.min(1000).default(60_000),
    checkMs: delay.min(1).default(60_000),
    responseMs: delay.min(1).default(30 * 60_000),
    waitMs: delay.default(5 * 60_000),
    retryMs: delay.max(3_600_000).default(250),
    idleMs: delay.optional(),
    parkMs: delay.default(2000),
    threadMs: delay.optional(),
    contextTokens: amount.optional(),
  })
  .transform(({ idleMs, threadMs, ...limits }) => ({
    ...limits,
    resultBytes: Math.max(limits.resultBytes, limits.attachmentBytes),
    idleMs: idleMs ?? 5 * 60_000,
    parkMs: Math.min(limits.parkMs, idleMs ?? limits.parkMs),
    threadMs: threadMs ?? idleMs ?? 30 * 60_000,
  })) satisfies z.ZodType<Limits>;
