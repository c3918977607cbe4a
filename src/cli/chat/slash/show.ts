import { type Call, ConversationView, resultText, type Script } from '../../../view/index.js';
import { countsText } from '../../../view/script-summary.js';
import { breakCodeLines } from '../../../view/text/code-lines.js';
import { approvalLabel, callLabel, isNamed, questionText, wholeArguments } from '../../output/call-text.js';
import { diffRows } from '../../output/diff.js';
import { usageError } from '../../output/report.js';
import { count } from '../../output/terminal.js';
import { marked, verbatim } from '../display/layout.js';
import { frame, type Log } from '../display/log.js';
import { foldedLines } from '../display/script.js';
import type { CommandContext } from './context.js';

/** The most of a result that `/show` prints. */
const SHOWN_CHARS = 100_000;
/** The most calls of a script that it lists, and the most whose changes it prints. */
const SHOWN_CALLS = 100;

export async function show(context: CommandContext, text: string): Promise<void> {
  const { log, view } = context;
  const number = text.replace(/^#/, '');
  if (!number) throw usageError('Name the call: /show N');
  const known = findIn(view, number);
  const showProposal = (label: string) => {
    const changes = known?.approval?.preview?.changes ?? [];
    if (changes.length > 0) log.add(frame(`${label} would change`, marked(diffRows(changes, { proposed: true }))));
  };
  if (known?.question) return log.add(frame(`${approvalLabel(known)} asks`, verbatim(questionText(known.question))));
  // A sub-agent's call is in another history. The view has its arguments while it waits for approval.
  if (known?.approval && known.conversationId !== undefined) {
    log.add(frame(approvalLabel(known), verbatim(wholeArguments(known.approval.arguments))));
    return showProposal(callLabel(known));
  }
  const call = known?.arguments === undefined ? findIn(await wholeHistory(context), number) : known;
  if (call?.arguments === undefined) throw usageError(`There is no call ${number}.`);
  const label = callLabel(call);
  log.add(frame(label, verbatim(wholeArguments(call.arguments, call.script && breakCodeLines))));
  showProposal(label);
  if (call.script) showCalls(log, label, call.script, call.result?.script ?? known?.script?.counts);
  const output = [...call.progress, call.result ? resultText(call.result) : (known?.output ?? '')].join('\n').trimEnd();
  if (output) log.add(frame(`${label} said`, verbatim(output.slice(-SHOWN_CHARS))));
  const left = output.length - SHOWN_CHARS;
  if (left > 0) log.note(`That leaves out the first ${count(left, 'character')}. \`meanwhile export\` has them.`);
  showChanges(log, call);
}

function findIn(view: ConversationView, number: string): Call | undefined {
  return [...view.calls.values()].find((call) => isNamed(call, number));
}

/** The chat's own view leaves out the start of a long history. */
async function wholeHistory({ chat }: CommandContext): Promise<ConversationView> {
  const view = new ConversationView();
  for (const box of await chat.boxes()) view.apply({ type: 'box', box, time: { from: 0, to: 0 } });
  return view;
}

function showCalls(log: Log, label: string, script: Script, counts = script.counts): void {
  const lines = foldedLines(script, SHOWN_CALLS).map((line) => line.trimStart());
  log.add(frame(`${label} made ${countsText(counts, script)}`, () => lines));
  const changing = script.calls.filter(({ result }) => result?.changes);
  for (const call of changing.slice(0, SHOWN_CALLS)) showChanges(log, call);
  if (counts.calls > SHOWN_CALLS) log.note('That is a selection. /show N prints any call, and `meanwhile export` all.');
}

function showChanges(log: Log, call: Call): void {
  const changes = call.result?.changes;
  if (changes) log.add(frame(`${callLabel(call)} changed`, marked(diffRows(changes))));
}
