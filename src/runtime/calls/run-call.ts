import { MeanwhileError } from '../../base/errors.js';
import type { Ending } from '../../boxes/call-end.js';
import { readChanges } from '../../boxes/file-change.js';
import type { ToolOutcome } from '../../boxes/tool-boxes.js';
import type { CallResult } from '../../domain/commands.js';
import { failed, outcomeOf } from '../../tools/outcome.js';
import type { Tool, ToolContext } from '../../tools/tool.js';
import type { Agent } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import { endSpan, tracer } from '../tracing.js';
import type { CallHost, CallIdentity } from './call-scope.js';
import { CallScope } from './call-scope.js';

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
export interface CallToRun extends CallIdentity {
  readonly agent: Agent;
  readonly tool: Tool;
  readonly input: unknown;
  readonly host: CallHost;
}

export interface Run {
  /**
   * Resolves when the tool returns or runs out of time. In the second case, the caller is to abort the signal. There is no
   * result if the tool has deferred its call and returned.
   */
  readonly result: Promise<CallResult | undefined>;
  /** Resolves when the tool itself has returned. */
  readonly returned: Promise<unknown>;
}

/** Runs a tool within the limits, in a conversation's owner or on a worker. Neither promise ever rejects. */
export function runCall(env: Pick<Environment, 'clock' | 'limits'>, call: CallToRun): Run {
  const { clock, limits } = env;
  const { agent, tool, input, host, ...identity } = call;
  let cancelTimeout = () => {};
  const scope = new CallScope(env, identity, host);
  const { context } = scope;

  const startedAt = clock.now();
  const timedOut = new Promise<CallResult>((resolve) => {
    const text = `Timed out after ${tool.timeoutMs} ms. It may have done a part of its work.`;
    // The limit ends when the tool asks to defer, which is some time before that is stored.
    const expire = () => scope.deferred || resolve({ ...failed(text), ending: 'timed_out' });
    if (tool.timeoutMs) cancelTimeout = clock.after(tool.timeoutMs, expire);
  });
  const finish = () => {
    cancelTimeout();
    scope.close();
  };
  identity.signal.addEventListener('abort', finish);

  let leftOpen = false;
  const run = async () => {
    let threw = false;
    const next = async (given: unknown = input) => {
      try {
        return await tool.run(given, scope.toolContext);
      } catch (error) {
        threw = true;
        throw error;
      }
    };
    const value = await (agent.wrapCall ? agent.wrapCall({ ...context, name: tool.name, input }, next) : next());
    // A throw from the tool ends a deferred call, also if the hook has caught it.
    leftOpen = scope.deferred && !threw;
    return leftOpen ? '' : value;
  };
  const returned = traced(agent, tool, context, () => outcomeOf(run, limits.resultChars, identity.signal));
  const result = Promise.race([
    timedOut,
    returned.then((outcome) => ({ ...outcome, attachments: [...scope.attachments] })),
  ]);
  return {
    returned,
    result: result.then((first) => {
      finish();
      return leftOpen ? undefined : { ...first, ...readChanges(scope.changes), startedAt, endedAt: clock.now() };
    }),
  };
}

function traced(
  agent: Agent,
  { name }: Tool,
  { callId, conversationId }: ToolContext,
  work: () => Promise<ToolOutcome>,
) {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.type': 'function',
    'gen_ai.agent.name': agent.name,
    'gen_ai.tool.call.id': callId,
    'gen_ai.conversation.id': conversationId,
  };
  return tracer.startActiveSpan(`execute_tool ${name}`, { attributes, root: true }, async (span) => {
    const outcome = await work();
    endSpan(span, outcome.status === 'error' ? 'tool_error' : undefined);
    return outcome;
  });
}
