import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { mayHoldCredential } from './home.js';
import { absolute, existing, foldersAbove, isProgram, statOf } from './paths.js';

/** Not the host's PATH, which may lead into a folder that a sandboxed command can write to. */
export const SYSTEM_PATH = '/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin';
const SETTINGS_MS = 5_000;
const POINTER_BYTES = 4_096;

/** It is an allowlist, because any program can keep a login in a section of its own. */
const ORDINARY_SECTION =
  /^(user|author|committer|core|init|alias|safe|status|diff|merge|log|format|pretty|color|column|blame|grep|branch|tag|commit|stash|rebase|rerere|pull|push|fetch|apply|am|filter|submodule|protocol|advice|i18n|index|feature|gc)\./;
/** Signing would fail without the keys, and the others can hold a login or its place. */
const NEEDS_KEYS = /\.(gpgsign|sshcommand|askpass|gitproxy)$/;
const NAMES_FILE = /^(core\.(excludesfile|attributesfile|hookspath)|commit\.template|init\.templatedir)$/;

/** The path of a program on `SYSTEM_PATH`. */
export function systemProgram(name: string): string | undefined {
  const paths = SYSTEM_PATH.split(':').map((bin) => join(bin, name));
  return paths.find(isProgram);
}

export interface GitSettings {
  /** A settings file for git. */
  readonly text: string;
  /** The files and folders that the settings name. */
  readonly files: readonly string[];
}

/** The user's own git settings as they apply in `folder`, less any credential. Listing them runs no other program. */
export async function gitSettings(folder: string): Promise<GitSettings | undefined> {
  const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
  const HOME = homedir();
  const places = [
    GIT_CONFIG_GLOBAL,
    join(HOME, '.gitconfig'),
    join(XDG_CONFIG_HOME || join(HOME, '.config'), 'git/config'),
  ];
  if (!places.some((file) => file && statOf(file))) return undefined;
  const env = { PATH: SYSTEM_PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL };
  const listing = await new Promise<string>((done) => {
    const options = { cwd: folder, env, timeout: SETTINGS_MS };
    execFile('git', ['config', '--list', '--show-scope', '-z'], options, (_error, output) => done(output));
  });
  const settings = [...listing.matchAll(/([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)]
    .flatMap(([, scope, key = '', value = 'true']) => (scope === 'global' ? { key, value } : []))
    .filter(({ key }) => ORDINARY_SECTION.test(key) && !NEEDS_KEYS.test(key))
    .filter(({ key, value }) => key.startsWith('user.') || !mayHoldCredential(`${key} ${value}`))
    .filter(({ key }) => !mayHoldCredential(key));
  return {
    text: settings.map(({ key, value }) => settingText(key, value)).join(''),
    files: settings.flatMap(({ key, value }) => (NAMES_FILE.test(key) && value ? absolute(value, folder) : [])),
  };
}

function settingText(key: string, value: string): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const [section, ...rest] = key.split('.');
  const name = rest.pop();
  return `[${section}${rest.length > 0 ? ` ${quoted(rest.join('.'))}` : ''}]\n\t${name} = ${quoted(value)}\n`;
}

/** The top folder of the repository that `folder` is in. An empty `.git` is only the sandbox's placeholder. */
export function repositoryOf(folder: string): string | undefined {
  return [...foldersAbove(folder), folder].findLast((candidate) => gitFolders(join(candidate, '.git')).length > 0);
}

/** Where the repository of a `.git` really is. A worktree or a submodule has a file there, and a worktree has two folders. */
export function gitFolders(git: string): string[] {
  const own = pointerIn(git, /^gitdir:(.+)/) ?? git;
  const folders = [own, pointerIn(join(own, 'commondir'), /^(.+)/) ?? own];
  return existing(folders.filter((folder) => statOf(join(folder, 'HEAD'))));
}

/** Whether git keeps a repository in this folder, whatever its name. */
export function isGitFolder(folder: string): boolean {
  return ['HEAD', 'objects', 'refs'].every((name) => statOf(join(folder, name)));
}

/** The path that a small file of git's names. */
export function pointerIn(file: string, form: RegExp): string | undefined {
  const stats = statOf(file);
  try {
    const [, path] = (stats?.isFile() && stats.size <= POINTER_BYTES && form.exec(readFileSync(file, 'utf8'))) || [];
    return path ? resolve(dirname(file), path.trim()) : undefined;
  } catch {
    return undefined;
  }
}

/** The real path of every `.git` in and below `folder`, and of where each leads. */
export async function everyGit(folder: string, signal: AbortSignal): Promise<string[]> {
  const found = await findGits(folder, signal);
  return existing([...found, ...found.flatMap(gitFolders)]);
}

/** Every `.git` in and below `folder` that is not empty. `find` is several times faster than a walk in this process. */
function findGits(folder: string, signal: AbortSignal): Promise<string[]> {
  return new Promise((done, fail) => {
    const options = { env: { PATH: SYSTEM_PATH }, maxBuffer: Number.POSITIVE_INFINITY, signal };
    execFile('find', [folder, '-name', '.git', '-prune', '!', '-empty', '-print0'], options, (error, output) => {
      // It exits with 1 after a folder that it may not list, or that has just been removed.
      if (error && error.code !== 1) return fail(error);
      done(output.split('\0').filter(Boolean));
    });
  });
}
