import type { OpenCall } from '../../../client/index.js';
import { type Call, isBusy, lastLine } from '../../../view/index.js';
import { countsText } from '../../../view/script-summary.js';
import { userName } from '../../host/user.js';
import { approvalLabel, briefArguments, callLabel, callNumber, isNamed, someOf } from '../../output/call-text.js';
import { usageError } from '../../output/report.js';
import { outsideScripts } from '../../output/script-text.js';
import { bold, dim } from '../../output/style.js';
import { count, duration, oneLine } from '../../output/terminal.js';
import { safe } from '../display/layout.js';
import { foldedLines } from '../display/script.js';
import type { CommandContext } from './context.js';

/** The most jobs that `/jobs` lists, and the most calls beneath one script. */
const LISTED_JOBS = 100;
const LISTED_OF_SCRIPT = 15;
/** How much of each job's output `/jobs` prints. */
const JOB_LINES = 8;

/** The user must always give the number. Otherwise a decision could apply to a call that came while they typed. */
function findNamedCall(command: string, calls: readonly OpenCall[], text: string): { call: OpenCall; rest: string } {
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
  { reason, all }: { readonly reason?: string; readonly all?: boolean } = {},
): Promise<void> {
  if (all && call.parent === undefined)
    throw usageError(`"all" is for a script's calls, and no script made ${callLabel(call)}. Nothing was decided.`);
  const decided = await chat.decide(call.callId, approved, reason, { by: userName(), all });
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

export async function jobs(context: CommandContext, text: string): Promise<void> {
  const [, number] = /^cancel\b\s*(.*)$/s.exec(text) ?? [];
  if (number !== undefined) return cancel(context, number);
  if (text) throw usageError('/jobs lists the jobs, and /jobs cancel N ends one.');
  const { chat, view, log } = context;
  const calls = outsideScripts(chat.status().calls);
  const lines = calls.slice(0, LISTED_JOBS).flatMap((open) => jobLines(open, view.calls.get(open.callId)));
  if (calls.length > LISTED_JOBS) lines.push(dim(`… and ${count(calls.length - LISTED_JOBS, 'more job')}`));
  if (calls.length > 0) log.add(() => lines);
  log.note(calls.length > 0 ? '/cancel N ends one job, and /stop ends them all.' : 'No job is running.');
}

function jobLines(open: OpenCall, call: Call | undefined): string[] {
  if (open.approval) return [`${bold(approvalLabel(open))} waits for approval`];
  const waiting = open.deferred && (open.deferred.child ? `, in ${safe(open.deferred.child)}` : ', deferred');
  const age = duration(Date.now() - open.calledAt);
  const output = call?.output?.trimEnd() || call?.progress.slice(-JOB_LINES).join('\n');
  const latest = output ? output.split('\n').slice(-JOB_LINES).map(lastLine) : [];
  const about = open.script ? countsText(open.script) : briefArguments(call ?? open);
  return [
    `${bold(callLabel(open))} ${age}${waiting ?? ''} ${about}`,
    ...latest.map((line) => dim(`  ${safe(line)}`)),
    ...(call?.script ? foldedLines(call.script, LISTED_OF_SCRIPT) : []),
  ];
}
