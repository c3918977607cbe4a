// Notes for the model about what the sandbox has done. Its own errors do not say that it was the cause.
import { relative } from 'node:path';
import { OWN_LOOPBACK } from '../../../codex/process/sandbox.js';
import type { Access } from '../access/access.js';
import { homes } from '../access/home.js';
import { contains, existing, isInAny } from '../access/paths.js';

const READ_ONLY = /read-only file system|\bEROFS\b|resource busy|\bEBUSY\b/i;
const DENIED = /permission denied|operation not permitted|\bEACCES\b|\bEPERM\b/i;
const LOCKED = /could not lock config file/;
const MISSING = /no such file|not found|cannot find|\bENOENT\b/i;
const OFFLINE =
  /could(n't| not) resolve|name resolution|name or service not known|network is unreachable|dial (tcp|udp).*lookup|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b/i;
const NOT_LISTENING = /connection refused|could(n't| not) connect|failed to connect|ECONNREFUSED|CONNECTION_REFUSED/i;
const LOCAL = /localhost|127\.0\.0\.1|0\.0\.0\.0|::1\b/;
/** With `-s`, curl says nothing else. */
const CURL_NOT_CONNECTED = 7;
const IN_GIT = /\.git\b|\bgit\b/;
const GIT_SETTINGS = /config file|\.git\/(config|hooks|info|modules|worktrees)(?![\w/.-]*\.lock)/;

/** The end of the output of a program that has asked something, or that wanted to. */
const UNANSWERED = /[[(]y(es)?\/no?[^\n]*(\n[^\n]*){0,2}\s*$|(\? ?|password[^\n]*: ?)$/i;
const NO_TERMINAL =
  /\bEOFError\b|\/dev\/tty\b|not a (tty|terminal)|(tty|terminal) is required|requires? an? (tty|terminal|interactive)|non-?interactive|inappropriate ioctl|raw mode is not supported/i;
const END_CHARS = 2_000;

const LEAVE = 'To get past that, set unsandboxed, which asks the user.';
const LEAVE_IF_NEED_BE = 'Only if that is not enough, set unsandboxed.';
const LISTED = 5;

interface Given {
  readonly writes: boolean;
  readonly git?: boolean;
  readonly network?: boolean;
}

/** A note, if a command's output looks like a refusal. It is only advice, so a wrong guess does no harm. */
export function refusalNote(access: Access, output: string, { writes, git, network }: Given): string[] {
  const lines = output.split('\n');
  const refused = lines.filter((line) => READ_ONLY.test(line) || DENIED.test(line) || LOCKED.test(line));
  const needsGit = !git && refused.some((line) => IN_GIT.test(line) && !GIT_SETTINGS.test(line));
  const needsNetwork = !network && lines.some((line) => OFFLINE.test(line));
  const needsWrite = !writes && refused.length > 0;
  // A file that could not be made is then reported as missing, which is no sign that it is hidden.
  const isHidden = lines.some((line) => MISSING.test(line) && namesHiddenPath(access, line));
  const needsReading = lines.some((line) => DENIED.test(line)) || (isHidden && !needsNetwork && refused.length === 0);
  const notes = [
    needsWrite && 'The workspace is read-only unless you set write, which asks the user.',
    needsGit && 'The repository is read-only unless you set git, which asks the user.',
    refused.length > 0 && writes && !needsGit && writeNote(access, git),
    needsNetwork && `The sandbox has no network${OWN_LOOPBACK ? ' unless you set network, which asks the user' : ''}.`,
    needsReading &&
      "The sandbox hides the host's data and logins, and the user's home except for toolchains and git settings. " +
        'The user can show a path of the home with --readable PATH, or the option `readable`.',
  ].filter(Boolean);
  const leave = needsWrite || needsGit || (needsNetwork && OWN_LOOPBACK) ? LEAVE_IF_NEED_BE : LEAVE;
  return notes.length > 0 ? [`(${[...notes, leave].join(' ')})`] : [];
}

/** A note, if a command that had no terminal seems to have wanted an answer. Many take that for a no, and exit with 0. */
export function promptNote(output: string, exitCode: number | undefined): string[] {
  const end = output.slice(-END_CHARS);
  return UNANSWERED.test(end) || (exitCode !== 0 && NO_TERMINAL.test(end))
    ? ['(It seems to have asked for input, and had no stdin. To answer it, run it again with interactive.)']
    : [];
}

/** A note, if a command that failed seems to have looked for a server on the other of the two loopbacks. */
export function loopbackNote(command: string, output: string, exitCode: number, isOnHost = false): string[] {
  const isRefused = NOT_LISTENING.test(output) || (exitCode === CURL_NOT_CONNECTED && /\bcurl\b/.test(command));
  if (!OWN_LOOPBACK || !isRefused || !(LOCAL.test(output) || LOCAL.test(command))) return [];
  return [
    isOnHost
      ? "(This command was on the user's network. It reaches a server of another command only if that has network too.)"
      : "(This command was on the conversation's own loopback. To reach a server of the user's, or one that was started " +
        'with network, set network, which asks the user.)',
  ];
}

export function unstagedNote(root: string, paths: readonly string[]): string {
  return (
    '(Git would obey the settings of a repository that is added as a submodule, also outside the sandbox. So these were taken ' +
    `out of the index again: ${someOf(root, paths)}. If you have committed them, commit their removal. Tell the user.)`
  );
}

function writeNote(access: Access, git = false): string {
  const paths = access.readOnly().flatMap(({ paths }) => paths);
  const own = paths.length > 0 ? `, or to what the host itself uses: ${someOf(access.root, paths)}` : '';
  const closed = git ? "a repository's settings, hooks or worktrees" : 'any .git';
  return `The sandbox lets a command write only to the workspace, $TMPDIR and caches, and not to ${closed}${own}.`;
}

function someOf(root: string, paths: readonly string[]): string {
  const listed = paths.slice(0, LISTED).map((path) => relative(root, path));
  return [...listed, ...(paths.length > LISTED ? [`${paths.length - LISTED} more`] : [])].join(', ');
}

function namesHiddenPath(access: Access, line: string): boolean {
  const spelled = [...homes(), ...existing(homes())];
  const outside = line.replaceAll(`${access.root}/`, '');
  if (/(^|[\s'"`])\.\.\//.test(outside)) return spelled.some((home) => contains(home, access.root));
  const paths = spelled.flatMap((home) => (outside.includes(home) ? outside.slice(outside.indexOf(home)) : []));
  return paths.some((path) => !isInAny(access.toolchains(), path));
}
