import type { ConversationEvent, Question } from '../../index.js';
import type { ConversationApi } from '../../interface/api.js';
import { DECLINED, typedAnswer } from '../../view/form.js';
import { type Call, ConversationView } from '../../view/index.js';
import { OpenRequests } from '../../view/open-requests.js';
import { approvalLabel, questionText } from '../output/call-text.js';
import { note, oneLine } from '../output/terminal.js';
import { type Ask, confirm, dialogue, holdingOutput } from './dialogue.js';
import { fillForm } from './form.js';

const NOBODY = 'Nobody is there to answer.';

/**
 * Answers questions for `run`: by asking, one at a time, if somebody is at the terminal, and otherwise by declining. It leaves
 * open those that `takes` refuses.
 */
export function answerer(
  chat: ConversationApi,
  interrupted: AbortSignal,
  takes = (_question: Question) => true,
): (event: ConversationEvent) => void {
  const view = new ConversationView();
  const open = new OpenRequests('question');

  const answer = async (call: Call, question: Question, ask: Ask | undefined) => {
    if (!ask) {
      note(
        `Declined the question of ${approvalLabel(call)}: ${oneLine(question.text, 200)}\n` +
          'To answer one, run this in a terminal, or use `meanwhile chat` or `meanwhile run --background`.',
      );
      return chat.resolve(call.callId, { error: NOBODY });
    }
    const result = await holdingOutput(() => askFor(call, question, ask));
    return chat.resolve(call.callId, result === undefined ? { error: DECLINED } : { result }, {
      repeat: question.repeat ?? 0,
    });
  };

  return (event) => {
    for (const change of view.apply(event)) {
      if (change.type !== 'question' || !takes(change.question)) continue;
      const signal = AbortSignal.any([interrupted, open.add(change.call)]);
      // It fails only when the call or the run has ended, and the reason for that is reported elsewhere.
      dialogue(signal, (ask) => answer(change.call, change.question, ask)).catch(() => undefined);
    }
    open.review();
  };
}

/** Gives nothing if the user declines. */
async function askFor(call: Call, question: Question, ask: Ask): Promise<unknown> {
  const { schema, url } = question;
  const quoted = questionText({ ...question, schema: undefined }).replace(/^/gm, '│ ');
  const heading = `\n${approvalLabel(call)} asks:\n${quoted}\n`;
  if (schema) return (await confirm(ask, `${heading}Answer it?`)) ? fillForm(schema, ask) : undefined;
  if (url !== undefined) return (await confirm(ask, `${heading}Will you open the page?`)) || undefined;
  const line = (await ask(`${heading}Your answer (an empty line declines): `))?.trim();
  return line ? typedAnswer(question, line) : undefined;
}
