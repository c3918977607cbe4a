import { usageError } from '../../output/report.js';
import { prefixed, prose } from '../display/layout.js';
import type { CommandContext } from './context.js';
import { skillCommands } from './skills.js';

const KEYS = [
  ['Enter', 'send, even while the model or a tool is at work'],
  ['@PATH', 'send a file of the project with the message'],
  ['!COMMAND', 'run it yourself; its output goes with your next message'],
  ['!!COMMAND', 'run it yourself, and keep it from the model'],
  ['Ctrl+J, Alt+Enter', 'start a new line'],
  ['Up, Down', 'recall earlier messages'],
  ['Tab', 'complete a command or a path'],
  ['Esc', 'stop the model; the jobs go on'],
  ['Ctrl+C', 'clear the line; on an empty one, leave'],
  ['Ctrl+D', 'leave; the jobs go on'],
];

/** The paragraphs of each topic. */
const TOPICS: Readonly<Record<string, readonly string[]>> = {
  typing: [
    'A backslash before Enter also starts a new line. A paste keeps its lines, and is not sent until you press Enter. ' +
      'Ctrl+A, E, K, U, W and Y edit the line, as in a shell.',
    'A line that starts with a path, such as /etc/hosts, is a message. To send /word as text, write //word. ' +
      'To send a message that starts with !, write \\!.',
    'A !COMMAND runs in your shell, outside the sandbox and with no input. It runs in the workspace, or with --server ' +
      'in your current folder. Esc ends the command, and so does leaving the chat.',
    'Your next message takes along your last 10 commands, each with the first 8,000 and the last 16,000 characters of ' +
      'its output. /detach keeps those commands from the model.',
    'Typing @ offers the files that git does not ignore. Write a path with spaces as @"my notes.md". A path outside the ' +
      'workspace stays text, so that pasted text cannot send your other files. Use /attach for such a file.',
  ],
  screen: [
    'The line above your input shows the model and the effort of the next turn, the share of its context that is in ' +
      'use, and the rate limits once the provider has reported them. The footer has the tokens of the whole conversation.',
    'A message that you send while the model writes shows as queued until it is in the history. ' +
      "A job's time leaves out its wait for approval.",
    'The log has the first 40 lines of the diff of each file, and /show prints the rest. A conversation that you ' +
      'continue opens at its last 100 to 200 boxes, and "meanwhile export" prints all of them.',
    'The bell rings when a call needs you, and when a job that ran for 3 seconds or more ends by itself.',
    'Control characters are shown as escapes, and a link is shown with its address. NO_COLOR turns colour off. ' +
      'Resizing the window keeps the scrollback, but a few lines at the top edge may then appear twice.',
  ],
  jobs: [
    "/jobs lists each open call with the last 8 lines of its output. For a sub-agent, it lists the sub-agent's latest " +
      "words and jobs. /show N prints a call's arguments, its diffs and the last 100,000 characters of its output.",
    '/input N TEXT answers the prompt of an interactive command. /input N alone asks on a line that hides what you type.',
    'Each call of a script has a number, which works with /cancel, /show and /approve. /show with the number of the ' +
      'script itself prints all of its code, and up to 100 of its calls.',
  ],
  approvals: [
    "Only a command with the call's number lets a call run, so no key that you happen to be typing can approve it. " +
      "A sub-agent's call has a number such as 9f2c/1. The history records each decision with your system user's name.",
    "/edit N puts the call's input into the input line. Change the input and press Enter to approve the call with it.",
    '/always N is offered for one simple shell command. Its rule covers exactly that command, at the top of the ' +
      "workspace, and also approves a script's waiting calls that match. With --server, the server keeps the rule.",
    '/approve all N also covers the calls that the script has yet to make, whatever their arguments, so read the ' +
      "script's code first. The code of a sub-agent's script is only in the sub-agent's own conversation.",
  ],
  questions: [
    'If the only open question is one that the model asked, the next line that you type is the answer. ' +
      'Any other question takes /answer N TEXT. Where the choices are numbered, a number picks a choice.',
    "For an MCP server's form, /answer N alone puts the required fields into the input line, as JSON to fill in.",
  ],
  conversations: [
    '/new starts a conversation with the same agent, tools, model and budget. ' +
      "/resume lists this project's conversations, which you can search by their titles and messages.",
    "/model switches this conversation from its next turn, and /model default returns to the agent's settings. " +
      '/model takes only the names that Codex lists, while the flag --model takes any name.',
    '/compact deletes nothing, and the jobs go on. A message ends a stall as /retry does, unless the stall is "restored".',
  ],
};

/** Lists the commands, skills and keys, or else prints one topic. */
export async function help(
  { log, workspace }: CommandContext,
  topic: string,
  commands: readonly { name: string; takes?: string; does: string }[],
): Promise<void> {
  const more = `/help TOPIC explains one of these: ${Object.keys(TOPICS).join(', ')}.`;
  if (topic) {
    const [, paragraphs] = Object.entries(TOPICS).find(([name]) => name === topic.toLowerCase()) ?? [];
    if (!paragraphs) throw usageError(`There is no such topic. ${more}`);
    log.add(prefixed('  ', prose(paragraphs.join('\n\n'))));
    return;
  }
  const all = [...commands, ...(await skillCommands(workspace, commands))];
  for (const table of [all.map(({ name, takes = '', does }) => [`/${name} ${takes}`, does]), KEYS]) {
    const rows = table.map(([left = '', right = '']) => prefixed(`  ${`${left} `.padEnd(24)}`, prose(right)));
    log.add((width) => rows.flatMap((draw) => draw(width)));
  }
  log.add(prefixed('  ', prose(more)));
}
