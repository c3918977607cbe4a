import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../../base/errors.js';
import type { FileChange } from '../../../boxes/file-change.js';
import { encodeText } from '../../files/text-file.js';
import { type Tool, type ToolContext, tool } from '../../tool.js';
import { attempt, readOld, withEntry, writeEntry } from '../disk.js';
import { GRACE_MS } from '../files.js';
import { KnownFiles } from '../known-files.js';
import type { CommandSetting } from '../shell/command.js';
import { Text } from '../text.js';
import { planPatch, type Step } from './plan.js';

const DESCRIPTION = `Add, change, move or delete files with one patch. Paths are relative to the workspace. Give about three \
lines of context around each change. If any part does not match, no file changes.
*** Begin Patch
*** Add File: new.txt
+its line
*** Update File: old.py
*** Move to: optional-new-name.py
@@ def enclosing():
 context
-removed
+added
*** Delete File: gone.txt
*** End Patch`;

export function patchTool(setting: CommandSetting, approval: boolean): Tool {
  const { workspace } = setting;
  const plan = (patch: string, signal: AbortSignal) =>
    planPatch(setting, patch, signal).catch((error) => {
      throw new Error(`No file was changed. ${messageOf(error)}`);
    });
  return tool({
    name: 'apply_patch',
    description: DESCRIPTION,
    input: z.strictObject({ patch: Text.min(1) }),
    graceMs: GRACE_MS,
    ...(approval && { approval }),
    preview: ({ patch }) =>
      workspace.inOrder(undefined, async () => ({
        changes: (await plan(patch, new AbortController().signal)).map(({ change }) => change),
      })),
    run: ({ patch }, context) =>
      workspace.inOrder(context.signal, async () => {
        const steps = await plan(patch, context.signal);
        return carryOut(workspace.root, steps, new KnownFiles(workspace.root, context, approval), context);
      }),
  });
}

/** Each file changes whole or not at all. If one cannot, the error says which did. */
export async function carryOut(
  root: string,
  steps: readonly Step[],
  known: KnownFiles,
  { signal, changed }: Pick<ToolContext, 'signal' | 'changed'>,
): Promise<string> {
  const done: FileChange[] = [];
  try {
    for (const { names, old, change } of steps) {
      if (old && change.kind === 'replaced')
        await attempt('replace', change.path, () => known.requireKnown(names, old));
      if (old && change.kind === 'deleted')
        await attempt('delete', change.path, () => known.requireUnchanged(names, old));
    }
    // A command in the background may have written to a file while Codex worked on its copy.
    for (const { names, old } of steps.flatMap((step) => [step, ...(step.source ? [step.source] : [])])) {
      if ((await readOld(root, names))?.text === old?.text) continue;
      throw new Error(`Something else changed ${names.join('/')} just now. Read it again.`);
    }
    signal.throwIfAborted();
    for (const { names, old, text, edited, source, change } of steps) {
      if (text === undefined) await known.change(names, () => remove(root, names));
      else {
        const bytes = encodeText(text, (edited ?? old)?.encoding);
        await attempt('write', change.path, () =>
          known.change(names, () =>
            withEntry(root, names, { create: true }, (entry) => writeEntry(entry, bytes, old, edited?.mode)),
          ),
        );
        known.wrote(names, bytes, edited);
      }
      // Until the old name is gone, a move has only made a file.
      done.push(source?.asCopy ?? change);
      if (source) await known.change(source.names, () => remove(root, source.names));
      done[done.length - 1] = change;
    }
    return done.length > 0 ? `Applied the patch.\n${listOf(done)}` : 'The patch leaves every file as it was.';
  } catch (error) {
    const part = `The patch was applied only in part.\n${listOf(done)}\nThe rest was not.`;
    throw new Error(`${done.length > 0 ? part : 'No file was changed.'} ${messageOf(error)}`);
  } finally {
    for (const change of done) changed(change);
  }
}

function remove(root: string, names: readonly string[]): Promise<void> {
  return attempt('delete', names.join('/'), () =>
    withEntry(root, names, { create: false }, ({ folder, name }) => rm(join(folder, name))),
  );
}

function listOf(changes: readonly FileChange[]): string {
  return changes
    .map(({ kind, path, movedFrom }) => (movedFrom ? `moved ${movedFrom} to ${path}` : `${kind} ${path}`))
    .join('\n');
}
