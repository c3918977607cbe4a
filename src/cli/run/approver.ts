import type { ConversationEvent } from '../../index.js';
import type { ConversationApi } from '../../interface/api.js';
import { type Call, ConversationView } from '../../view/index.js';
import { userName } from '../host/user.js';
import { approvalLabel, wholeArguments } from '../output/call-text.js';
import { note } from '../output/terminal.js';
import { type Ask, confirm, dialogue } from './dialogue.js';

/** Decides calls for `run`: by asking, one at a time, if somebody is at the terminal, and otherwise by denying. */
export function approver(chat: ConversationApi, interrupted: AbortSignal): (event: ConversationEvent) => void {
  const view = new ConversationView();
  const undecided = new Map<Call, AbortController>();

  const decide = async (call: Call, input: string, ask: Ask | undefined) => {
    const label = approvalLabel(call);
    if (ask) {
      const details = wholeArguments(input).replace(/^/gm, '│ ');
      const approved = await confirm(ask, `\n${details}\nAllow ${label}?`);
      await chat.decide(call.callId, approved, undefined, { by: userName() });
    } else {
      note(`Denied ${label}: it needs approval, and this run is not interactive.`);
      await chat.decide(call.callId, false, 'Nobody is there to approve it.');
    }
  };

  return (event) => {
    for (const change of view.apply(event)) {
      if (change.type !== 'approval') continue;
      const withdrawal = new AbortController();
      undecided.get(change.call)?.abort();
      undecided.set(change.call, withdrawal);
      const signal = AbortSignal.any([interrupted, withdrawal.signal]);
      // It fails only when the call or the run has ended, and the reason for that is reported elsewhere.
      dialogue(signal, (ask) => decide(change.call, change.arguments, ask)).catch(() => undefined);
    }
    if (event.type !== 'status' && event.type !== 'statusChange') return;
    for (const [call, withdrawal] of undecided) {
      if (call.approval) continue;
      undecided.delete(call);
      withdrawal.abort();
    }
  };
}
