import type { Context } from '../../base/context.js';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { ConversationRef } from '../../tools/tool.js';
import { pause, withinCheckMs } from '../clock.js';
import type { Environment } from '../environment.js';

/** At the default `retryMs`, these span just over a second. */
const MAX_RETRIES = 2;

/** What an agent's function is called for. Once `signal` aborts, it is not waited for. */
export interface FunctionCall {
  readonly env: Pick<Environment, 'clock' | 'limits' | 'logger'>;
  readonly conversationId: string;
  readonly context: Context;
  readonly signal: AbortSignal;
}

/** The code that gives an agent its instructions or its tools. */
interface AgentFunction<Given, Value> {
  readonly agent: string;
  readonly part: 'instructions' | 'tools';
  run(conversation: ConversationRef): Given | Promise<Given>;
  /** Throws if `run` has returned something wrong. Whoever can read the conversation reads that error. */
  check(given: Given): Value;
}

/**
 * A throw may be a passing fault, so the function is tried again. Rejects with `instructions_failed` or `tools_failed`.
 * Tenants and models read that message, so the text of what was thrown, which may hold a secret, goes only to the log.
 */
export async function callAgentFunction<Given, Value>(
  call: FunctionCall,
  { agent, part, run, check }: AgentFunction<Given, Value>,
): Promise<Value> {
  const { env, conversationId, context, signal } = call;
  const failure = (problem: string) =>
    new MeanwhileError(`${part}_failed`, `The ${part} of the agent ${JSON.stringify(agent)} failed: ${problem}`);
  const attempt = async () => {
    try {
      return { given: await run({ conversationId, context: structuredClone(context) }) };
    } catch (thrown) {
      return { thrown };
    }
  };
  for (let retries = 0; ; retries += 1) {
    let thrown: unknown;
    try {
      const outcome = await withinCheckMs(env, signal, attempt);
      if (!('thrown' in outcome)) return check(outcome.given);
      thrown = outcome.thrown;
    } catch (error) {
      signal.throwIfAborted();
      throw failure(messageOf(error));
    }
    if (retries === MAX_RETRIES) {
      const error = failure(`${kindOf(thrown)} was thrown. Its text is in the host's log.`);
      log(call, error, thrown);
      throw error;
    }
    await pause(env.clock, env.limits.retryMs * 4 ** retries, signal);
  }
}

/** Such as `ECONNREFUSED` or `TypeError`. */
function kindOf(thrown: unknown): string {
  const { code, name } = Object(thrown) as { code?: unknown; name?: unknown };
  const kind = [code, name].find((each) => typeof each === 'string' && /^\w{1,40}$/.test(each) && each !== 'Error');
  return kind ? `an error (${kind})` : 'an error';
}

/** An error's other fields are left out, because an HTTP client keeps the request's headers in them. */
function log({ env, conversationId }: FunctionCall, { code, message }: MeanwhileError, thrown: unknown): void {
  const error = (thrown instanceof Error && thrown.stack) || messageOf(thrown);
  if (env.logger) env.logger.warn({ conversation: conversationId, code, error }, 'function failed');
  else process.emitWarning(message, { code, detail: error });
}
