import { z } from 'zod';
import type { FileChange } from '../../boxes/file-change.js';
import { imageType } from '../attachment.js';
import { type Tool, tool } from '../tool.js';
import { changeOf } from './changes.js';
import { attempt, digestOf, type OldFile, readEntry, readOld, withEntry, writeEntry } from './disk.js';
import { KnownFiles } from './known-files.js';
import { spelledOut } from './look-alike.js';
import { decodeText, excerpt, inFormOf, linesOf, replaceText, Text } from './text.js';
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
            await known.change(names, () =>
              withEntry(root, names, { create: true }, (entry) => writeEntry(entry, text, old)),
            );
            known.wrote(names, text, verb === 'edit' ? old : undefined);
            call.changed(planned.change);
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
    run: ({ path, offset, limit }, call) =>
      workspace.inOrder(call.signal, () =>
        attempt('read', path, async () => {
          const found = await workspace.find(path, 'read');
          const data = await withEntry(root, found.names, { create: false }, readEntry);
          const known = new KnownFiles(root, call, approval);
          if (imageType(data)) {
            call.attach({ name: found.names.at(-1) ?? path, data });
            known.read(found.names, data);
            return withRealName(found, `${path} is an image, and is attached.`);
          }
          const { text, part } = (call.script ? linesOf : excerpt)(decodeText(data), offset, limit);
          // The runtime drops a result that is over its limit.
          if (text.length <= (call.script?.resultChars ?? text.length)) known.read(found.names, data, part);
          return call.script ? text : withRealName(found, text);
        }),
      ),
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
      const result = `Wrote ${Buffer.byteLength(text)} bytes to ${path}${old ? ', in place of what it held' : ''}.${kept}`;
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
      const old = { text: decodeText(data), digest: digestOf(data) };
      const { text, count } = replaceText(old.text, old_text, new_text, replace_all);
      const result = `Made ${count} ${count === 1 ? 'replacement' : 'replacements'} in ${path}.`;
      return { ...found, old, text, change: changeOf(found.names, 'edited', old, text), result };
    }),
  });

  return [read, write, edit];
}

function withRealName({ names, lookAlike }: Found, result: string): string {
  return lookAlike ? `(Its real name is ${spelledOut(names.join('/'))}.)\n${result}` : result;
}
