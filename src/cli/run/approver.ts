import type { ConversationEvent } from '../../index.js';
import type { ConversationApi } from '../../interface/api.js';
import { type Call, ConversationView, revealHidden } from '../../view/index.js';
import { OpenRequests } from '../../view/open-requests.js';
import { ScriptFolding } from '../../view/script-folding.js';
import { userName } from '../host/user.js';
import { approvalLabel, changedToolText, wholeArguments } from '../output/call-text.js';
import { note, oneLine } from '../output/terminal.js';
import { type Ask, confirm, dialogue, holdingOutput } from './dialogue.js';
import { typist } from './prompts.js';
import { answerer } from './questions.js';

/** Responds for `run` to whatever a call asks of a person. */
export function responder(chat: ConversationApi, interrupted: AbortSignal): (event: ConversationEvent) => void {
  const responders = [approver(chat, interrupted), answerer(chat, interrupted), typist(chat, interrupted)];
  return (event) => {
    for (const respond of responders) respond(event);
  };
}

/** Decides calls by asking, one at a time, if somebody is at the terminal, and otherwise by denying. */
function approver(chat: ConversationApi, interrupted: AbortSignal): (event: ConversationEvent) => void {
  const folding = new ScriptFolding(new ConversationView());
  const undecided = new OpenRequests('approval');

  const decide = async (call: Call, input: string, ask: Ask | undefined) => {
    const label = approvalLabel(call);
    if (ask) {
      const repeat = call.approval?.repeat ?? 0;
      const meaning = revealHidden(call.approval?.preview?.text ?? '') || [];
      const details = [wholeArguments(input), changedToolText(call.approval), meaning]
        .flat()
        .join('\n')
        .replace(/^/gm, '│ ');
      const question = `\n${details}\nAllow ${label}?`;
      const { approved, all } = await (call.parent === undefined
        ? confirm(ask, question).then((approved) => ({ approved, all: undefined }))
        : askAboutScript(ask, question, call));
      await chat.decide(call.callId, approved, undefined, { by: userName(), all, repeat });
    } else {
      const all = call.parent !== undefined;
      const others = all ? ", and the script's other requests for that tool" : '';
      // The call may end otherwise. After a restore it may even have run, so nobody must read that it was denied.
      if (await chat.decide(call.callId, false, 'Nobody is there to approve it.', { all }))
        note(`Denied ${label}${others}: it needs approval, and this run is not interactive.`);
    }
  };

  return (event) => {
    for (const change of folding.apply(event)) {
      if (change.type !== 'approval') continue;
      const signal = AbortSignal.any([interrupted, undecided.add(change.call)]);
      // It fails only when the call or the run has ended, and the reason for that is reported elsewhere.
      dialogue(signal, (ask) => decide(change.call, change.arguments, ask)).catch(() => undefined);
    }
    if (event.type === 'status' || event.type === 'statusChange') undecided.review();
  };
}

/** Only the whole word decides for every call, so that a slip of one key cannot. */
async function askAboutScript(ask: Ask, question: string, { name = '' }: Call) {
  const hint = `"all" or "none" answers for every call of this script to ${oneLine(name, 128)}.`;
  // The script's other calls go on, and their lines would push the question off the screen.
  const line = await holdingOutput(() => ask(`${question}\n${hint} [y/N/all/none] `));
  const answer = line?.trim().toLowerCase() ?? '';
  return { approved: ['y', 'yes', 'all'].includes(answer), all: answer === 'all' || answer === 'none' };
}
