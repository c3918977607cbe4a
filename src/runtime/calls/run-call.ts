import { createHash } from 'node:crypto';
import { MeanwhileError } from '../../base/errors.js';
import type { StoredAttachment } from '../../boxes/attachment.js';
import type { Ending } from '../../boxes/call-end.js';
import type { ToolOutcome } from '../../boxes/tool-boxes.js';
import { readFileData } from '../../tools/attachment.js';
import { failed, outcomeOf } from '../../tools/outcome.js';
import type { Tool, ToolContext } from '../../tools/tool.js';
import type { CallResult } from '../journal/call-records.js';
import type { Environment } from '../shared/environment.js';
import { endSpan, tracer } from '../shared/tracing.js';
import type { ProgressSink } from './progress.js';
import { ProgressGate } from './progress.js';

/** How long closing waits for aborted tools to clean up after themselves. */
export const TOOL_EXIT_MS = 2000;

const ABORTS = {
  cancelled: 'The call was cancelled.',
  stopped: 'The conversation was stopped.',
  timed_out: 'The call ran out of time.',
  closed: 'The host is closing.',
} as const;

/** The `reason` of a call's signal. It has the name that Node's own abort errors have, which tools may test for. */
export class CallAborted extends MeanwhileError {
  override readonly name = 'AbortError';

  constructor(why: Ending | 'closed' | undefined) {
    const code = why === 'stopped' || why === 'timed_out' || why === 'closed' ? why : 'cancelled';
    super(code, ABORTS[code]);
  }
}

/** A call whose arguments have been checked. */
export interface CallToRun extends Pick<ToolContext, 'callId' | 'conversationId' | 'calledAt' | 'signal'> {
  readonly tool: Tool;
  readonly input: unknown;
  readonly sink: ProgressSink;
}

export interface Run {
  /** Resolves when the tool returns or runs out of time. In the second case, the caller is to abort the signal. */
  readonly result: Promise<CallResult>;
  /** Resolves when the tool itself has returned. */
  readonly returned: Promise<unknown>;
}

/** Runs a tool within the limits, in a conversation's owner or on a worker. Neither promise ever rejects. */
export function runCall({ clock, limits }: Pick<Environment, 'clock' | 'limits'>, call: CallToRun): Run {
  const { tool, input, sink, ...identity } = call;
  const gate = new ProgressGate(clock, limits, sink);
  const attachments: StoredAttachment[] = [];
  const context: ToolContext = {
    ...identity,
    idempotencyKey: idempotencyKeyOf(identity),
    progress: (message) => gate.message(String(message), false),
    notify: (message) => gate.message(String(message), true),
    show: (text) => gate.show(String(text)),
    attach(attachment) {
      if (attachments.length === limits.attachments) {
        throw new MeanwhileError('limit_exceeded', `A result is over the limit attachments of ${limits.attachments}.`);
      }
      attachments.push(readFileData(attachment, limits.attachmentBytes));
    },
  };

  const startedAt = clock.now();
  let cancelTimeout = () => {};
  const timedOut = new Promise<CallResult>((resolve) => {
    if (!tool.timeoutMs) return;
    cancelTimeout = clock.after(tool.timeoutMs, () =>
      resolve({
        ...failed(`Timed out after ${tool.timeoutMs} ms. It may have done a part of its work.`),
        ending: 'timed_out',
      }),
    );
  });
  const finish = () => {
    cancelTimeout();
    gate.close();
  };
  identity.signal.addEventListener('abort', finish);
  const returned = traced(tool, context, () => outcomeOf(() => tool.run(input, context), limits.resultChars));
  const result = Promise.race([timedOut, returned.then((outcome) => ({ ...outcome, attachments: [...attachments] }))]);
  return {
    returned,
    result: result.then((first) => {
      finish();
      return { ...first, startedAt, endedAt: clock.now() };
    }),
  };
}

/** A fork repeats its original's call IDs, and a deleted conversation's ID can be used again, so all three count. */
function idempotencyKeyOf({
  conversationId,
  callId,
  calledAt,
}: Pick<CallToRun, 'conversationId' | 'callId' | 'calledAt'>): string {
  return createHash('sha256')
    .update(JSON.stringify([conversationId, callId, calledAt]))
    .digest('hex')
    .slice(0, 32);
}

function traced({ name }: Tool, { callId, conversationId }: ToolContext, work: () => Promise<ToolOutcome>) {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.call.id': callId,
    'gen_ai.conversation.id': conversationId,
  };
  return tracer.startActiveSpan(`execute_tool ${name}`, { attributes, root: true }, async (span) => {
    const outcome = await work();
    endSpan(span, outcome.status === 'error' ? 'tool_error' : undefined);
    return outcome;
  });
}
