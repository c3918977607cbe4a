import { JsonText, unquoted } from '../../../base/json-text.js';
import type { DecideOptions, OpenCall } from '../../../client/index.js';
import { isBusy } from '../../../view/index.js';
import { userName } from '../../host/user.js';
import { callLabel, callNumber, isNamed, someOf } from '../../output/call-text.js';
import { usageError } from '../../output/report.js';
import { oneLine, safeJson } from '../../output/terminal.js';
import type { CommandContext } from './context.js';

/** The user must always give the number. Otherwise a decision could apply to a call that came while they typed. */
export function findNamedCall(
  command: string,
  calls: readonly OpenCall[],
  text: string,
): { call: OpenCall; rest: string } {
  const [, number = '', rest = ''] = /^(\S+)(?:\s+(.*))?$/s.exec(text) ?? [];
  const [call, ...others] = calls.filter((open) => isNamed(open, number));
  if (call && others.length === 0) return { call, rest };
  // Two sub-agents' calls can share a number by chance. Then only the whole ID tells them apart.
  const choices = calls.map((open) => `/${command} ${call ? open.callId : callNumber(open)} (${open.name})`);
  throw usageError(calls.length > 0 ? `Name the call: ${someOf(choices)}` : `There is no call for /${command}.`);
}

function findUndecided({ chat }: CommandContext, command: string, text: string) {
  const undecided = chat.status().calls.filter(({ approval }) => approval);
  return findNamedCall(command, undecided, text);
}

/** The call that `/approve` or `/always` names. More words may be a condition, which a decision cannot carry. */
export function callToApprove(context: CommandContext, command: string, text: string): OpenCall {
  const { call, rest } = findUndecided(context, command, text);
  if (rest) throw usageError(`/${command} takes one number and nothing else. Nothing was approved.`);
  return call;
}

export async function decide(
  { chat, log }: CommandContext,
  call: OpenCall,
  approved: boolean,
  { reason, all, input }: DecideOptions & { readonly reason?: string } = {},
): Promise<void> {
  if (all && call.parent === undefined)
    throw usageError(`"all" is for a script's calls, and no script made ${callLabel(call)}. Nothing was decided.`);
  const repeat = call.approval?.repeat ?? 0;
  const decided = await chat.decide(call.callId, approved, reason, { by: userName(), all, input, repeat });
  const others = all ? `, and every other call of its script to ${oneLine(call.name, 128)}` : '';
  if (!decided) log.note(`${callLabel(call)} no longer waits for a decision.`);
  // The log has no result for a script's call, so it would otherwise say nothing of a denial.
  else if (approved || call.parent !== undefined)
    log.note(`You ${approved ? 'approved' : 'denied'} ${callLabel(call)}${others}.`);
}

/** `all` goes before the number, where it cannot be the first word of a reason. */
function readAll(text: string): { all: boolean; named: string } {
  const named = text.replace(/^all(\s+|$)/i, '');
  return { all: named !== text, named };
}

export function approve(context: CommandContext, text: string): Promise<void> {
  const { all, named } = readAll(text);
  return decide(context, callToApprove(context, all ? 'approve all' : 'approve', named), true, { all });
}

/** With only a number, it puts the call's input into the input line. With an input, it approves the call with that. */
export async function edit(context: CommandContext, text: string): Promise<void> {
  const { call, rest } = findUndecided(context, 'edit', text);
  const command = `/edit ${callNumber(call)}`;
  if (!rest) {
    context.fill(`${command} ${safeJson(new JsonText(unquoted(call.approval?.arguments ?? '{}')).text)}`);
    return context.log.note('Change the input, and press Enter to approve the call with it. A reason may follow it.');
  }
  const [, input = rest, reason] = /^(\{.*\})\s*(.+)?$/s.exec(rest) ?? [];
  // A refused edit need not be typed again.
  await decide(context, call, true, { input, reason }).catch((error) => {
    context.fill(`${command} ${rest}`);
    throw error;
  });
}

export function deny(context: CommandContext, text: string): Promise<void> {
  const { all, named } = readAll(text);
  const { call, rest } = findUndecided(context, all ? 'deny all' : 'deny', named);
  return decide(context, call, false, { reason: rest || undefined, all });
}

export async function cancel({ chat }: CommandContext, text: string): Promise<void> {
  const own = chat.status().calls.filter(({ conversationId }) => conversationId === undefined);
  await chat.cancel(findNamedCall('cancel', own, text).call.callId);
}

export async function stop({ chat, log }: CommandContext): Promise<void> {
  const busy = isBusy(chat.status());
  await chat.stop();
  log.note(busy ? 'Stopped the model and every job.' : 'Nothing was running.');
}
