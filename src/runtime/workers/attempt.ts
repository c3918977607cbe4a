import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { hasCode, messageOf } from '../../base/errors.js';
import type { Ending } from '../../boxes/call-end.js';
import { type Command, type Deferral, urgentError } from '../../domain/commands.js';
import { knownVersion } from '../../domain/file-versions.js';
import { recalledKey } from '../../domain/keys.js';
import type { Attempt, Cluster } from '../../store/cluster.js';
import { writeCommand } from '../../store/posted.js';
import type { Store } from '../../store/store.js';
import { type Agent, DEFAULT_AGENT } from '../agents/agent.js';
import { lineageOf, lookUpAgent } from '../agents/lookup.js';
import { takeKey } from '../calls/call-keys.js';
import type { CallHost } from '../calls/call-scope.js';
import { CallAborted } from '../calls/call-signal.js';
import { CallCheck } from '../calls/check-call.js';
import { Redactor } from '../calls/redactor.js';
import { type Run, type RunEnd, runCall, TOOL_EXIT_MS } from '../calls/run-call.js';
import { systemClock, within } from '../clock.js';
import type { Environment } from '../environment.js';
import { outputHint } from '../events/output-hints.js';

/** How often an output is sent whole, for a node that has missed a change. */
const WHOLE_OUTPUT_MS = 2000;
const RETRY_MS = 5000;

const LACKS_REDACT = 'Nothing ran on the worker. It must be given the same `redact` as the servers.';

const NOT_AS_APPROVED =
  'Nothing ran on the worker: its version of the tool reads the input differently from the one that was approved. ' +
  'A new call asks for approval again.';

/** What all the calls on a worker share. */
export interface WorkerEnvironment extends Pick<Environment, 'store' | 'agents' | 'limits' | 'logger'> {
  readonly cluster: Cluster;
  readonly closing: AbortSignal;
}

/** Runs one remote call on a worker, and posts what comes of it to the conversation's owner. */
export async function runAttempt(env: WorkerEnvironment, attempt: Attempt): Promise<void> {
  const { store, cluster, logger } = env;
  const { callId, conversationId, incarnation } = attempt;
  const conversation = { id: conversationId, incarnation };
  const inOrder = pLimit(1);
  /** Set once the deferral is stored. */
  let deferral: Deferral | undefined;
  let { saved } = attempt;
  let shown = { text: '', wholeAt: 0 };
  const post = (command: Command, final = false) => inOrder(() => attempt.post(writeCommand(command), final));
  /** An attempt that is over stores nothing, and its tool must then not act as if it had. */
  const postOrThrow = (command: Command) => post(command).then(() => attempt.signal.throwIfAborted());

  const agent = await agentOf(env, attempt).catch(async (error: unknown) => {
    if (env.closing.aborted) return undefined;
    const mayHaveRun =
      attempt.offer?.rerun ?? env.agents.find(attempt.agent ?? DEFAULT_AGENT)?.tools.find(attempt.name)?.rerun === true;
    await untilStored(env, attempt, () =>
      post({ type: 'toolsFailed', callId, message: messageOf(error), mayHaveRun }, true),
    );
  });
  if (!agent) return;
  const run = await startRun(env, attempt, agent, () => deferral !== undefined, {
    // Progress that cannot be stored is dropped, and the call goes on.
    message: (message, wake) => void post({ type: 'progress', callId, message, wake }).catch(() => undefined),
    output(text) {
      const now = systemClock.now();
      const whole = now - shown.wholeAt >= WHOLE_OUTPUT_MS;
      cluster.hint(outputHint(conversation, callId, whole ? '' : shown.text, text));
      shown = { text, wholeAt: whole ? now : shown.wholeAt };
    },
    async defer(given, key) {
      const call = { ...conversation, callId };
      const { context = {} } = attempt;
      if (key !== undefined) await takeKey(store, call, { key, context });
      // The token must be found at once, and the owner stores it only when it has read the deferral.
      await store.callKeys.take(given.tokenDigest, call, context);
      if (given.job && saved !== undefined) await post({ type: 'saved', callId, saved });
      await postOrThrow({ type: 'defer', callId, deferral: { ...given, run: 'remote' } });
      deferral = given;
    },
    async save(json) {
      saved = json;
      await inOrder(() => attempt.save(json));
      if (deferral?.job) await post({ type: 'saved', callId, saved: json });
    },
    edited: (input) => postOrThrow({ type: 'edited', callId, input }),
    fileVersions: {
      known: (path) => knownVersion((key) => store.readKey(conversation, key), path),
      list: async () => (await store.describe(conversationId))?.calls.find((call) => call.callId === callId)?.list,
      used: (use) => void post({ type: 'file', callId, use }).catch(() => undefined),
    },
  });
  const end = await run.result;
  if (end === 'cutOff') await within(systemClock, TOOL_EXIT_MS, run.returned);
  await inOrder(() => {});
  const status = end === 'cutOff' ? 'aborted' : end === 'deferred' ? end : end.status;
  logger?.info({ conversation: conversationId, callId, tool: attempt.name, status }, 'tool ended');
  if (end !== 'cutOff') {
    const last: Command = end === 'deferred' ? { type: 'returned', callId } : { type: 'result', callId, result: end };
    await untilStored(env, attempt, () => post(last, true));
  }
  const job = deferral?.job;
  if (!job || !attempt.signal.aborted || env.closing.aborted) return;
  await within(systemClock, env.limits.checkMs, run.returned);
  const command = writeCommand({ type: 'lateJob', callId, job, saved });
  await untilStored(env, attempt, () => store.post(conversation, { command }));
}

/** A result may have taken hours, so it is kept for as long as the database is away. */
async function untilStored(env: WorkerEnvironment, { conversationId, callId }: Attempt, post: () => Promise<unknown>) {
  for (;;) {
    try {
      return void (await post());
    } catch (error) {
      if (hasCode(error, 'not_found')) return;
      env.logger?.warn({ conversation: conversationId, callId, code: 'store_failed' }, 'result not stored');
      await sleep(RETRY_MS, undefined, { signal: env.closing });
    }
  }
}

/** The agent whose tool it is. Gives nothing if the conversation has been deleted. */
async function agentOf(env: WorkerEnvironment, attempt: Attempt): Promise<Agent | undefined> {
  const { store, agents, limits, logger, closing: signal } = env;
  const { agent: name = DEFAULT_AGENT, context = {}, hooks: { above = [] } = {}, offer } = attempt;
  if (!offer && above.every((each) => agents.find(each))) return agents.below(above, agents.get(name));
  const description = await store.describe(attempt.conversationId);
  if (description?.incarnation !== attempt.incarnation) return undefined;
  const lineage = await lineageOf(store, description, above);
  return lookUpAgent(agents, lineage, { env: { clock: systemClock, limits, logger }, context, signal });
}

/** Checks the call and starts its tool. The result is `cutOff` as soon as the tool is aborted from outside. */
async function startRun(
  { store, cluster, limits, closing }: WorkerEnvironment,
  attempt: Attempt,
  agent: Agent,
  hasDeferred: () => boolean,
  host: CallHost,
): Promise<Run> {
  const { callId, calledAt, conversationId, context = {}, saved, script, hooks } = attempt;
  const env = { clock: systemClock, limits, store };
  const ended = (end: RunEnd) => ({ result: Promise.resolve(end), returned: Promise.resolve() });
  if (agent.missing) return ended(urgentError(`Nothing ran on the worker. ${agent.missing.message}`));
  if (hooks?.redacts && agent.hooks.redacts.length === 0) return ended(urgentError(LACKS_REDACT));
  const check = new CallCheck(env, closing, new Redactor(agent.hooks, context));
  const checked = await check.input(agent, attempt);
  const differs = 'input' in checked && !(await check.isAsApproved(agent, attempt, checked.input, attempt.fingerprint));
  if (closing.aborted || attempt.signal.aborted) return ended('cutOff');
  if ('problem' in checked) return ended(urgentError(checked.problem));
  if (differs) return ended(urgentError(NOT_AS_APPROVED));

  const controller = new AbortController();
  const { signal } = controller;
  const close = () => controller.abort(new CallAborted('closed'));
  closing.addEventListener('abort', close);
  attempt.signal.addEventListener('abort', async () => {
    // After a freeze another worker may have the call, so there is no time to ask why.
    if (cluster.thawing) return close();
    const why = await whyRecalled(store, attempt);
    // A tool whose deferred call has been resolved is left to finish.
    if (why || !hasDeferred()) controller.abort(new CallAborted(why));
  });
  const aborted = new Promise<RunEnd>((resolve) => signal.addEventListener('abort', () => resolve('cutOff')));
  const identity = { callId, calledAt, conversationId, context, saved, script, signal };
  const { result, returned } = runCall(env, { ...checked, ...identity, agent, written: attempt.arguments, host });
  const finish = (end: RunEnd) => {
    closing.removeEventListener('abort', close);
    if (typeof end === 'object' && end.ending === 'timed_out') controller.abort(new CallAborted('timed_out'));
    return end;
  };
  return { result: Promise.race([aborted, result]).then(finish), returned };
}

/** Gives nothing if the call was not called off. A conversation that is gone, or cannot be read, counts as a cancel. */
async function whyRecalled(
  store: Store,
  { conversationId: id, incarnation, callId }: Attempt,
): Promise<Ending | undefined> {
  const read = async () =>
    (await store.readKey({ id, incarnation }, recalledKey(callId))) ??
    ((await store.exists({ id, incarnation })) && 'notCalledOff');
  const why = await within(systemClock, TOOL_EXIT_MS, read()).catch(() => undefined);
  if (why === 'notCalledOff') return undefined;
  return why === 'stopped' || why === 'timed_out' ? why : 'cancelled';
}
