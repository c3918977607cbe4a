import { setTimeout as sleep } from 'node:timers/promises';
import { type Conversation, type ConversationStatus, MeanwhileError, type Runtime } from '../../index.js';
import { readToolBox } from '../../state/index.js';
import { openConversation } from '../host/conversation.js';
import type { AgentFlags } from '../host/flags.js';
import { pipedText } from '../host/input.js';
import { loadModules } from '../host/modules.js';
import { withRuntime } from '../host/with-runtime.js';
import { callLabel, isNamed } from '../output/call-text.js';
import { reportStall, usageError } from '../output/report.js';
import { note } from '../output/terminal.js';
import { Transcript } from '../output/transcript.js';

/** A conversation's events do not say when a sub-agent starts to wait, so the store is asked this often. */
const POLL_MS = 200;

interface ResolveFlags extends AgentFlags {
  readonly error?: boolean;
}

export async function resolve(id: string, call: string, given: string | undefined, flags: ResolveFlags): Promise<void> {
  const text = given ?? (await pipedText());
  if (given === undefined && !text.trim()) throw usageError('Give the result, or piped input that is not empty.');
  const modules = await loadModules(flags.tools);

  const work = async (runtime: Runtime, interrupted: AbortSignal) => {
    const callId = await findOpenCall(runtime, id, call);
    // A sub-agent's answer wakes its parent, so the work to see through is that of the topmost conversation.
    const top = await topmost(runtime, id);
    const { chat, before } = await openConversation(runtime, top, flags, { modules });
    const showing = show(chat, before?.boxCount);
    try {
      const owner = top === id ? chat : await runtime.conversation(id, { create: false });
      if (!(await owner.resolve(callId, flags.error ? { error: text } : { result: text }))) throw hasEnded(call);
      await Promise.race([untilIdle(runtime, top, interrupted), showing]);
    } finally {
      await runtime.close();
      await showing;
    }
    const { stall, calls } = chat.status();
    if (stall) reportStall(new MeanwhileError(stall.code, stall.message), top);
    else if (calls.length > 0) note(`It still waits for ${calls.map(callLabel).join(', ')}.`);
  };
  await withRuntime(flags, work, { modules });
}

/** Only reads, so that a wrong or repeated command resumes no work. */
async function findOpenCall(runtime: Runtime, id: string, name: string): Promise<string> {
  const own = (await runtime.describe(id)).status.calls.filter(({ conversationId }) => conversationId === undefined);
  const deferred = own.filter((call) => call.deferred);
  const found = deferred.find((call) => isNamed(call, name));
  if (found) return found.callId;
  const choices = `Deferred calls: ${deferred.map(callLabel).join(', ') || 'none'}.`;
  if (own.some((call) => isNamed(call, name))) {
    throw new MeanwhileError('invalid_state', `Call ${name} is not deferred, so it takes no result. ${choices}`);
  }
  const earlier = (await runtime.read(id)).flatMap((box) => readToolBox(box) ?? []);
  if (earlier.some((call) => isNamed(call, name))) throw hasEnded(name);
  throw new MeanwhileError('not_found', `There is no call ${name}. ${choices}`);
}

function hasEnded(name: string): MeanwhileError {
  return new MeanwhileError('invalid_state', `Call ${name} has already ended. Its result was not changed.`);
}

async function topmost(runtime: Runtime, id: string): Promise<string> {
  const { parent } = await runtime.describe(id);
  return parent === undefined ? id : topmost(runtime, parent);
}

async function show(chat: Conversation, after: number | undefined): Promise<void> {
  const transcript = new Transcript();
  for await (const event of chat.events({ after, changes: true })) transcript.show(event);
}

/** Resolves once neither the conversation nor any of its sub-agents needs this process. */
async function untilIdle(runtime: Runtime, id: string, signal: AbortSignal): Promise<void> {
  // It can look idle for a moment between a result and the model's next request, so it must be seen idle twice.
  for (let seen = 0; seen < 2; ) {
    await sleep(POLL_MS, undefined, { signal });
    const { status } = await runtime.describe(id);
    seen = (await isIdle(runtime, status)) ? seen + 1 : 0;
  }
}

async function isIdle(runtime: Runtime, { state, calls }: ConversationStatus): Promise<boolean> {
  if (state === 'running' || calls.some(({ approval, deferred }) => !approval && !deferred)) return false;
  for (const child of calls.flatMap(({ deferred }) => deferred?.child ?? [])) {
    const { status } = await runtime.describe(child);
    // A child in any other state is at work, or is about to give its parent a result.
    if (status.state !== 'waiting' || !(await isIdle(runtime, status))) return false;
  }
  return true;
}
