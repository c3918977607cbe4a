import { MeanwhileError, type Runtime } from '../../index.js';
import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { readToolBox } from '../../state/index.js';
import { attachOrStart } from '../detached/attach.js';
import { readStore, rootOf, untilIdle } from '../detached/store-queries.js';
import { openConversation } from '../host/conversation.js';
import type { AgentFlags } from '../host/flags.js';
import { pipedText } from '../host/input.js';
import { loadModules } from '../host/modules.js';
import { withRuntime } from '../host/with-runtime.js';
import { callLabel, isNamed, someOf } from '../output/call-text.js';
import { reportStall, usageError } from '../output/report.js';
import { note } from '../output/terminal.js';
import { Transcript } from '../output/transcript.js';
import { openRequestOf, showOutput, wasHosted, withHostedChat } from './hosted.js';
import { askQuestion, outsideForm } from './questions.js';

interface ResolveFlags extends AgentFlags {
  readonly error?: boolean;
  readonly key?: string;
}

/** `words` are the conversation, the call and the result; or with a key, only the result. */
export async function resolve(words: readonly string[], { key, ...flags }: ResolveFlags): Promise<void> {
  const naming = key === undefined ? 2 : 0;
  if (words.length < naming || words.length > naming + 1)
    throw usageError('Name the call either by its conversation and its number, or by --key. The result comes last.');
  const given = words[naming];
  const text = given ?? (await pipedText());
  if (given === undefined && !text.trim()) throw usageError('Give the result, or piped input that is not empty.');
  // A sub-agent's answer wakes its parent, so the work to see through is that of the root conversation.
  const { id, call, callId, top } = await readStore(flags, async (runtime) => {
    const keyed = key === undefined ? undefined : await runtime.findCall(key);
    const [id = '', call = ''] = keyed ? [keyed.id, keyed.callId] : words;
    const callId = await findOpenCall(runtime, id, call);
    return { id, call, callId, top: await runtime.describe(await rootOf(runtime, id)) };
  });

  const work = async (runtime: RuntimeApi, chat: ConversationApi, interrupted: AbortSignal) => {
    const showing = show(chat, top.boxCount);
    try {
      const owner = top.id === id ? chat : await runtime.conversation(id, { create: false });
      if (!(await owner.resolve(callId, flags.error ? { error: text } : { result: text }))) throw hasEnded(call);
      await Promise.race([untilIdle(runtime, top.id, { deadlines: false }, interrupted), showing]);
    } finally {
      await runtime.close();
      await showing;
    }
    const { stall, calls } = chat.status();
    if (stall) reportStall(new MeanwhileError(stall.code, stall.message), top.id);
    else if (calls.length > 0) note(`It still waits for ${someOf(calls.map(callLabel))}.`);
  };

  if (wasHosted(flags, top))
    return withHostedChat(await attachOrStart(top.id, openRequestOf(flags), showOutput), flags, work);

  const modules = await loadModules(flags.tools);
  const workHere = async (runtime: Runtime, interrupted: AbortSignal) => {
    const { chat } = await openConversation(runtime, top.id, flags, { modules });
    await work(runtime, chat, interrupted);
  };
  await withRuntime({ ...flags, onQuestion: askQuestion }, workHere, { modules });
}

/** Only reads, so that a wrong or repeated command resumes no work. */
async function findOpenCall(runtime: RuntimeApi, id: string, name: string): Promise<string> {
  const own = (await runtime.describe(id)).status.calls.filter(({ conversationId }) => conversationId === undefined);
  const deferred = own.filter((call) => call.deferred);
  const found = deferred.find((call) => isNamed(call, name));
  if (found) return found.callId;
  const choices = `Deferred calls: ${someOf(deferred.map(callLabel)) || 'none'}.`;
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

async function show(chat: ConversationApi, after: number | undefined): Promise<void> {
  const transcript = new Transcript();
  for await (const event of chat.events({ after, changes: true })) outsideForm(() => transcript.show(event));
}
