import { homedir } from 'node:os';
import type { Attachment, Conversation, OpenCall } from '../../index.js';
import { readToolBox } from '../../state/index.js';
import { readAttachmentFile } from '../host/input.js';
import { userName } from '../host/user.js';
import { approvalLabel, callLabel, callNumber, isNamed, wholeArguments } from '../output/call-text.js';
import { usageError } from '../output/report.js';
import { duration } from '../output/terminal.js';
import { count, prose } from './layout.js';
import { frame, type Log } from './log.js';

/** The most of a result that `/show` prints. */
const SHOWN_CHARS = 100_000;

/** What a command can act on. */
export interface CommandContext {
  readonly chat: Conversation;
  readonly log: Log;
  /** The files that go with the next message. */
  readonly attachments: Attachment[];
  leave(): void;
}

interface SlashCommand {
  readonly name: string;
  readonly takes?: string;
  readonly does: string;
  run(context: CommandContext, argument: string): unknown;
}

const KEYS = [
  ['Enter', 'send, even while the model or a tool is at work'],
  ['Ctrl+J, Alt+Enter', 'start a new line'],
  ['Up, Down', 'recall earlier messages'],
  ['Tab', 'complete a command or a path'],
  ['Esc', 'stop the model and every tool'],
  ['Ctrl+C', 'clear the line; on an empty one, leave'],
];

export const COMMANDS: readonly SlashCommand[] = [
  { name: 'help', does: 'list the commands and keys', run: help },
  { name: 'attach', takes: 'FILE', does: 'add an image or a text file to the next message', run: attach },
  { name: 'detach', does: 'take those files off again', run: ({ attachments }) => attachments.splice(0) },
  { name: 'approve', takes: 'N', does: 'let call N run', run: (context, text) => decide(context, text, true) },
  { name: 'deny', takes: 'N [REASON]', does: 'refuse call N', run: (context, text) => decide(context, text, false) },
  { name: 'cancel', takes: 'N', does: 'end call N, and leave the others running', run: cancel },
  { name: 'calls', does: 'list the open calls', run: listCalls },
  { name: 'show', takes: 'N', does: "print call N's arguments, progress and result", run: show },
  { name: 'retry', does: 'try a failed turn again now', run: retry },
  { name: 'budget', takes: 'TOKENS', does: "set the conversation's budget", run: setBudget },
  { name: 'quit', does: 'leave; the conversation is kept', run: (context) => context.leave() },
];

/** Returns undefined for a message, which may well start with a path such as /etc/hosts. */
export function commandIn(line: string): ((context: CommandContext) => unknown) | undefined {
  const [, name, argument = ''] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(line) ?? [];
  if (name === undefined) return undefined;
  return (context) => {
    const command = COMMANDS.find((known) => known.name === name.toLowerCase());
    if (!command) throw usageError(`There is no command /${name}. See /help, or write //${name} to send it as text.`);
    return command.run(context, argument);
  };
}

function help({ log }: CommandContext): void {
  const table = (rows: string[][]) => rows.map(([left = '', right]) => `  ${left.padEnd(20)}${right}`).join('\n');
  const commands = COMMANDS.map(({ name, takes = '', does }) => [`/${name} ${takes}`, does]);
  log.add(prose(`${table(commands)}\n\n${table(KEYS)}`));
}

async function attach({ attachments }: CommandContext, typed: string): Promise<void> {
  if (!typed) throw usageError('Name the file: /attach FILE');
  // A terminal quotes or escapes the path of a file that is dropped on it.
  const path = /^(['"])(.*)\1$/.exec(typed)?.[2] ?? typed.replace(/\\([ ()'&])/g, '$1');
  attachments.push(await readAttachmentFile(path.replace(/^~(?=\/)/, homedir)));
}

/** The user must always give the number. Otherwise a decision could apply to a call that came while they typed. */
function findNamedCall(command: string, calls: readonly OpenCall[], text: string): { call: OpenCall; rest: string } {
  const [, number = '', rest = ''] = /^(\S+)(?:\s+(.*))?$/s.exec(text) ?? [];
  const [call, ...others] = calls.filter((open) => isNamed(open, number));
  if (call && others.length === 0) return { call, rest };
  // Two sub-agents' calls can share a number by chance. Then only the whole ID tells them apart.
  const choices = calls.map((open) => `/${command} ${call ? open.callId : callNumber(open)} (${open.name})`);
  throw usageError(calls.length > 0 ? `Name the call: ${choices.join(', ')}` : `There is no call to ${command}.`);
}

async function decide({ chat, log }: CommandContext, text: string, approved: boolean): Promise<void> {
  const undecided = chat.status().calls.filter(({ approval }) => approval);
  const { call, rest } = findNamedCall(approved ? 'approve' : 'deny', undecided, text);
  if (approved && rest) throw usageError('/approve takes one number and nothing else. Nothing was approved.');
  const decided = await chat.decide(call.callId, approved, rest || undefined, { by: userName() });
  if (decided && approved) log.note(`You approved ${callLabel(call)}.`);
}

async function cancel({ chat }: CommandContext, text: string): Promise<void> {
  const own = chat.status().calls.filter(({ conversationId }) => conversationId === undefined);
  await chat.cancel(findNamedCall('cancel', own, text).call.callId);
}

function listCalls({ chat, log }: CommandContext): void {
  const lines = chat.status().calls.map((call) => {
    if (call.approval) return `${approvalLabel(call)}: waits for approval`;
    const waiting = call.deferred && (call.deferred.child ? `, in ${call.deferred.child}` : ', deferred');
    return `${callLabel(call)}: ${duration(Date.now() - call.calledAt)}${waiting ?? ''}`;
  });
  log.note(lines.join('\n') || 'No call is open.');
}

async function show({ chat, log }: CommandContext, text: string): Promise<void> {
  const number = text.replace(/^#/, '');
  // A sub-agent's call is in another history. The status has its arguments while it waits for approval.
  const ofChild = chat.status().calls.find((open) => open.conversationId !== undefined && isNamed(open, number));
  if (ofChild?.approval) return log.add(frame(approvalLabel(ofChild), wholeArguments(ofChild.approval.arguments)));
  const parts = (await chat.boxes()).flatMap((box) => readToolBox(box) ?? []);
  const [call, ...later] = parts.filter((part) => isNamed(part, number));
  if (call?.kind !== 'call') throw usageError(number ? `There is no call ${number}.` : 'Name the call: /show N');
  const label = callLabel(call);
  log.add(frame(label, wholeArguments(call.arguments)));
  if (later.length === 0) return;
  const output = later.map((part) => ('text' in part ? part.text : 'message' in part ? part.message : '')).join('\n');
  log.add(frame(`${label} said`, output.slice(-SHOWN_CHARS).trimEnd()));
  const left = output.length - SHOWN_CHARS;
  if (left > 0) log.note(`That leaves out the first ${count(left, 'character')}. \`meanwhile export\` has them.`);
}

async function retry({ chat }: CommandContext): Promise<void> {
  const status = chat.status();
  if (!status.stall && !status.retry) throw usageError('There is no failed turn to retry.');
  await chat.retry();
}

async function setBudget({ chat, log }: CommandContext, text: string): Promise<void> {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw usageError('Give a whole number of tokens, such as /budget 500000');
  await chat.update({ budget: { tokens: Number(text) } });
  log.note(`The budget is now ${count(Number(text), 'token')} in all.`);
}
