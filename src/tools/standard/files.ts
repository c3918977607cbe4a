import { z } from 'zod';
import type { FileChange } from '../../boxes/file-change.js';
import { imageType } from '../attachment.js';
import { type Tool, tool } from '../tool.js';
import { changeOf } from './changes.js';
import { attempt, readEntry, readOld, withEntry, writeEntry } from './disk.js';
import { spelledOut } from './look-alike.js';
import { decodeText, excerpt, inFormOf, replaceText, Text } from './text.js';
import type { Found, Workspace } from './workspace.js';

export const GRACE_MS = 1_000;

const Path = Text.min(1)
  .max(4096)
  .refine((path) => !path.includes('\0'), 'a path cannot hold a NUL character')
  .refine((path) => !path.endsWith('/'), 'expected a file, not a folder')
  .describe('Relative to the workspace, or absolute inside it.');

/** What a call is about to write. */
interface Plan extends Found {
  readonly text: string;
  readonly change: FileChange;
  readonly result: string;
}

export function fileTools(workspace: Workspace, approval: boolean): Tool[] {
  const { root } = workspace;

  /** The preview and the run come from one plan, so they cannot disagree about a file that stays as it is. */
  const writing = <Input extends { path: string }>(verb: string, plan: (input: Input) => Promise<Plan>) =>
    ({
      graceMs: GRACE_MS,
      ...(approval && { approval }),
      preview: (input) =>
        workspace.inOrder(undefined, async () => ({
          changes: [(await attempt(verb, input.path, () => plan(input))).change],
        })),
      run: (input, { signal, changed }) =>
        workspace.inOrder(signal, () =>
          attempt(verb, input.path, async () => {
            const planned = await plan(input);
            signal.throwIfAborted();
            await withEntry(root, planned.names, { create: true }, (entry) => writeEntry(entry, planned.text));
            changed(planned.change);
            return withRealName(planned, planned.result);
          }),
        ),
    }) satisfies Partial<Tool<Input>>;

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
      workspace.inOrder(signal, () =>
        attempt('read', path, async () => {
          const found = await workspace.find(path, 'read');
          const data = await withEntry(root, found.names, { create: false }, readEntry);
          if (!imageType(data)) return withRealName(found, excerpt(decodeText(data), offset, limit));
          attach({ name: found.names.at(-1) ?? path, data });
          return withRealName(found, `${path} is an image, and is attached.`);
        }),
      ),
  });

  const Write = z.strictObject({ path: Path, content: Text });
  const write = tool({
    name: 'write_file',
    description: 'Create a file, and any folders it needs, or replace one whole. To change a part, use edit_file.',
    input: Write,
    ...writing('write', async ({ path, content }: z.infer<typeof Write>) => {
      const found = await workspace.find(path, 'replace');
      const old = await readOld(root, found.names);
      const text = inFormOf(old?.text, content);
      const kept = text === content ? '' : ' It keeps its line ends, and its byte order mark if it had one.';
      const result = `Wrote ${Buffer.byteLength(text)} bytes to ${path}${old ? ', in place of what it held' : ''}.${kept}`;
      return { ...found, text, change: changeOf(found.names, 'replaced', old, text), result };
    }),
  });

  const Edit = z.strictObject({
    path: Path,
    old_text: Text.min(1).describe('It must occur once, unless replace_all is set.'),
    new_text: Text,
    replace_all: z.boolean().optional(),
  });
  const edit = tool({
    name: 'edit_file',
    description: 'Replace exact text in a file, keeping its line endings. File calls take effect in your order.',
    input: Edit,
    ...writing('edit', async ({ path, old_text, new_text, replace_all = false }: z.infer<typeof Edit>) => {
      const found = await workspace.find(path, 'write');
      const old = decodeText(await withEntry(root, found.names, { create: false }, readEntry));
      const { text, count } = replaceText(old, old_text, new_text, replace_all);
      const result = `Made ${count} ${count === 1 ? 'replacement' : 'replacements'} in ${path}.`;
      return { ...found, text, change: changeOf(found.names, 'edited', { text: old }, text), result };
    }),
  });

  return [read, write, edit];
}

function withRealName({ names, lookAlike }: Found, result: string): string {
  return lookAlike ? `(Its real name is ${spelledOut(names.join('/'))}.)\n${result}` : result;
}
