import { crc32 } from 'node:zlib';
import { z } from 'zod';
import type { FileChange } from '../../boxes/file-change.js';
import { isPdf } from '../../boxes/file-contents.js';
import { wholeImageType } from '../../boxes/pictures.js';
import { decodeFile, encodeText } from '../files/text-file.js';
import { type Tool, tool } from '../tool.js';
import { changeOf } from './changes.js';
import { attempt, digestOf, editableText, type OldFile, readEntry, readOld, withEntry, writeEntry } from './disk.js';
import { KnownFiles } from './known-files.js';
import { LastPdf } from './last-pdf.js';
import { spelledOut } from './look-alike.js';
import { excerpt, inFormOf, linesOf, replaceText, Text } from './text.js';
import type { Found, Workspace } from './workspace.js';

export const GRACE_MS = 1_000;

const Path = Text.min(1)
  .max(4096)
  .refine((path) => !path.includes('\0'), 'a path cannot hold a NUL character')
  .refine((path) => !path.endsWith('/'), 'expected a file, not a folder')
  .describe('Relative to the workspace, or absolute inside it.');

/** What a call is about to write. */
interface Plan extends Found {
  readonly old: OldFile | undefined;
  readonly text: string;
  readonly change: FileChange;
  readonly result: string;
}

export function fileTools(workspace: Workspace, approval: boolean): Tool[] {
  const { root } = workspace;
  const lastPdf = new LastPdf();

  /** The preview and the run come from one plan, so they cannot disagree about a file that stays as it is. */
  const writing = <Input extends { path: string }>(verb: 'write' | 'edit', plan: (input: Input) => Promise<Plan>) =>
    ({
      graceMs: GRACE_MS,
      ...(approval && { approval }),
      preview: (input) =>
        workspace.inOrder(undefined, async () => ({
          changes: [(await attempt(verb, input.path, () => plan(input))).change],
        })),
      run: (input, call) =>
        workspace.inOrder(call.signal, () =>
          attempt(verb, input.path, async () => {
            const planned = await plan(input);
            const { names, old, text } = planned;
            const known = new KnownFiles(root, call, approval);
            if (verb === 'write' && old && old.text !== text) await known.requireKnown(names, old);
            call.signal.throwIfAborted();
            const bytes = encodeText(text, old?.encoding);
            await known.change(names, () =>
              withEntry(root, names, { create: true }, (entry) => writeEntry(entry, bytes, old)),
            );
            known.wrote(names, bytes, verb === 'edit' ? old : undefined);
            call.changed(planned.change);
            return withRealName(planned, planned.result);
          }),
        ),
    }) satisfies Partial<Tool<Input>>;

  const read = tool({
    name: 'read_file',
    description: 'Read a text file or PDF, or look at a PNG, JPEG, GIF or WebP image. A long file comes in parts.',
    input: z.strictObject({
      path: Path,
      offset: z.int().min(1).optional().describe('The first line to read, counted from 1.'),
      limit: z.int().min(1).optional().describe('How many lines to read.'),
    }),
    rerun: true,
    graceMs: GRACE_MS,
    run: ({ path, offset, limit }, call) =>
      attempt('read', path, async () => {
        const linesIn = (file: string) => (call.script ? linesOf : excerpt)(file, offset, limit);
        const { found, result } = await workspace.inOrder(call.signal, async () => {
          const found = (await workspace.findInSkills(path)) ?? { ...(await workspace.find(path, 'read')), root };
          const data = await withEntry(found.root, found.names, { create: false }, readEntry);
          // It does not count as read, because its text is not all that it holds.
          if (isPdf(data)) return { found, result: data };
          const known = new KnownFiles(found.root, call, approval);
          if (wholeImageType(data, 'It', crc32)) {
            call.attach({ name: found.names.at(-1) ?? path, data });
            known.read(found.names, data);
            return { found, result: `${path} is an image, and is attached.` };
          }
          const { text, part } = linesIn(decodeFile(data, path, 'It').text);
          // The runtime drops a result that is over its limit.
          if (text.length <= (call.script?.resultChars ?? text.length)) known.read(found.names, data, part);
          return { found, result: text };
        });
        // Other calls, also those of other conversations, do not wait for a PDF.
        const text = typeof result === 'string' ? result : linesIn(await lastPdf.textOf(result, call.signal)).text;
        return call.script ? text : withRealName(found, text);
      }),
  });

  const Write = z.strictObject({ path: Path, content: Text });
  const write = tool({
    name: 'write_file',
    description:
      'Create a file, and any folders it needs, or replace one that you have read. To change a part, use edit_file.',
    input: Write,
    ...writing('write', async ({ path, content }: z.infer<typeof Write>) => {
      const found = await workspace.find(path, 'replace');
      const old = await readOld(root, found.names);
      const text = inFormOf(old?.text, content);
      const kept = text === content ? '' : ' It keeps its line ends, and its byte order mark if it had one.';
      const result = `Wrote ${encodeText(text, old?.encoding).length} bytes to ${path}${old ? ', in place of what it held' : ''}.${kept}`;
      return { ...found, old, text, change: changeOf(found.names, 'replaced', old, text), result };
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
      const data = await withEntry(root, found.names, { create: false }, readEntry);
      const old = { ...editableText(data, path), digest: digestOf(data) };
      const { text, count } = replaceText(old.text, old_text, new_text, replace_all);
      if (text === old.text && old_text !== new_text)
        throw new Error('Nothing would change, because edit_file keeps line endings. Use the shell to convert them.');
      const result = `Made ${count} ${count === 1 ? 'replacement' : 'replacements'} in ${path}.`;
      return { ...found, old, text, change: changeOf(found.names, 'edited', old, text), result };
    }),
  });

  return [read, write, edit];
}

function withRealName({ names, lookAlike }: Found, result: string): string {
  return lookAlike ? `(Its real name is ${spelledOut(names.join('/'))}.)\n${result}` : result;
}
