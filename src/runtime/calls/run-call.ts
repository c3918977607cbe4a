import { MeanwhileError } from '../../base/errors.js';
import type { StoredAttachment } from '../../boxes/attachment.js';
import { readFileData } from '../../tools/attachment.js';
import { invoke } from '../../tools/invoke.js';
import { failed } from '../../tools/registry.js';
import type { Tool, ToolContext } from '../../tools/tool.js';
import type { CallResult } from '../journal/call-records.js';
import type { Environment } from '../shared/environment.js';
import { ProgressGate, type ProgressSink } from './progress.js';

/** How long closing waits for aborted tools to clean up after themselves. */
export const TOOL_EXIT_MS = 2000;

export interface Execution extends Pick<ToolContext, 'callId' | 'conversationId' | 'calledAt' | 'signal'> {
  readonly tool: Tool;
  readonly input: unknown;
  readonly sink: ProgressSink;
  /** The tool has run out of time. Whoever takes this result is to abort `signal`. */
  timedOut(result: CallResult): void;
}

/** Runs one checked call within the limits, and resolves when the tool itself returns. Never rejects. */
export async function execute(env: Pick<Environment, 'clock' | 'limits'>, execution: Execution): Promise<CallResult> {
  const { tool, input, sink, timedOut, ...identity } = execution;
  const { clock, limits } = env;
  const gate = new ProgressGate(clock, limits, sink);
  const attachments: StoredAttachment[] = [];
  const context: ToolContext = {
    ...identity,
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
  const cancelTimeout =
    tool.timeoutMs &&
    clock.after(tool.timeoutMs, () => {
      gate.close();
      timedOut(failed(`Timed out after ${tool.timeoutMs} ms. It may have done a part of its work.`));
    });
  const finish = () => {
    if (cancelTimeout) cancelTimeout();
    gate.close();
  };
  identity.signal.addEventListener('abort', finish);
  const outcome = await invoke(tool, input, context, limits.resultChars);
  finish();
  return { ...outcome, attachments: [...attachments] };
}
