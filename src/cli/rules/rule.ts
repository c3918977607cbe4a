import { z } from 'zod';
import {
  type Permission,
  type PermissionFields,
  permissionsOf,
  SANDBOX_PERMISSIONS,
} from '../../tools/standard/shell/permissions.js';
import { usageError } from '../output/report.js';
import { simpleCommand, type Word } from './simple-command.js';

/** A rule with this before its words covers one command. Any other covers every command that starts with its words. */
const EXACTLY = 'exactly:';
/** A rule that starts with a list such as `[git, network]` allows only those. One with no list lets a command leave the sandbox. */
const LIST = /^[ \t]*(?:\[([a-z, ]*)\][ \t]*)?/;

const asked = z.boolean().nullish().transform(Boolean);
const ShellCall = z.object({
  command: z.string(),
  workdir: z.string().optional(),
  unsandboxed: asked,
  write: asked,
  git: asked,
  network: asked,
});

/** The shell's input, as far as a rule depends on it. */
export interface ShellCommand extends PermissionFields {
  readonly command: string;
  readonly workdir?: string;
}

interface OpenCall {
  readonly name: string;
  readonly arguments: string;
}

interface Rule {
  readonly words: readonly Word[];
  readonly exact: boolean;
  readonly allows: readonly Permission[];
}

/** Returns nothing if the line is no rule. */
export function readRule(line: string): Rule | undefined {
  const [start = '', list] = LIST.exec(line) ?? [];
  const allows = list === undefined ? (['unsandboxed'] as const) : permissionsIn(list);
  const text = line.slice(start.length);
  const exact = text.startsWith(EXACTLY);
  const words = simpleCommand(exact ? text.slice(EXACTLY.length) : text);
  return words && allows && { words, exact, allows };
}

/** The rule with single spaces between its words. Throws `invalid_argument` if it could never cover a command. */
export function checkRule(rule: string): string {
  const read = readRule(rule);
  if (read) return textOf(read);
  throw usageError(
    `${JSON.stringify(rule)} is not a rule. A rule is the first words of one simple command, such as "npm test", or ` +
      `"${EXACTLY}" and a whole one. It has no wildcard, variable, pipe or redirection. To keep the command in the ` +
      `sandbox, start with what it may have out of ${SANDBOX_PERMISSIONS.join(', ')}, as in "[git, network] git pull".`,
  );
}

/** The first of the rules that covers the command and all that it asks for, if it is one simple command. */
export function ruleFor(call: ShellCommand, rules: readonly string[]): string | undefined {
  const given = simpleCommand(call.command);
  return rules.find((rule) => {
    const read = readRule(rule);
    if (!given || !read?.words.every(({ value }, at) => value === given[at]?.value)) return false;
    const isAllowed = (name: Permission) => read.allows.includes(name) || read.allows.includes('unsandboxed');
    if (!permissionsOf(call).every(isAllowed)) return false;
    return !read.exact || (given.length === read.words.length && runsAtTop(call));
  });
}

/** The rule to offer for a call that awaits approval. It covers that command with what it asks for, and no more. */
export function suggestRule(call: OpenCall): string | undefined {
  const input = commandOf(call);
  const words = input && runsAtTop(input) ? simpleCommand(input.command) : undefined;
  return input && words && textOf({ words, exact: true, allows: permissionsOf(input) });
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
    const input = name === 'shell' ? ShellCall.parse(JSON.parse(json)) : undefined;
    return input && permissionsOf(input).length > 0 ? input : undefined;
  } catch {
    return undefined;
  }
}

function permissionsIn(list: string): Permission[] | undefined {
  const named = new Set(list.trim().split(/[, ]+/));
  const known = SANDBOX_PERMISSIONS.filter((name) => named.has(name));
  return known.length === named.size ? known : undefined;
}

function textOf({ words, exact, allows }: Rule): string {
  const list = allows.includes('unsandboxed') ? [] : [`[${allows.join(', ')}]`];
  return [...list, ...(exact ? [EXACTLY] : []), ...words.map(({ typed }) => typed)].join(' ');
}
