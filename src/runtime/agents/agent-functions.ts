import type { Context } from '../../base/context.js';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { ConversationRef } from '../../tools/tool.js';
import { type Clock, pause, withinCheckMs } from '../clock.js';
import type { Limits } from '../limits.js';

/** At the default `retryMs`, these span just over a second. */
const MAX_RETRIES = 2;

/** What an agent's function is called for. Once `signal` aborts, it is not waited for. */
export interface FunctionCall {
  readonly env: { readonly clock: Clock; readonly limits: Limits };
  readonly conversationId: string;
  readonly context: Context;
  readonly signal: AbortSignal;
}

/**
 * Runs the code that gives an agent its instructions or its tools. A throw may be a passing fault, so it is tried again.
 * Rejects with `instructions_failed` or `tools_failed`, and the cause.
 */
export async function callAgentFunction<T>(
  { env, conversationId, context, signal }: FunctionCall,
  agent: string,
  part: 'instructions' | 'tools',
  work: (conversation: ConversationRef) => Promise<T>,
): Promise<T> {
  for (let retries = 0; ; retries += 1) {
    let hangs = true;
    const attempt = () =>
      work({ conversationId, context: structuredClone(context) }).finally(() => {
        hangs = false;
      });
    try {
      return await withinCheckMs(env, signal, attempt);
    } catch (cause) {
      signal.throwIfAborted();
      if (hangs || retries === MAX_RETRIES) {
        const problem = `The ${part} of the agent ${JSON.stringify(agent)} failed: ${messageOf(cause)}`;
        throw new MeanwhileError(`${part}_failed`, problem, { cause });
      }
    }
    await pause(env.clock, env.limits.retryMs * 4 ** retries, signal);
  }
}
