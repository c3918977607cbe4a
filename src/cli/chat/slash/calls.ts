import { readCallEnd } from '../../../boxes/call-end.js';
import { readToolBox } from '../../../boxes/tool-boxes.js';
import type { OpenCall } from '../../../client/index.js';
import { isBusy, lastLine } from '../../../view/index.js';
import { userName } from '../../host/user.js';
import {
  approvalLabel,
  briefArguments,
  callLabel,
  callNumber,
  isNamed,
  wholeArguments,
} from '../../output/call-text.js';
import { diffRows } from '../../output/diff.js';
import { usageError } from '../../output/report.js';
import { bold, dim } from '../../output/style.js';
import { count, duration } from '../../output/terminal.js';
import { marked, safe, verbatim } from '../display/layout.js';
import { frame } from '../display/log.js';
import type { CommandContext } from './context.js';

/** The most of a result that `/show` prints. */
const SHOWN_CHARS = 100_000;
/** How much of each job's output `/jobs` prints. */
const JOB_LINES = 8;

/** The user must always give the number. Otherwise a decision could apply to a call that came while they typed. */
function findNamedCall(command: string, calls: readonly OpenCall[], text: string): { call: OpenCall; rest: string } {
  const [, number = '', rest = ''] = /^(\S+)(?:\s+(.*))?$/s.exec(text) ?? [];
  const [call, ...others] = calls.filter((open) => isNamed(open, number));
  if (call && others.length === 0) return { call, rest };
  // Two sub-agents' calls can share a number by chance. Then only the whole ID tells them apart.
  const choices = calls.map((open) => `/${command} ${call ? open.callId : callNumber(open)} (${open.name})`);
  throw usageError(calls.length > 0 ? `Name the call: ${choices.join(', ')}` : `There is no call for /${command}.`);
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

export async function decide({ chat, log }: CommandContext, call: OpenCall, approved: boolean, reason?: string) {
  const decided = await chat.decide(call.callId, approved, reason, { by: userName() });
  if (!decided) log.note(`${callLabel(call)} no longer waits for a decision.`);
  else if (approved) log.note(`You approved ${callLabel(call)}.`);
}

export function approve(context: CommandContext, text: string): Promise<void> {
  return decide(context, callToApprove(context, 'approve', text), true);
}

export function deny(context: CommandContext, text: string): Promise<void> {
  const { call, rest } = findUndecided(context, 'deny', text);
  return decide(context, call, false, rest || undefined);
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
  const { calls } = chat.status();
  const lines = calls.flatMap((open) => {
    if (open.approval) return [`${bold(approvalLabel(open))} waits for approval`];
    const call = view.calls.get(open.callId);
    const waiting = open.deferred && (open.deferred.child ? `, in ${safe(open.deferred.child)}` : ', deferred');
    const age = duration(Date.now() - open.calledAt);
    const output = call?.output?.trimEnd() || call?.progress.slice(-JOB_LINES).join('\n');
    const latest = output ? output.split('\n').slice(-JOB_LINES).map(lastLine) : [];
    return [
      `${bold(callLabel(open))} ${age}${waiting ?? ''} ${briefArguments(call ?? open)}`,
      ...latest.map((line) => dim(`  ${safe(line)}`)),
    ];
  });
  if (calls.length > 0) log.add(() => lines);
  log.note(calls.length > 0 ? '/cancel N ends one job, and /stop ends them all.' : 'No job is running.');
}

export async function show({ chat, view, log }: CommandContext, text: string): Promise<void> {
  const number = text.replace(/^#/, '');
  const open = chat.status().calls.find((each) => isNamed(each, number));
  const showProposal = (label: string) => {
    const changes = open?.approval?.preview?.changes ?? [];
    if (changes.length > 0) log.add(frame(`${label} would change`, marked(diffRows(changes, { proposed: true }))));
  };
  // A sub-agent's call is in another history. The status has its arguments while it waits for approval.
  if (open?.approval && open.conversationId !== undefined) {
    log.add(frame(approvalLabel(open), verbatim(wholeArguments(open.approval.arguments))));
    return showProposal(callLabel(open));
  }
  const parts = (await chat.boxes()).flatMap((box) => readToolBox(box) ?? []);
  const [call, ...later] = parts.filter((part) => isNamed(part, number));
  if (call?.kind !== 'call') throw usageError(number ? `There is no call ${number}.` : 'Name the call: /show N');
  const label = callLabel(call);
  log.add(frame(label, verbatim(wholeArguments(call.arguments))));
  showProposal(label);
  const said = later.map((part) => ('text' in part ? part.text : 'message' in part ? part.message : ''));
  const output = [...said, view.calls.get(call.callId)?.output ?? ''].join('\n').trimEnd();
  if (output) log.add(frame(`${label} said`, verbatim(output.slice(-SHOWN_CHARS))));
  const left = output.length - SHOWN_CHARS;
  if (left > 0) log.note(`That leaves out the first ${count(left, 'character')}. \`meanwhile export\` has them.`);
  const result = later.find((part) => part.kind === 'result');
  const changes = result && readCallEnd(result).changes;
  if (changes) log.add(frame(`${label} changed`, marked(diffRows(changes))));
}
