import type { ConversationStatus } from '../../client/index.js';
import type { ConversationView } from '../../view/index.js';
import { countsText } from '../../view/script-summary.js';
import { approvalLabel, briefArguments, callLabel, runTime } from '../output/call-text.js';
import { outsideScripts } from '../output/script-text.js';
import { oneLine } from '../output/terminal.js';

const LISTED_CALLS = 10;

/** What the user reads after leaving: what goes on without them, and how to come back. With no connection, there is no status. */
export function leavingText(
  status: ConversationStatus | undefined,
  view: ConversationView,
  attachCommand: string,
  now: number,
): string {
  if (!status) return `The connection was lost, so it is not known what still runs.\nTo continue: ${attachCommand}`;
  const undecided = status.calls.filter(({ approval, question }) => approval ?? question);
  const listed = [...new Set([...outsideScripts(status.calls), ...undecided])];
  const calls = listed.slice(0, LISTED_CALLS).map((call) => {
    if (call.approval) return `${approvalLabel(call)} waits for your approval`;
    if (call.question) return `${approvalLabel(call)} waits for your answer`;
    const known = view.calls.get(call.callId);
    const brief = call.script ? countsText(call.script, known?.script) : oneLine(briefArguments(known ?? call), 50);
    return `${callLabel(call)} ${runTime(call.calledAt, call, now)} ${brief}`.trimEnd();
  });
  const unlisted = listed.length - calls.length;
  const work = [
    ...(status.state === 'running' ? ["the model's turn"] : []),
    ...calls,
    ...(unlisted > 0 ? [`and ${unlisted} more`] : []),
  ];
  const running = work.length > 0 ? ['Still running (/stop in the chat ends it all):', ...work].join('\n  ') : '';
  return `${running}\nTo continue: ${attachCommand}`.trimStart();
}
