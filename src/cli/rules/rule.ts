import { z } from 'zod';
import { usageError } from '../output/report.js';
import { simpleCommand, type Word } from './simple-command.js';

/** A rule that starts with this covers one command. Any other covers every command that starts with its words. */
const EXACTLY = 'exactly:';

const ShellCall = z.object({ command: z.string(), workdir: z.string().optional(), unsandboxed: z.literal(true) });

/** The shell's input, as far as a rule depends on it. */
export interface ShellCommand {
  readonly command: string;
  readonly workdir?: string;
}

interface OpenCall {
  readonly name: string;
  readonly arguments: string;
}

/** A rule's words, or nothing if the line is no rule. */
export function readRule(rule: string): { readonly words: Word[]; readonly exact: boolean } | undefined {
  const text = rule.replace(/^[ \t]+/, '');
  const exact = text.startsWith(EXACTLY);
  const words = simpleCommand(exact ? text.slice(EXACTLY.length) : text);
  return words && { words, exact };
}

/** The rule with single spaces between its words. Throws `invalid_argument` if it could never cover a command. */
export function checkRule(rule: string): string {
  const read = readRule(rule);
  if (read) return textOf(read.words, read.exact);
  throw usageError(
    `${JSON.stringify(rule)} is not a rule. A rule is the first words of one simple command, such as "npm test", or ` +
      `"${EXACTLY}" and a whole one. It has no wildcard, variable, pipe or redirection.`,
  );
}

/** The first of the rules that covers the command, if that is one simple command. */
export function ruleFor(call: ShellCommand, rules: readonly string[]): string | undefined {
  const given = simpleCommand(call.command);
  return rules.find((rule) => {
    const read = readRule(rule);
    if (!given || !read?.words.every(({ value }, at) => value === given[at]?.value)) return false;
    return !read.exact || (given.length === read.words.length && runsAtTop(call));
  });
}

/** The rule to offer for a call that awaits approval. It covers that command and no other. */
export function suggestRule(call: OpenCall): string | undefined {
  const input = commandOf(call);
  const words = input && runsAtTop(input) ? simpleCommand(input.command) : undefined;
  return words && textOf(words, true);
}

/** Whether the rule covers a call that awaits approval. */
export function covers(rule: string, call: OpenCall): boolean {
  const input = commandOf(call);
  return input !== undefined && ruleFor(input, [rule]) !== undefined;
}

/** In another folder, the same words name other files. */
function runsAtTop({ workdir = '' }: ShellCommand): boolean {
  return /^(\.\/?)?$/.test(workdir);
}

function commandOf({ name, arguments: json }: OpenCall): ShellCommand | undefined {
  try {
    return name === 'shell' ? ShellCall.parse(JSON.parse(json)) : undefined;
  } catch {
    return undefined;
  }
}

function textOf(words: readonly Word[], exact: boolean): string {
  return [...(exact ? [EXACTLY] : []), ...words.map(({ typed }) => typed)].join(' ');
}
