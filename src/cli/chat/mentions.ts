// `@path` in a message names a file of the project, which then goes with the message.
import { execFile } from 'node:child_process';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { type AutocompleteSuggestions, fuzzyFilter } from '@earendil-works/pi-tui';
import { SYSTEM_PATH } from '../../tools/standard/access/git.js';
import { contains } from '../../tools/standard/access/paths.js';

const MENTION = /(?<=^|[\s(])@(?:"([^"\n]+)"|(\S+))/g;
const UNFINISHED_MENTION = /(?<=^|\s)@(?:"([^"]*)|([^\s"]*))$/;
/** A sentence can go on straight after a path. */
const PUNCTUATION = /[.,;:!?)]+$/;

const SUGGESTIONS = 30;
/** Bounds the search of a folder that is no repository. */
const MAX_ENTRIES = 20_000;
const LISTING_BYTES = 32 << 20;
const LISTING_MS = 3000;

/**
 * The files that a message names, relative to `folder`. Any other `@word` is only text. That includes a path which leads
 * out of the folder, so that pasted text cannot send the user's other files.
 */
export async function mentionedFiles(message: string, folder: string): Promise<string[]> {
  const found = new Set<string>();
  for (const [, quoted, bare = ''] of message.matchAll(MENTION)) {
    const path =
      (await fileIn(folder, quoted ?? bare)) ??
      (quoted ? undefined : await fileIn(folder, bare.replace(PUNCTUATION, '')));
    if (path !== undefined) found.add(path);
  }
  return [...found];
}

async function fileIn(folder: string, path: string): Promise<string | undefined> {
  try {
    const [top, real] = await Promise.all([realpath(folder), realpath(resolve(folder, path))]);
    return contains(top, real) && (await stat(real)).isFile() ? relative(top, real) : undefined;
  } catch {
    return undefined;
  }
}

/** Suggests files for the mention that is being typed. */
export class MentionCompletion {
  /** The files are listed once for each mention, and not for each key. */
  #listing: { readonly mention: string; readonly files: Promise<string[]> } | undefined;

  /** Undefined if `typed`, the line up to the cursor, does not end in a mention. */
  async suggest(typed: string, folder: string): Promise<AutocompleteSuggestions | undefined> {
    const found = UNFINISHED_MENTION.exec(typed);
    if (!found) return undefined;
    const { 0: prefix, 1: quoted, 2: bare, index } = found;
    const query = quoted ?? bare ?? '';
    const mention = join(folder, typed.slice(0, index));
    if (query === '' || this.#listing?.mention !== mention) this.#listing = { mention, files: filesOf(folder) };
    const files = await this.#listing.files;
    // With a list open, Enter would take a suggestion and not send the message.
    const matches = files.includes(query) ? [] : fuzzyFilter(files, query, (path) => path).slice(0, SUGGESTIONS);
    return {
      prefix,
      items: matches.map((path) => ({ label: path, value: /\s/.test(path) ? `@"${path}"` : `@${path}` })),
    };
  }
}

/** In a repository, git knows which files are ignored. */
async function filesOf(folder: string): Promise<string[]> {
  const words = ['-c', 'core.fsmonitor=false', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const options = {
    cwd: folder,
    env: { ...process.env, PATH: SYSTEM_PATH },
    maxBuffer: LISTING_BYTES,
    timeout: LISTING_MS,
  };
  return promisify(execFile)('git', words, options).then(
    ({ stdout }) => stdout.split('\0').slice(0, -1),
    () => nearestFiles(folder),
  );
}

async function nearestFiles(top: string): Promise<string[]> {
  const files: string[] = [];
  const folders = [''];
  for (const folder of folders) {
    if (files.length + folders.length > MAX_ENTRIES) break;
    for (const entry of await readdir(join(top, folder), { withFileTypes: true }).catch(() => [])) {
      if (entry.isFile()) files.push(join(folder, entry.name));
      else if (entry.isDirectory() && !/^\.|^node_modules$/.test(entry.name)) folders.push(join(folder, entry.name));
    }
  }
  return files;
}
