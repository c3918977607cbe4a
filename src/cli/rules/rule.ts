import { basename } from 'node:path';
import { z } from 'zod';
import { usageError } from '../output/report.js';
import { simpleCommand, type Word } from './simple-command.js';

const anyOf = (names: string) => new RegExp(`^(${names.trim().split(/\s+/).join('|')})[\\d.]*$`, 'i');

/** These run a command that is among their arguments, so no prefix of theirs says what will run. */
const WRAPPERS = anyOf(`
  sudo doas su runuser pkexec env eval exec command builtin trap xargs parallel nohup nice ionice setsid stdbuf timeout
  time watch flock chroot nsenter unshare strace busybox script ssh find awk gawk sed jobs compgen mapfile readarray`);
/** These run the script or the package that is named next. */
const INTERPRETERS = anyOf(`
  sh bash dash zsh ksh csh tcsh fish pwsh source \\. node nodejs tsx ts-node python pypy ruby perl php lua Rscript java
  osascript npx pnpx bunx uvx`);
/** These do very different things, depending on the next word. */
const TOOLBOXES = anyOf(`
  git gh npm pnpm yarn bun deno pip pipx uv poetry conda cargo go dotnet bundle gem docker podman kubectl apt apt-get
  brew systemctl aws gcloud az terraform`);
/** Subcommands that need one more word to say what will run. */
const OPEN_SUBCOMMANDS = anyOf('run run-script exec x dlx tool compose -m');
const SUBCOMMAND = /^[a-z][\w:-]*$/i;

const ShellCall = z.object({ command: z.string(), unsandboxed: z.literal(true) });

/** The rule with single spaces between its words. Throws `invalid_argument` if it could never cover a command. */
export function checkRule(rule: string): string {
  const words = simpleCommand(rule);
  if (words) return textOf(words);
  throw usageError(
    `${JSON.stringify(rule)} is not a rule. A rule is the first words of one simple command, such as "npm test", ` +
      'with no wildcard, variable, pipe or redirection.',
  );
}

/** The first of the rules whose words are the first words of the command, if that is one simple command. */
export function ruleFor(command: string, rules: readonly string[]): string | undefined {
  const words = simpleCommand(command);
  return words && rules.find((rule) => simpleCommand(rule)?.every(({ value }, at) => value === words[at]?.value));
}

/** The rule to offer for a call that awaits approval, if there is one that covers it and not much else. */
export function suggestRule(call: { readonly name: string; readonly arguments: string }): string | undefined {
  const words = call.name === 'shell' ? simpleCommand(commandOf(call.arguments)) : undefined;
  const length = words && prefixLength(words.map(({ value }) => value));
  return words && length ? textOf(words.slice(0, length)) : undefined;
}

/** How many words say what the command does. */
function prefixLength(words: readonly string[]): number | undefined {
  const [path = '', second = '', third = ''] = words;
  const program = basename(path);
  if (WRAPPERS.test(program)) return undefined;
  if (!INTERPRETERS.test(program) && !TOOLBOXES.test(program)) return SUBCOMMAND.test(second) ? 2 : words.length;
  if (OPEN_SUBCOMMANDS.test(second)) return isSpecific(third) ? 3 : undefined;
  return isSpecific(second) ? 2 : undefined;
}

function isSpecific(word: string): boolean {
  const name = basename(word);
  return /^[^+-]/.test(word) && ![WRAPPERS, INTERPRETERS, TOOLBOXES, OPEN_SUBCOMMANDS].some((kind) => kind.test(name));
}

function commandOf(json: string): string {
  try {
    return ShellCall.parse(JSON.parse(json)).command;
  } catch {
    return '';
  }
}

function textOf(words: readonly Word[]): string {
  return words.map(({ typed }) => typed).join(' ');
}
