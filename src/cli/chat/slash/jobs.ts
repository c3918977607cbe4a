import { hasCode } from '../../../base/errors.js';
import type { OpenCall, RuntimeApi } from '../../../client/index.js';
import { type Call, ConversationView, lastLine } from '../../../view/index.js';
import { countsText } from '../../../view/script-summary.js';
import { approvalLabel, briefArguments, callLabel, runTime } from '../../output/call-text.js';
import { usageError } from '../../output/report.js';
import { outsideScripts } from '../../output/script-text.js';
import { bold, dim } from '../../output/style.js';
import { count, oneLine } from '../../output/terminal.js';
import { safe } from '../display/layout.js';
import { foldedLines } from '../display/script.js';
import { cancel } from './calls.js';
import type { CommandContext } from './context.js';

/** The most jobs that `/jobs` lists, and the most calls beneath one script or one sub-agent. */
const LISTED_JOBS = 100;
const LISTED_BENEATH = 15;
/** How much of each job's output `/jobs` prints. */
const JOB_LINES = 8;
/** How many of a sub-agent's last boxes are read for its latest words, and how many levels of sub-agents are listed. */
const CHILD_BOXES = 40;
const CHILD_LEVELS = 2;

type Reader = Pick<RuntimeApi, 'events'>;

export async function jobs(context: CommandContext, text: string): Promise<void> {
  const [, number] = /^cancel\b\s*(.*)$/s.exec(text) ?? [];
  if (number !== undefined) return cancel(context, number);
  if (text) throw usageError('/jobs lists the jobs, and /jobs cancel N ends one.');
  const { chat, view, log, link } = context;
  const lines = await listLines(link.runtime, chat.status().calls, view, 0);
  if (lines.length > 0) log.add(() => lines);
  log.note(lines.length > 0 ? '/cancel N ends one job, and /stop ends them all.' : 'No job is running.');
}

async function listLines(
  runtime: Reader,
  open: readonly OpenCall[],
  view: ConversationView,
  level: number,
): Promise<string[]> {
  const calls = outsideScripts(open);
  const most = level === 0 ? LISTED_JOBS : LISTED_BENEATH;
  const lines: string[] = [];
  for (const call of calls.slice(0, most)) {
    const [head = '', ...output] = jobLines(call, view.calls.get(call.callId), level);
    const child = level < CHILD_LEVELS ? call.deferred?.child : undefined;
    // A sub-agent's own output only repeats what its conversation has said.
    if (head) lines.push(head, ...(child === undefined ? output : await childLines(runtime, child, level + 1)));
  }
  return calls.length > most ? [...lines, dim(`… and ${count(calls.length - most, 'more job')}`)] : lines;
}

/** A sub-agent's calls have no number here, because `/cancel` would take that for one of this conversation's. */
function jobLines(open: OpenCall, call: Call | undefined, level: number): string[] {
  if (open.approval) return level === 0 ? [`${bold(approvalLabel(open))} waits for approval`] : [];
  if (open.question) return level === 0 ? [`${bold(approvalLabel(open))} asks: ${oneLine(open.question.text)}`] : [];
  const label = level === 0 ? callLabel(open) : oneLine(open.name);
  const waiting = open.deferred && (open.deferred.child ? `, in ${safe(open.deferred.child)}` : ', deferred');
  const age = runTime(open.calledAt, open, Date.now());
  const about = open.script ? countsText(open.script, call?.script) : briefArguments(call ?? open);
  return [
    `${bold(label)} ${age}${waiting ?? ''} ${about}`,
    ...lastLines(call?.output?.trimEnd() || call?.progress.slice(-JOB_LINES).join('\n')).map((line) => `  ${line}`),
    ...(call?.script && level === 0 ? foldedLines(call.script, LISTED_BENEATH) : []),
  ];
}

/** What a sub-agent has last said, and its own jobs. */
async function childLines(runtime: Reader, id: string, level: number): Promise<string[]> {
  const view = new ConversationView();
  try {
    for await (const event of await runtime.events(id, { last: CHILD_BOXES })) {
      view.apply(event);
      if (view.status) break;
    }
  } catch (error) {
    // Its parent makes it a moment after the call is listed.
    if (!hasCode(error, 'not_found')) throw error;
  }
  const words = view.draft || view.entries.findLast(({ kind }) => kind === 'agent')?.box.contents;
  const own = await listLines(runtime, view.status?.calls ?? [], view, level);
  return [...lastLines(words?.trim()), ...own].map((line) => `  ${line}`);
}

function lastLines(text: string | undefined): string[] {
  return (text ? text.split('\n').slice(-JOB_LINES) : []).map((line) => dim(safe(lastLine(line))));
}
