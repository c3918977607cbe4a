import { z } from 'zod';
import { MAX_DELAY_MS } from '../tools/tool.js';

/**
 * The bounds on sizes, counts and times, which you change with `open({ limits })`. Input that is too large is refused
 * with `limit_exceeded` and the limit's name, unless the field says otherwise. Times are in milliseconds.
 *
 * These limits are fixed:
 *
 * - The model is shown the first and last 25,000 characters of a longer tool box. A model request holds the newest 400
 *   pictures, and at most 40 MB of them in base64. The model can ask for the rest of either with `read_history`.
 * - The model reads a lone surrogate as U+FFFD, although history keeps it.
 * - A call's input may nest 100 deep, counting the object around its arguments.
 * - Reading a PDF may take 60 s and 512 MiB, and four are read at once. Its text counts towards `messageChars` or
 *   `resultChars`.
 * - An MCP server's form has at most 50,000 characters.
 * - A conversation's ID or a key has 1 to 255 characters, and no control character. An ID cannot be `.` or `..`.
 */
export interface Limits {
  /** The most characters in one message, with its text attachments. Defaults to 500,000. */
  readonly messageChars: number;
  /** The most characters in one tool result. A longer result becomes an error result. Defaults to 10,000,000. */
  readonly resultChars: number;
  /** The most bytes in one attachment. Defaults to 20 MiB. */
  readonly attachmentBytes: number;
  /** The most bytes in all the attachments of one result. Defaults to 64 MiB, and is at least `attachmentBytes`. */
  readonly resultBytes: number;
  /** The most attachments of one message or one result. Defaults to 32. */
  readonly attachments: number;
  /** The most bytes in one line of an import. Defaults to 64 MiB. */
  readonly importLineBytes: number;
  /** The most characters in one progress message. A longer message is cut. Defaults to 100,000. */
  readonly progressChars: number;
  /**
   * How many progress messages one call may store each second, after a first burst of 100. Of the messages over that
   * rate, only the latest is kept. Defaults to 10.
   */
  readonly progressPerSecond: number;
  /** The most characters in a conversation's context, as JSON. Defaults to 16,384. */
  readonly contextChars: number;
  /** The most characters in the value that a call gives to `save`, as JSON. Defaults to 1,000,000. */
  readonly savedChars: number;
  /** The most levels of sub-agents below a conversation. A deeper call gets an error result. Defaults to 3. */
  readonly subagentDepth: number;
  /**
   * The most tools that run at once in one conversation. Further calls wait, in order. Defaults to 64. A script itself
   * does not count. A script has at most twice this many calls under way, those on workers and sub-agents included, and
   * the rest follow as these end.
   */
  readonly concurrentTools: number;
  /** The most calls and timers of one script. Past that, the script gets an error result. Defaults to 20,000. */
  readonly scriptCalls: number;
  /**
   * The most bytes of memory for one script's code and data. The inputs and results of its calls may total as many
   * characters. Past either bound, the script gets an error result. Defaults to 128 MiB.
   */
  readonly scriptMemoryBytes: number;
  /**
   * How long a script may compute before its first call, and after each result or timer. Past that, the script gets an
   * error result. Defaults to 10 seconds.
   */
  readonly scriptComputeMs: number;
  /**
   * The most events that a reader of `events` may leave unread. Past that, the iterator throws, and you can read again
   * with `after`. Defaults to 10,000.
   */
  readonly eventBacklog: number;
  /**
   * How many model requests a conversation may make with no message from outside, before it stalls as `runaway`. A
   * firing of a schedule that the model has made is no such message. Defaults to 500.
   */
  readonly unattendedRequests: number;
  /**
   * The most schedules that one tenant's scope may have, over HTTP. A schedule with `at` counts until it is removed.
   * Defaults to 1,000.
   */
  readonly scopeSchedules: number;
  /**
   * How long a runtime that lacks a schedule's agent leaves the schedule overdue for another process, before it skips
   * the due time. Defaults to 1 minute.
   */
  readonly missingAgentMs: number;
  /**
   * How long each of these may take: a tool's schema, `approval`, `preview` and `onCancel`, and an agent's
   * `instructions` and `tools` functions. A schema or an `approval` that takes longer gives the call an error result.
   * Defaults to 1 minute.
   */
  readonly checkMs: number;
  /** How long one model response may take, silent or not, before a stall as `turn_timeout`. Defaults to 30 minutes. */
  readonly responseMs: number;
  /**
   * How long a turn stays open while the model waits for its tools. The turn is then closed with no model request, and
   * the wait goes on. Defaults to 5 minutes.
   */
  readonly waitMs: number;
  /**
   * The wait before the first retry of a failed turn. Each later wait is four times as long, up to 480 times this
   * value. Defaults to 250.
   */
  readonly retryMs: number;
  /** How long a conversation with nothing to do stays loaded and keeps its owner. Defaults to 5 minutes. */
  readonly idleMs: number;
  /**
   * How long a conversation stays loaded while it only waits for a time, a person or another system. Defaults to 2
   * seconds, and is at most `idleMs`.
   *
   * Parking in the middle of a turn discards the prompt cache. So a conversation that waits for a sub-agent, or for a
   * call with `otherwise` that is due within `waitMs`, stays loaded for up to `waitMs`, unless its node needs the room.
   */
  readonly parkMs: number;
  /**
   * How long an unloaded conversation keeps its Codex thread, and with it the prompt cache. At most 200 such threads
   * are kept. Defaults to `idleMs` if you give that, and otherwise to 30 minutes.
   */
  readonly threadMs: number;
  /**
   * The size of the model's input, in tokens, at which older history is summarised as a checkpoint. By default, that
   * happens at 80% of the size at which Codex would compact the thread, or when the provider reports an overflow.
   *
   * A checkpoint can come in the middle of a turn. Recent boxes stay word for word, and so does unanswered input unless
   * it would nearly fill the window. A history that is too large for one request is summarised in parts. Summaries
   * count in `usage`. If Codex compacts a thread all the same, its summary is not stored and the thread is replaced.
   */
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
