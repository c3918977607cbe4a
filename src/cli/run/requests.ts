import type { OpenCall } from '../../index.js';
import type { StoreFlags } from '../host/flags.js';
import { approvalLabel, callNumber, questionText } from '../output/call-text.js';
import { approvalRows, stderrLines } from '../output/diff.js';
import { commandLine } from '../output/report.js';
import { note } from '../output/terminal.js';

/** A script can ask thousands of times at once. */
const SHOWN_REQUESTS = 3;

/** Prints the first few requests that wait for a person, each with the command that responds to it. */
export function noteRequests(id: string, calls: readonly OpenCall[], flags: StoreFlags): void {
  for (const call of calls.filter(({ approval, question }) => approval ?? question).slice(0, SHOWN_REQUESTS)) {
    const { approval, question } = call;
    const command = (verb: string) => commandLine([verb, id, callNumber(call)], flags);
    note(`${approvalLabel(call)} ${question ? 'asks' : 'needs approval'}:`);
    if (question) note(`${questionText(question).replace(/^/gm, '│ ')}\nTo answer: ${command('answer')} TEXT`);
    if (!approval) continue;
    process.stderr.write(stderrLines(approvalRows(call.name, approval), '│ '));
    note(`To decide: ${command('approve')}, or the same with deny`);
  }
}
