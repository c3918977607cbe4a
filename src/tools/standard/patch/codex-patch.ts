import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codexBinary } from '../../../codex/process/binary.js';
import { type CommandSetting, runCommand } from '../shell/command.js';
import { Workspace } from '../workspace.js';

const COMPLAINT_CHARS = 4_000;
const PATCH_MS = 60_000;

/** A file as Codex sees it. With no `text`, it does not exist yet. */
export interface Copy {
  readonly copy: string;
  readonly path: string;
  readonly text: string | undefined;
}

export function copyName(index: number): string {
  return `meanwhile-copy-${index}`;
}

/**
 * Has Codex apply a patch to copies, in a sandbox that can write only to those, and returns the text of each copy that
 * exists afterwards. On the real files, Codex would stop half-way at a part that does not match, and would follow links.
 */
export async function patchCopies(
  { codex }: CommandSetting,
  patch: string,
  copies: readonly Copy[],
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const workspace = new Workspace(await mkdtemp(join(tmpdir(), 'meanwhile-patch-')), { codex });
  const at = (name: string) => join(workspace.root, name);
  try {
    for (const { copy, text } of copies) if (text !== undefined) await writeFile(at(copy), text);
    await writeFile(at('patch'), patch);
    let said = '';
    const code = await runCommand(
      { workspace, codex, env: { PATCHER: codexBinary(codex) } },
      {
        // Under this name Codex reads the patch from stdin. As an argument, it could not be over 128 KiB.
        command: 'ln -s "$(command -v "$PATCHER")" apply_patch && ./apply_patch < patch',
        sandboxed: true,
        writes: true,
        signal: AbortSignal.any([signal, AbortSignal.timeout(PATCH_MS)]),
        onOutput(text) {
          said = (said + text).slice(0, COMPLAINT_CHARS);
        },
      },
    );
    if (code !== 0) {
      const complaint = said.replaceAll(`${workspace.root}/`, '').trim().toWellFormed();
      const named = complaint.replace(/meanwhile-copy-(\d+)/g, (name, index) => copies[Number(index)]?.path ?? name);
      throw new Error(named || 'Codex did not finish applying the patch.');
    }
    const texts = new Map<string, string>();
    const left = new Set(await readdir(workspace.root));
    for (const { copy } of copies) if (left.has(copy)) texts.set(copy, await readFile(at(copy), 'utf8'));
    return texts;
  } finally {
    await rm(workspace.root, { recursive: true, force: true });
  }
}
