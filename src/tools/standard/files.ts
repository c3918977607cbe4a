import { getSystemErrorMap } from 'node:util';
import { z } from 'zod';
import { messageOf } from '../../base/errors.js';
import { imageType } from '../attachment.js';
import { type Tool, tool } from '../tool.js';
import { type Entry, readEntry, withEntry, writeEntry } from './disk.js';
import { decodeText, excerpt, replaceText } from './text.js';
import type { Workspace } from './workspace.js';

const GRACE_MS = 1_000;

const Text = z.string().refine((text) => text.isWellFormed(), 'UTF-8 cannot hold a lone surrogate');
const Path = Text.min(1)
  .max(4096)
  .refine((path) => !path.includes('\0'), 'a path cannot hold a NUL character')
  .refine((path) => !path.endsWith('/'), 'expected a file, not a folder')
  .describe('Relative to the workspace, or absolute inside it.');

export function fileTools(workspace: Workspace): Tool[] {
  const onFile = <T>(
    verb: 'read' | 'write' | 'edit',
    path: string,
    signal: AbortSignal,
    work: (entry: Entry) => Promise<T>,
  ) =>
    workspace.inTurn(signal, async () => {
      try {
        const names = await workspace.locate(path, verb === 'read' ? 'read' : 'write');
        return await withEntry(workspace.root, names, { create: verb === 'write' }, work);
      } catch (cause) {
        // The system's own message would name a descriptor in place of the path.
        const [, problem] = getSystemErrorMap().get((cause as NodeJS.ErrnoException).errno ?? 0) ?? [];
        throw new Error(`Cannot ${verb} ${path}${problem ? `: ${problem}.` : `. ${messageOf(cause)}`}`, { cause });
      }
    });

  const read = tool({
    name: 'read_file',
    description: 'Read a UTF-8 text file, or look at a PNG, JPEG, GIF or WebP image. A long file comes in parts.',
    input: z.strictObject({
      path: Path,
      offset: z.int().min(1).optional().describe('The first line to read, counted from 1.'),
      limit: z.int().min(1).optional().describe('How many lines to read.'),
    }),
    rerun: true,
    graceMs: GRACE_MS,
    run: ({ path, offset, limit }, { signal, attach }) =>
      onFile('read', path, signal, async (entry) => {
        const data = await readEntry(entry);
        if (!imageType(data)) return excerpt(decodeText(data), offset, limit);
        attach({ name: entry.name, data });
        return `${path} is an image, and is attached.`;
      }),
  });

  const write = tool({
    name: 'write_file',
    description: 'Create a file, and any folders it needs, or replace one whole. To change a part, use edit_file.',
    input: z.strictObject({ path: Path, content: Text }),
    graceMs: GRACE_MS,
    run: ({ path, content }, { signal }) =>
      onFile('write', path, signal, async (entry) => {
        await writeEntry(entry, content);
        return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
      }),
  });

  const edit = tool({
    name: 'edit_file',
    description: 'Replace exact text in a file, keeping its line endings. File calls take effect in your order.',
    input: z.strictObject({
      path: Path,
      old_text: Text.min(1).describe('It must occur once, unless replace_all is set.'),
      new_text: Text,
      replace_all: z.boolean().optional(),
    }),
    graceMs: GRACE_MS,
    run: ({ path, old_text, new_text, replace_all = false }, { signal }) =>
      onFile('edit', path, signal, async (entry) => {
        const { text, count } = replaceText(decodeText(await readEntry(entry)), old_text, new_text, replace_all);
        await writeEntry(entry, text);
        return `Made ${count} ${count === 1 ? 'replacement' : 'replacements'} in ${path}.`;
      }),
  });

  return [read, write, edit];
}
