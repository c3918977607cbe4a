import pLimit from 'p-limit';
import type { OpenCall } from '../../../client/index.js';
import type { Call } from '../../../view/index.js';
import { userName } from '../../host/user.js';
import { callLabel } from '../../output/call-text.js';
import { usageError } from '../../output/report.js';
import { count } from '../../output/terminal.js';
import { callToApprove, decide } from './calls.js';
import type { CommandContext } from './context.js';

const DECISIONS_AT_ONCE = 32;

/** The rule that `/always` would keep. The rules' code is loaded only when needed, so that the chat opens quickly. */
export async function ruleToOffer({ name = '', approval }: Pick<Call, 'name' | 'approval'>) {
  return approval && (await import('../../rules/rule.js')).suggestRule({ name, arguments: approval.arguments });
}

async function rulesOf({ link }: CommandContext) {
  const rules = await link.rules();
  if (!rules) throw usageError('Rules are for the shell of a workspace, and this conversation has none.');
  return rules;
}

export async function always(context: CommandContext, text: string): Promise<void> {
  const kept = await rulesOf(context);
  const call = callToApprove(context, 'always', text);
  const rule = await ruleToOffer(call);
  if (rule === undefined) throw usageError(`No rule can cover ${callLabel(call)}. /approve lets it run this once.`);
  await kept.add(rule);
  const reason = `Always allow: ${rule}`;
  await decide(context, call, true, { reason });
  if (call.parent !== undefined) await approveCovered(context, call, rule, reason);
  context.log.note('In this project, that command no longer asks. /rules lists the rules.');
}

/** A rule is consulted before a call asks, so it comes too late for the calls that the script has made together with this one. */
async function approveCovered({ chat, log }: CommandContext, first: OpenCall, rule: string, reason: string) {
  const { covers } = await import('../../rules/rule.js');
  const covered = chat
    .status()
    .calls.filter(({ callId, parent }) => parent === first.parent && callId !== first.callId)
    .filter(({ name, approval }) => approval && covers(rule, { name, arguments: approval.arguments }));
  const limit = pLimit(DECISIONS_AT_ONCE);
  const by = userName();
  await limit.map(covered, ({ callId, approval }) =>
    chat.decide(callId, true, reason, { by, repeat: approval?.repeat ?? 0 }),
  );
  if (covered.length > 0) log.note(`The rule also approved ${count(covered.length, 'waiting call')} of that script.`);
}

export async function rules(context: CommandContext, text: string): Promise<void> {
  const kept = await rulesOf(context);
  const [, rule] = /^remove\s+(.+)$/s.exec(text) ?? [];
  if (text && rule === undefined) throw usageError('/rules lists the rules, and /rules remove RULE takes one back.');
  if (rule !== undefined && !(await kept.remove(rule))) throw usageError(`This project has no rule \`${rule}\`.`);
  const listed = (await kept.list()).map((each) => `\n  ${each}`);
  context.log.note(
    listed.length > 0 ? `Always allowed in this project:${listed.join('')}` : 'This project has no rules.',
  );
}
