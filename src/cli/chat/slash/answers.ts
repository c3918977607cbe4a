import type { OpenCall, Question } from '../../../client/index.js';
import { DECLINED, formOf, typedAnswer } from '../../../view/form.js';
import { callLabel, callNumber } from '../../output/call-text.js';
import { usageError } from '../../output/report.js';
import { safeJson } from '../../output/terminal.js';
import { findNamedCall } from './calls.js';
import type { CommandContext } from './context.js';

function findAsking({ chat }: CommandContext, command: string, text: string) {
  const asking = chat.status().calls.filter(({ question }) => question);
  return findNamedCall(command, asking, text);
}

/** With no answer to a form, it puts one to fill in into the input line. */
export async function answer(context: CommandContext, text: string): Promise<void> {
  const { call, rest } = findAsking(context, 'answer', text);
  const { schema, url } = call.question ?? {};
  const command = `/answer ${callNumber(call)}`;
  if (rest || url !== undefined || (schema && formOf(schema).length === 0)) {
    // A refused answer need not be typed again.
    return answerWith(context, call, rest).catch((error) => {
      context.fill(`${command} ${rest}`);
      throw error;
    });
  }
  if (!schema) throw usageError(`Give the answer: ${command} TEXT`);
  context.fill(`${command} ${safeJson(JSON.stringify(blankOf(schema)))}`);
}

export async function answerWith(context: CommandContext, call: OpenCall, line: string): Promise<void> {
  await give(context, call, { result: call.question ? typedAnswer(call.question, line) : line });
}

export async function decline(context: CommandContext, text: string): Promise<void> {
  const { call, rest } = findAsking(context, 'decline', text);
  await give(context, call, { error: `${DECLINED} ${rest}`.trim() });
}

/**
 * The question that a line with no command answers: the only one that is open, if the model asked it itself. The model reads
 * the line either way, so one that was meant as a message is not lost.
 */
export function plainQuestion(calls: readonly OpenCall[]): OpenCall | undefined {
  const [call, ...others] = calls.filter(({ question }) => question);
  const isOwn =
    call?.deferred && !call.deferred.polled && call.parent === undefined && call.conversationId === undefined;
  return isOwn && others.length === 0 ? call : undefined;
}

async function give({ chat, log }: CommandContext, call: OpenCall, outcome: { result: string } | { error: string }) {
  if (!(await chat.resolve(call.callId, outcome, { repeat: call.question?.repeat ?? 0 })))
    throw usageError(`${callLabel(call)} no longer waits for an answer.`);
  // The log shows the result of the model's own question, which is the answer.
  if (!plainQuestion([call])) log.note(`You ${'result' in outcome ? 'answered' : 'declined'} ${callLabel(call)}.`);
}

/** The required fields, or all of them if none is required. A `null` counts as no value. */
function blankOf(schema: NonNullable<Question['schema']>): object {
  const fields = formOf(schema);
  const wanted = fields.some(({ required }) => required) ? fields.filter(({ required }) => required) : fields;
  return Object.fromEntries(
    wanted.map((field) => [field.name, field.default ?? (field.required && field.type === 'string' ? '' : null)]),
  );
}
