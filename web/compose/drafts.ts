import { explain } from '../api.js';
import { knownAbout, refreshAbout } from './about.js';
import { type ChosenFile, type Draft, excessOf, readChosen } from './files.js';
import { keep, Table } from './kept.js';

/** In place of an ID, for the draft that will start a conversation. */
export const NEW = '';
export const EMPTY: Draft = { text: '', files: [] };

// They are apart so that a keystroke does not save the files again.
const texts = new Table<string>('text');
const files = new Table<readonly ChosenFile[]>('files');

export function draftOf(id: string): Draft {
  return { text: texts.rows.get(id) ?? '', files: files.rows.get(id) ?? [] };
}

export function useDraft(id: string): Draft {
  texts.useRows();
  files.useRows();
  return draftOf(id);
}

export function isEmpty(draft: Draft): boolean {
  return !draft.text.trim() && draft.files.length === 0;
}

/** The changes that set the given parts of a draft. */
export function draftChanges(id: string, draft: Partial<Draft>) {
  return [
    ...(draft.text === undefined ? [] : [texts.change(id, draft.text || undefined)]),
    ...(draft.files === undefined ? [] : [files.change(id, draft.files.length > 0 ? draft.files : undefined)]),
  ];
}

export function editDraft(id: string, draft: Partial<Draft>): void {
  keep(...draftChanges(id, draft));
}

/** The changes that put a message back at the start of a draft. */
export function returnToDraft(id: string, message: Draft) {
  const draft = draftOf(id);
  const text = [message.text, draft.text].filter(Boolean).join('\n\n');
  return draftChanges(id, { text, files: [...message.files, ...draft.files] });
}

/** Adds the files that the server will take, and says for each of the others why not. */
export async function attach(id: string, given: readonly File[]): Promise<string[]> {
  const problems: string[] = [];
  for (const file of given) {
    try {
      const { limits } = knownAbout() ?? (await refreshAbout());
      const chosen = await readChosen(file, limits);
      const draft = draftOf(id);
      const next = [...draft.files, chosen];
      const excess = excessOf({ ...draft, files: next }, limits);
      if (excess) throw new Error(`With ${file.name} the message has ${excess}.`);
      editDraft(id, { files: next });
    } catch (error) {
      problems.push(`Not attached. ${explain(error)}`);
    }
  }
  return problems;
}
