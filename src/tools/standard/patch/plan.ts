import { type FileChange, MAX_FILES } from '../../../boxes/file-change.js';
import { changeOf } from '../changes.js';
import { attempt, type OldFile, readOld, requireWritable } from '../disk.js';
import type { CommandSetting } from '../shell/command.js';
import { inFormOf, withoutBom } from '../text.js';
import type { Workspace } from '../workspace.js';
import { copyName, patchCopies } from './codex-patch.js';
import { requireOneIndentation, requireSameIndentation } from './indentation.js';

const HEADER = /^(\s*)\*\*\* (Add File|Update File|Delete File|Move to): (.*)$/s;
const VERBS = { 'Add File': 'add', 'Update File': 'update', 'Delete File': 'delete', 'Move to': 'move to' } as const;
type Verb = (typeof VERBS)[keyof typeof VERBS];

/** A file that a patch names, as it is now. */
interface Target {
  readonly names: readonly string[];
  readonly old: OldFile | undefined;
}

/** What to do to one file. With no `text`, it is deleted. */
export interface Step extends Target {
  readonly text: string | undefined;
  readonly change: FileChange;
  /** The file that its text comes from, unless the patch gives all of it. A moved file brings its permissions along. */
  readonly edited?: OldFile;
  /** For a move: the file to delete afterwards, and the change if that fails. */
  readonly source?: Target & { readonly asCopy: FileChange };
}

interface PatchedFile extends Target {
  readonly copy: string;
  /** The file whose text it holds at this point in the patch. Absent if the patch gives all of its text. */
  origin?: PatchedFile;
}

/** Works out what a patch does, and changes nothing. */
export async function planPatch(setting: CommandSetting, patch: string, signal: AbortSignal): Promise<Step[]> {
  const { files, lines } = await redirect(setting.workspace, patch);
  // Codex cannot match a first line that starts with a byte order mark. A file that is not text can only be replaced.
  const copies = files.map(({ copy, names, old }) => ({
    copy,
    path: names.join('/'),
    text: old && withoutBom(old.text ?? ''),
  }));
  const patched = await patchCopies(setting, lines.join('\n'), copies, signal);
  const isGone = (file: PatchedFile) => file.old !== undefined && !patched.has(file.copy);
  const sources = new Set<PatchedFile>();
  const steps = new Map<PatchedFile, Step>();
  for (const file of files) {
    const { names, old, origin } = file;
    const result = patched.get(file.copy);
    const text = result === undefined ? undefined : inFormOf((origin?.old ?? old)?.text, result);
    if (text === undefined ? !old : text === old?.text) continue;
    const before = origin?.old?.text;
    if (text !== undefined && before !== undefined) {
      const path = names.join('/');
      await attempt('update', path, async () => requireOneIndentation(path, before, text));
    }
    const change = changeOf(names, origin === file ? 'edited' : 'replaced', old, text);
    const step = { names, old, text, change, edited: origin?.old };
    // A move over another file shows as a replacement and a deletion, so that the text which is lost is seen.
    if (!old && origin && isGone(origin)) {
      sources.add(origin);
      const move = { ...changeOf(names, 'edited', origin.old, text), movedFrom: origin.names.join('/') };
      steps.set(file, { ...step, change: move, source: { names: origin.names, old: origin.old, asCopy: change } });
    } else steps.set(file, step);
    // Comparing takes time, and other conversations wait meanwhile.
    await new Promise(setImmediate);
  }
  for (const source of sources) steps.delete(source);
  // A failure half-way must lose no text that was to move. So a move comes first if another step deletes or
  // replaces its source, and deletions come last.
  const rank = ({ old, edited, source, text }: Step) =>
    text === undefined ? 2 : edited && edited !== old && !source ? 0 : 1;
  return [...steps.values()].sort((a, b) => rank(a) - rank(b));
}

/** Checks every path of a patch, and puts the name of a copy in its place. Two paths to one file share a copy. */
async function redirect(workspace: Workspace, patch: string) {
  const files = new Map<string, PatchedFile>();
  const open = async (verb: Verb, path: string) => {
    const { names, isLink } = await workspace.find(path, verb === 'add' || verb === 'move to' ? 'replace' : 'write');
    const key = names.join('/');
    if (!files.has(key)) {
      if (files.size === MAX_FILES) throw new Error(`A patch can name at most ${MAX_FILES} files.`);
      const file: PatchedFile = { names, old: await readOld(workspace.root, names), copy: copyName(files.size) };
      if (file.old) file.origin = file;
      files.set(key, file);
    }
    const file = files.get(key) as PatchedFile;
    requireWritable(file.old);
    if (verb === 'delete' && isLink) throw new Error('It is a symbolic link. Use the shell.');
    if (verb === 'update' && file.origin?.old?.unread) {
      const { unread, problem = 'It cannot be read.' } = file.origin.old;
      throw new Error(unread === 'binary' ? problem : 'It is too large. Use the shell.');
    }
    return { file, isLink };
  };
  const lines: string[] = [];
  const updates: { path: string; text: string; lines: string[] }[] = [];
  let updated: { file: PatchedFile; isLink: boolean } | undefined;
  for (const line of patch.split('\n')) {
    const [, indent, label, rest] = HEADER.exec(line) ?? [];
    // Inside an update, an indented header is a line of context.
    if (!label || (indent && updated)) {
      lines.push(line);
      if (updated) updates.at(-1)?.lines.push(line);
      continue;
    }
    const verb = VERBS[label as keyof typeof VERBS];
    const path = rest?.trim() ?? '';
    const opened = await attempt(verb, path, () => open(verb, path));
    const { file } = opened;
    if (verb === 'update') updates.push({ path, text: file.origin?.old?.text ?? '', lines: [] });
    if (verb === 'move to' && updated) {
      // Codex deletes a file that is moved to where it is.
      if (updated.file === file) continue;
      if (updated.isLink) throw new Error(`Cannot move a symbolic link to ${path}. Use the shell.`);
      file.origin = updated.file.origin;
      updated.file.origin = undefined;
    } else updated = verb === 'update' ? opened : undefined;
    if (verb === 'add' || verb === 'delete') file.origin = undefined;
    lines.push(`*** ${label}: ${file.copy}`);
  }
  for (const { path, text, lines } of updates) {
    await attempt('update', path, async () => requireSameIndentation(text, lines));
  }
  return { files: [...files.values()], lines };
}
