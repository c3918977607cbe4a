import { homedir } from 'node:os';
import type { Attachment } from '../../../client/index.js';
import { usageError } from '../../output/report.js';
import { count } from '../../output/terminal.js';
import { ownCommandIn } from '../own-commands.js';
import { answer, decline } from './answers.js';
import { approve, cancel, deny, edit, stop } from './calls.js';
import type { CommandContext } from './context.js';
import { compact, resume, startNew } from './conversations.js';
import { help } from './help.js';
import { prepareInput } from './input.js';
import { jobs } from './jobs.js';
import { model } from './model.js';
import { always, rules } from './rules.js';
import { schedules } from './schedules.js';
import { show } from './show.js';
import { invokeSkill } from './skills.js';
import { diff, redo, undo } from './undo.js';

interface SlashCommand {
  readonly name: string;
  readonly takes?: string;
  readonly does: string;
  run(context: CommandContext, argument: string): unknown;
}

export const COMMANDS: readonly SlashCommand[] = [
  {
    name: 'help',
    takes: '[TOPIC]',
    does: 'list the commands and keys, or explain one topic',
    run: (context, topic) => help(context, topic, COMMANDS),
  },
  { name: 'jobs', does: 'list the jobs, with their latest output', run: jobs },
  { name: 'cancel', takes: 'N', does: 'end job N, and leave the others running', run: cancel },
  {
    name: 'input',
    takes: 'N [TEXT]',
    does: 'type into command N; it is not stored',
    run: (context, argument) => prepareInput(context, argument)(),
  },
  { name: 'stop', does: 'end the turn and every job', run: stop },
  { name: 'approve', takes: '[all] N', does: "let call N run, or all its script's calls to that tool", run: approve },
  { name: 'always', takes: 'N', does: 'approve, and always allow that command in this project', run: always },
  { name: 'deny', takes: '[all] N [REASON]', does: "refuse call N, or all its script's calls to that tool", run: deny },
  { name: 'edit', takes: 'N', does: "change call N's input, and approve it with that", run: edit },
  { name: 'answer', takes: 'N TEXT', does: 'answer the question of call N', run: answer },
  { name: 'decline', takes: 'N [REASON]', does: 'give no answer to the question of call N', run: decline },
  { name: 'rules', does: 'list what is always allowed; /rules remove RULE', run: rules },
  { name: 'schedules', does: 'list the schedules; /schedules remove ID', run: schedules },
  { name: 'show', takes: 'N', does: "print call N's arguments, output and changes", run: show },
  { name: 'diff', takes: '[PATH]', does: 'show what this conversation has changed in your files', run: diff },
  { name: 'undo', takes: '[all]', does: "take back the last exchange's changes; it asks first", run: undo },
  { name: 'redo', does: 'take back the last undo', run: redo },
  { name: 'model', takes: '[NAME] [EFFORT]', does: 'list the models, or switch', run: model },
  { name: 'new', does: 'start a new conversation; the jobs of this one go on', run: startNew },
  { name: 'resume', takes: '[WORDS or ID]', does: 'go to an earlier conversation', run: resume },
  { name: 'compact', does: 'have the history summarised, so that requests are smaller', run: compact },
  { name: 'attach', takes: 'FILE', does: 'add an image, a PDF or a text file to the next message', run: attach },
  { name: 'retry', does: 'try a failed turn again now', run: retry },
  { name: 'budget', takes: 'TOKENS', does: "set the conversation's budget", run: setBudget },
  { name: 'detach', does: 'take attached files off; with none, leave', run: detach },
  { name: 'quit', does: 'leave; the jobs go on', run: (context) => context.leave() },
  { name: 'calls', does: 'the same as /jobs', run: jobs },
];

/** `mentioned` gives the files that the line names with `@`. */
type LineAction = (context: CommandContext, mentioned: () => Promise<string[]>) => unknown;

/** Returns undefined for a message, which may well start with a path such as /etc/hosts. */
export function commandIn(line: string): LineAction | undefined {
  const [, name, argument = ''] = /^\/([\p{L}\p{M}\p{N}_-]+)(?:\s+(.*))?$/su.exec(line) ?? [];
  if (name === undefined) return undefined;
  return async (context, mentioned) => {
    const command = COMMANDS.find((known) => known.name === name.toLowerCase());
    if (command) return command.run(context, argument);
    try {
      if (await invokeSkill(context, name.normalize().toLowerCase(), argument, await mentioned())) return;
    } catch (error) {
      // A skill's line is a message, whose words must not be lost.
      context.fill(line);
      throw error;
    }
    throw usageError(`There is no command /${name}. See /help, or write //${name} to send it as text.`);
  };
}

/** The text to send for a line that is no command. A second `/`, or a `\` before `!`, only keeps it from being one. */
export function messageIn(line: string): string {
  const rest = line.slice(1);
  return (line.startsWith('/') && commandIn(rest)) || (line.startsWith('\\') && ownCommandIn(rest)) ? rest : line;
}

/** The line that sends this message. */
export function asTyped(message: string): string {
  if (ownCommandIn(message)) return `\\${message}`;
  return commandIn(message) ? `/${message}` : message;
}

async function attach({ attachments }: CommandContext, typed: string): Promise<void> {
  if (!typed) throw usageError('Name the file: /attach FILE');
  // A terminal quotes or escapes the path of a file that is dropped on it.
  const path = /^(['"])(.*)\1$/.exec(typed)?.[2] ?? typed.replace(/\\([ ()'&])/g, '$1');
  attachments.push(...(await readFiles([path.replace(/^~(?=\/)/, homedir)])));
}

/** The checks of a file need much of the library, so they are loaded only if there is one. */
export async function readFiles(paths: readonly string[]): Promise<Attachment[]> {
  return Promise.all(paths.map(async (path) => (await import('../../host/input.js')).readAttachmentFile(path)));
}

function detach(context: CommandContext): void {
  const files = context.attachments.splice(0).length + context.ownCommands.withhold();
  if (files === 0) context.leave();
  else context.log.note(`Took ${count(files, 'file')} off the next message. Another /detach leaves the chat.`);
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
