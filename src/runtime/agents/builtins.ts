import { z } from 'zod';
import { readAttachment } from '../../boxes/attachment.js';
import type { ChatBox } from '../../boxes/box.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { type Tool, tool } from '../../tools/tool.js';
import { privileged, privilegesOf } from './privileged.js';

const READ_HISTORY = 'read_history';
/** Small enough that the model is shown the whole answer. */
const PAGE_CHARS = 40_000;
const MAX_MATCHES = 40;
const EXCERPT_CHARS = 150;

const Lookup = z.strictObject({
  query: z.string().min(1).max(1000).optional().describe('Text to find, in any case. Newest matches come first.'),
  box: z.int().min(1).optional().describe('The first box to read; with a query, the newest box to search.'),
  count: z.int().min(1).default(1).describe('How many boxes to read.'),
  offset: z.int().min(0).default(0).describe('The character of the first box to start at.'),
});
const OneCall = z.strictObject({ callId: z.string().describe('The Call ID in its Tool Call box.') });
const Nothing = z.strictObject({});

/** Every agent has these, and no tool of a user may take their names. */
export const RESERVED_TOOLS: readonly Tool[] = [
  privileged(
    tool({
      name: READ_HISTORY,
      description:
        'Read or search the whole conversation, including what a summary replaced and what was cut from a long box.',
      input: Lookup,
      rerun: true,
      async run({ query, box, count, offset }, context) {
        const { history, withFile } = privilegesOf(context);
        const boxes = history();
        if (query) return search(boxes, query, Math.min(box ?? boxes.length, boxes.length));
        if (!box || box > boxes.length) throw new Error(`Give a query, or a box from 1 to ${boxes.length}.`);
        const file = count === 1 && readAttachment(await withFile(boxes[box - 1] as ChatBox));
        if (file && file.kind === 'image')
          context.attach({ name: file.name, data: Buffer.from(file.base64, 'base64') });
        return read(boxes.slice(box - 1, box - 1 + count), offset);
      },
    }),
  ),
  privileged(
    tool({
      name: 'cancel_call',
      description: 'Cancel a call that has no result yet.',
      input: OneCall,
      rerun: true,
      run: async ({ callId }, context) =>
        (await privilegesOf(context).cancel(callId)) ? 'Cancelled.' : 'That call had already ended.',
    }),
  ),
];

/** Every agent has these, unless it has a tool of its own with that name. */
export const REPLACEABLE_TOOLS: readonly Tool[] = [
  privileged(
    tool({
      name: 'check_calls',
      description: "Show each open call's state, age and latest output. Use it when the user asks how a job is going.",
      input: Nothing,
      rerun: true,
      run: (_input, context) => privilegesOf(context).reportOpenCalls(),
    }),
  ),
];

function read(boxes: readonly ChatBox[], firstOffset: number): string {
  let page = '';
  for (const [index, { id, type, contents }] of boxes.entries()) {
    const offset = index === 0 ? firstOffset : 0;
    page += `--- ${id}, ${type}${offset ? `, from character ${offset}` : ''}\n`;
    let end = offset + Math.max(0, PAGE_CHARS - page.length);
    // Half of a surrogate pair would reach the model as a replacement character, on both pages.
    if ((contents.codePointAt(end - 1) ?? 0) > 0xffff) end += 1;
    page += `${contents.slice(offset, end)}\n`;
    if (end < contents.length || (page.length > PAGE_CHARS && index < boxes.length - 1)) {
      const rest = { box: id, offset: Math.min(end, contents.length), count: boxes.length - index };
      return `${page}(More: continue with ${JSON.stringify(rest)}.)`;
    }
  }
  return page;
}

function search(boxes: readonly ChatBox[], query: string, newest: number): string {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
  const lines: string[] = [];
  for (let id = newest; id >= 1; id -= 1) {
    const box = boxes[id - 1];
    const at = box?.contents.search(pattern) ?? -1;
    if (!box || at < 0 || isOwnLookup(boxes, box)) continue;
    if (lines.length === MAX_MATCHES) return `${lines.join('\n')}\n(More: search again with "box":${id}.)`;
    const from = Math.max(0, at - EXCERPT_CHARS);
    lines.push(`--- ${id}, ${box.type}, from character ${from}\n${box.contents.slice(from, at + 3 * EXCERPT_CHARS)}`);
  }
  return lines.join('\n') || 'No box holds that text.';
}

/** Earlier searches hold the very text that is sought, and would crowd out the real matches. */
function isOwnLookup(boxes: readonly ChatBox[], box: ChatBox): boolean {
  const tool = readToolBox(box);
  const origin = tool && tool.kind !== 'call' ? boxes[tool.callBoxId - 1] : undefined;
  const call = origin ? readToolBox(origin) : tool;
  return call?.kind === 'call' && call.name === READ_HISTORY;
}
