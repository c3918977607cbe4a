import { z } from 'zod';
import { readAttachment, readFileReference } from '../../boxes/attachment.js';
import type { ChatBox } from '../../boxes/box.js';
import { omittedChars } from '../../boxes/shortened.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { FIND_TOOLS } from '../../tools/catalogue.js';
import { searchTools } from '../../tools/search.js';
import { type Tool, type ToolContext, tool } from '../../tools/tool.js';
import { privileged, privilegesOf } from './privileged.js';

const READ_HISTORY = 'read_history';
/** Small enough that the model is shown the whole answer. */
const PAGE_CHARS = 40_000;
const MAX_MATCHES = 40;
const EXCERPT_CHARS = 150;
const QUERY_CHARS = 1000;
const FOUND_TOOLS = 8;

const Lookup = z.strictObject({
  query: z.string().optional().describe('Any case. Newest matches first.'),
  box: z.int().optional().describe('The first to read, or the newest to search.'),
  count: z.int().min(1).optional(),
  offset: z.int().min(0).optional().describe('In characters.'),
});

const OneCall = z.strictObject({ callId: z.union([z.int(), z.string()]).describe('Its box number.') });

const Search = z.strictObject({ query: z.string().min(1).describe('Names, or words for what you need.') });

const Nothing = z.strictObject({});

/** Every agent has these, and no tool of a user may take their names. */
export const RESERVED_TOOLS: readonly Tool[] = [
  privileged(
    tool({
      name: READ_HISTORY,
      description: 'Read or search all boxes, also what was summarised or cut.',
      input: Lookup,
      rerun: true,
      async run({ query, box, count = 1, offset = 0 }, context) {
        const { history, withFile } = privilegesOf(context);
        const boxes = history();
        if (query) return search(context, query.slice(0, QUERY_CHARS), Math.min(box ?? boxes.length, boxes.length));
        if (!box || box < 1 || box > boxes.length) throw new Error(`Give a query, or a box from 1 to ${boxes.length}.`);
        const first = boxes[box - 1] as ChatBox;
        const file = count === 1 && readFileReference(first) && readAttachment(await withFile(first));
        if (file && file.kind === 'image')
          context.attach({ name: file.name, data: Buffer.from(file.base64, 'base64') });
        return read(context, boxes.slice(box - 1, box - 1 + count), offset);
      },
    }),
  ),
  privileged(
    tool({
      name: 'cancel_call',
      description: 'Cancel an open call.',
      input: OneCall,
      rerun: true,
      async run({ callId }, context) {
        const { history, cancel } = privilegesOf(context);
        return (await cancel(callIdOf(`${callId}`, history()))) ? 'Cancelled.' : 'That call had already ended.';
      },
    }),
  ),
];

/** Every agent has these, unless it has a tool of its own with that name. */
export const REPLACEABLE_TOOLS: readonly Tool[] = [
  privileged(
    tool({
      name: 'check_calls',
      description: "Show each open call's state and latest output.",
      input: Nothing,
      rerun: true,
      run: (_input, context) => privilegesOf(context).reportOpenCalls(),
    }),
  ),
];

/** An agent with a source of tools has this, unless it has a tool of its own with that name. */
export const findTools: Tool = privileged(
  tool({
    name: FIND_TOOLS,
    description: 'Get the signatures of the tools that match best.',
    input: Search,
    rerun: true,
    async run({ query }, context) {
      const found = await searchTools(privilegesOf(context).tools(), query);
      const signatures = found.slice(0, FOUND_TOOLS).map(({ signature }) => signature);
      return signatures.join('\n') || 'No tool matches. Try other words.';
    },
  }),
);

/** `given` is the number of a Tool Call box, or else a call ID. */
function callIdOf(given: string, boxes: readonly ChatBox[]): string {
  if (!/^\d+$/.test(given)) return given;
  const box = boxes[Number(given) - 1];
  const call = box && readToolBox(box);
  if (call?.kind !== 'call') throw new Error(`Box ${given} is not a Tool Call.`);
  return call.callId;
}

async function wholeContents(context: ToolContext, box: ChatBox): Promise<string> {
  context.signal.throwIfAborted();
  return (await privilegesOf(context).withFile(box)).contents;
}

async function read(context: ToolContext, boxes: readonly ChatBox[], firstOffset: number): Promise<string> {
  let page = '';
  for (const [index, box] of boxes.entries()) {
    const { id, type } = box;
    const contents = omittedChars(box) > 0 ? await wholeContents(context, box) : box.contents;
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

async function search(context: ToolContext, query: string, newest: number): Promise<string> {
  const boxes = privilegesOf(context).history();
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
  const lines: string[] = [];
  for (let id = newest; id >= 1; id -= 1) {
    const box = boxes[id - 1] as ChatBox;
    const contents = omittedChars(box) > 0 ? await wholeContents(context, box) : box.contents;
    const at = contents.search(pattern);
    if (at < 0 || isOwnLookup(boxes, box)) continue;
    if (lines.length === MAX_MATCHES) return `${lines.join('\n')}\n(More: search again with "box":${id}.)`;
    const from = Math.max(0, at - EXCERPT_CHARS);
    // A slice would keep the whole of a long result in memory.
    const excerpt = structuredClone(contents.slice(from, at + 3 * EXCERPT_CHARS));
    lines.push(`--- ${id}, ${box.type}, from character ${from}\n${excerpt}`);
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
