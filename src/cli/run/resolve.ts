import { MeanwhileError } from '../../index.js';
import type { RuntimeApi } from '../../interface/api.js';
import { readToolBox } from '../../state/index.js';
import { readStore } from '../detached/store-queries.js';
import type { AgentFlags } from '../host/flags.js';
import { pipedText } from '../host/input.js';
import { callLabel, isNamed, someOf } from '../output/call-text.js';
import { usageError } from '../output/report.js';
import { actAndFollow } from './follow-up.js';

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
  const { id, call, callId } = await readStore(flags, async (runtime) => {
    const keyed = key === undefined ? undefined : await runtime.findCall(key);
    const [id = '', call = ''] = keyed ? [keyed.id, keyed.callId] : words;
    return { id, call, callId: await findOpenCall(runtime, id, call) };
  });
  await actAndFollow(id, flags, async (chat) => {
    if (!(await chat.resolve(callId, flags.error ? { error: text } : { result: text }))) throw hasEnded(call);
  });
}

/** Only reads, so that a wrong or repeated command resumes no work. */
async function findOpenCall(runtime: RuntimeApi, id: string, name: string): Promise<string> {
  const own = (await runtime.describe(id)).status.calls.filter(({ conversationId }) => conversationId === undefined);
  const deferred = own.filter((call) => call.deferred ?? call.question);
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
