import type { Span } from '@opentelemetry/api';
import type { StoredAttachment } from '../../boxes/attachment.js';
import { readChanges } from '../../boxes/file-change.js';
import type { CallResult } from '../../domain/commands.js';
import { failed, outcomeOf } from '../../tools/outcome.js';
import type { Tool } from '../../tools/tool.js';
import type { Agent } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import { endSpan } from '../tracing.js';
import type { CallHost, CallIdentity } from './call-scope.js';
import { CallScope } from './call-scope.js';
import { LeasedSignal } from './call-signal.js';
import { startCallSpan, withinSpan } from './call-span.js';
import { CallCheck } from './check-call.js';
import { Redactor } from './redactor.js';
import { runWrapped } from './wrapped-run.js';

/** How long closing waits for aborted tools to clean up after themselves. */
export const TOOL_EXIT_MS = 2000;

/** A call whose arguments have been checked. */
export interface CallToRun extends CallIdentity {
  readonly agent: Agent;
  readonly tool: Tool;
  readonly input: unknown;
  /** The input as the model wrote it. */
  readonly written: string;
  readonly host: CallHost;
  /** The span that the run belongs to, if the caller keeps one open for longer. Otherwise the run has its own. */
  readonly span?: Span;
}

/** With `deferred`, the tool has deferred its call and returned. With `cutOff`, it was aborted as the lease was in doubt. */
export type RunEnd = CallResult | 'deferred' | 'cutOff';

export interface Run {
  /** Resolves when the tool returns or runs out of time. In the second case, the caller is to abort the signal. */
  readonly result: Promise<RunEnd>;
  /** Resolves when the tool itself has returned. */
  readonly returned: Promise<unknown>;
}

interface ToolRun extends Run {
  /** Whether the tool has given a value. A hook can answer in its place, or catch what it throws. */
  hasValue(): boolean;
}

/** Runs a tool within the limits, in a conversation's owner or on a worker. Neither promise ever rejects. */
export function runCall(env: Pick<Environment, 'clock' | 'limits' | 'store'>, call: CallToRun): ToolRun {
  const { clock, limits } = env;
  const { cluster } = env.store;
  const { agent, tool, input, written, host, span: given, ...identity } = call;
  const { signal } = identity;
  let cancelTimeout = () => {};
  const leased = cluster && new LeasedSignal(signal, () => cluster.thawing !== undefined);
  const redactor = new Redactor(agent.hooks, identity.context);
  const scope = new CallScope(env, { ...identity, signal: leased?.signal ?? signal }, host, redactor);

  const startedAt = clock.now();
  const timedOut = new Promise<CallResult>((resolve) => {
    const text = `Timed out after ${tool.timeoutMs} ms. It may have done a part of its work.`;
    const expire = () => resolve({ ...failed(text), ending: 'timed_out' });
    if (tool.timeoutMs) cancelTimeout = clock.after(tool.timeoutMs, expire);
  });
  const finish = () => {
    cancelTimeout();
    scope.close();
  };
  signal.addEventListener('abort', finish);

  let hasValue = false;
  let threw = false;
  let leftOpen = false;
  const runTool = async (edited?: string) => {
    let ran = input;
    if (edited !== undefined) {
      ran = await new CallCheck(env, signal, redactor).editedInput(
        agent,
        { name: tool.name, arguments: edited },
        identity.context,
      );
      await host.edited(edited);
    }
    // The process may have been frozen since the start was stored, and another node may have given the call up.
    while (cluster?.thawing) await cluster.thawing;
    signal.throwIfAborted();
    const { calledAt, script } = identity;
    scope.job = tool.onCancel && { name: tool.name, arguments: edited ?? written, calledAt, script };
    try {
      const value = await tool.run(ran, scope.toolContext);
      hasValue = true;
      return value;
    } catch (error) {
      // A hook may try again after a run that started no job, and the next run may defer the call.
      threw ||= scope.deferred;
      throw error;
    }
  };
  const run = async () => {
    const value = await (agent.hooks.wrapCalls.length === 0
      ? runTool()
      : runWrapped(agent.hooks, { ...scope.context, name: tool.name, agent: agent.name, input }, written, runTool));
    // A throw from the tool ends a deferred call, also if a hook has caught it.
    leftOpen = scope.deferred && !threw;
    return leftOpen ? '' : value;
  };
  const span = given ?? startCallSpan(agent, tool, identity);
  const returned = withinSpan(span, () => outcomeOf(run, limits.resultChars, signal));
  if (!given) {
    const errorType = returned.then(({ status }) => (status === 'error' ? 'tool_error' : undefined));
    void Promise.race([timedOut.then(() => 'timeout'), errorType]).then((type) => endSpan(span, type));
  }
  const result = Promise.race([
    timedOut,
    returned.then((outcome) => {
      // The tool has done its work, so the time that its PDFs take to read is not its own.
      cancelTimeout();
      const withFiles = (attachments: StoredAttachment[]) =>
        redactor.result({ ...outcome, ...(outcome.ending && { fromTool: true as const }), attachments });
      const files = scope.attachments.read(signal);
      return files instanceof Promise ? files.then(withFiles) : withFiles(files);
    }),
  ]);
  return {
    returned,
    hasValue: () => hasValue,
    result: result.then((first) => {
      finish();
      if (leased?.lapsed) return 'cutOff';
      return leftOpen ? 'deferred' : { ...first, ...readChanges(scope.changes), startedAt, endedAt: clock.now() };
    }),
  };
}
