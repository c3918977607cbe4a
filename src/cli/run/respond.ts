// The commands with which a person responds to a call: `answer`, `approve` and `deny`.
import { MeanwhileError, type OpenCall } from '../../index.js';
import type { RuntimeApi } from '../../interface/api.js';
import { DECLINED, typedAnswer } from '../../view/form.js';
import { readStore } from '../detached/store-queries.js';
import type { AgentFlags } from '../host/flags.js';
import { pipedText } from '../host/input.js';
import { userName } from '../host/user.js';
import { approvalLabel, isNamed, someOf } from '../output/call-text.js';
import { usageError } from '../output/report.js';
import { actAndFollow } from './follow-up.js';

interface AnswerFlags extends AgentFlags {
  readonly decline?: boolean;
}

interface DecideFlags extends AgentFlags {
  readonly reason?: string;
  readonly input?: string;
  readonly all?: boolean;
}

export async function answer(id: string, name: string, given: string | undefined, { decline, ...flags }: AnswerFlags) {
  const text = (given ?? (decline ? DECLINED : await pipedText())).trim();
  if (!text) throw usageError('Give the answer, or piped input that is not empty, or --decline.');
  const { callId, question } = await readStore(flags, (runtime) => findAsking(runtime, id, name, 'question'));
  await actAndFollow(id, flags, async (chat) => {
    const outcome = decline ? { error: text } : { result: typedAnswer(question, text) };
    if (!(await chat.resolve(callId, outcome, { repeat: question.repeat ?? 0 }))) throw tooLate(name);
  });
}

export async function decide(id: string, name: string, approved: boolean, given: DecideFlags) {
  const { reason, input, all, ...flags } = given;
  const { callId, approval } = await readStore(flags, (runtime) => findAsking(runtime, id, name, 'approval'));
  await actAndFollow(id, flags, async (chat) => {
    const options = { by: userName(), input, all, repeat: approval.repeat ?? 0 };
    if (!(await chat.decide(callId, approved, reason, options))) throw tooLate(name);
  });
}

/** Only reads, so that a wrong or repeated command resumes no work. The call may be a sub-agent's. */
async function findAsking<Kind extends 'approval' | 'question'>(
  runtime: RuntimeApi,
  id: string,
  name: string,
  kind: Kind,
) {
  const { calls } = (await runtime.describe(id)).status;
  const asking = calls.filter((call): call is OpenCall & Required<Pick<OpenCall, Kind>> => call[kind] !== undefined);
  const [found, ...others] = asking.filter((call) => isNamed(call, name));
  if (found && others.length === 0) return found;
  // Two sub-agents' calls can share a number by chance. Then only the whole ID tells them apart.
  if (found) throw usageError(`Name the call by its ID: ${someOf([found, ...others].map(({ callId }) => callId))}.`);
  const awaited = kind === 'question' ? 'an answer' : 'approval';
  const choices = someOf(asking.map(approvalLabel)) || 'none';
  throw new MeanwhileError('not_found', `No call ${name} waits for ${awaited}. Those that do: ${choices}.`);
}

function tooLate(name: string): MeanwhileError {
  return new MeanwhileError('invalid_state', `Call ${name} no longer waits for that, so nothing changed.`);
}
