import { z } from 'zod';
import { AGENT_RESPONSE, TOOL_CALL, TOOL_RESULT, USER_MESSAGE } from '../boxes/box.js';
import { SUMMARY_INSTRUCTIONS } from '../runtime/instructions.js';

/** A box as the model reads it: escaped, perhaps cut, and without its hidden fields. */
export interface SeenBox {
  readonly id: number;
  readonly type: string;
  readonly contents: string;
}

export interface SeenResult {
  readonly callId: string;
  /** The tool's name. */
  readonly name: string;
  readonly status: 'ok' | 'error';
  readonly text: string;
}

/** One request from Codex to the model. */
export interface ModelRequest {
  /** `checkpoint` when the model is asked to summarise a long history. */
  readonly purpose: 'turn' | 'checkpoint';
  readonly model: string;
  readonly instructions: string;
  /** The names of the native tools on offer. */
  readonly tools: readonly string[];
  /** All the input that was submitted to the thread. */
  readonly text: string;
  readonly boxes: readonly SeenBox[];
  /** The boxes that came after the model's last words or calls. */
  readonly fresh: readonly SeenBox[];
  /** The last User Message in `fresh`. */
  readonly message: string | undefined;
  /** The Tool Results in `fresh`. */
  readonly results: readonly SeenResult[];
  /** Every picture, as a `data:` URL. */
  readonly images: readonly string[];
  /** The request in the Responses API's own form, and its size. */
  readonly body: Readonly<Record<string, unknown>>;
  readonly bytes: number;
}

const Tool = z.looseObject({
  type: z.string(),
  name: z.string().optional(),
  tools: z.array(z.object({ name: z.string() })).optional(),
});
const Part = z.object({ text: z.string().optional(), image_url: z.string().optional() });
const Item = z.object({
  type: z.string().optional(),
  role: z.string().optional(),
  content: z.array(Part).nullish(),
  tools: z.array(Tool).optional(),
});
const Body = z.object({
  model: z.string(),
  instructions: z.string().optional(),
  tools: z.array(Tool).optional(),
  input: z.array(Item),
});

type Item = z.infer<typeof Item>;

export function readRequest(json: string): ModelRequest {
  const body = JSON.parse(json) as Record<string, unknown>;
  const { model, input, ...top } = Body.parse(body);
  const instructions = top.instructions || textsOf(input, 'developer').join('\n');
  const tools = [...(top.tools ?? []), ...input.flatMap((item) => item.tools ?? [])];
  const boxes = textsOf(input, 'user').flatMap(boxesIn);
  const ownLast = input.findLastIndex((item) => item.role === 'assistant' || item.type === 'function_call');
  const unread = textsOf(input.slice(ownLast + 1), 'user').flatMap(boxesIn);
  // On a fresh thread, the model's last words are boxes of the replay.
  const fresh = unread.slice(unread.findLastIndex((box) => box.type === AGENT_RESPONSE && box.contents !== '') + 1);
  const replayedCall = ownLast < 0 ? fresh.findLastIndex((box) => box.type === TOOL_CALL) : -1;
  const news = fresh.slice(replayedCall + 1);
  return {
    purpose: instructions.startsWith(SUMMARY_INSTRUCTIONS) ? 'checkpoint' : 'turn',
    model,
    instructions,
    tools: tools.flatMap((tool) => tool.tools?.map(({ name }) => name) ?? [tool.name ?? tool.type]),
    text: textsOf(input, 'user').join('\n'),
    boxes,
    fresh: news,
    message: news.findLast((box) => box.type === USER_MESSAGE)?.contents,
    results: resultsIn(news, boxes),
    images: input.flatMap((item) => item.content?.flatMap((part) => part.image_url ?? []) ?? []),
    body,
    bytes: Buffer.byteLength(json),
  };
}

function textsOf(items: readonly Item[], role: string): string[] {
  return items
    .filter((item) => item.role === role && item.content)
    .map((item) => item.content?.map((part) => part.text).join('') ?? '');
}

function boxesIn(text: string): SeenBox[] {
  const [, ...pieces] = text.split(/(?:^|\n)\[Box (\d+) \| ([^\]\n]*)\]\n/);
  const boxes: SeenBox[] = [];
  for (let at = 0; at < pieces.length; at += 3) {
    boxes.push({ id: Number(pieces[at]), type: pieces[at + 1] ?? '', contents: pieces[at + 2] ?? '' });
  }
  const last = boxes.pop();
  // The header that ends a submission opens a box that is not written yet.
  if (!last || (last.type === AGENT_RESPONSE && last.contents === '')) return boxes;
  // After a very long submission that header comes on its own, and the line break before it stays here.
  return [...boxes, { ...last, contents: last.contents.replace(/\n$/, '') }];
}

function resultsIn(fresh: readonly SeenBox[], boxes: readonly SeenBox[]): SeenResult[] {
  const byId = new Map(boxes.map((box) => [box.id, box.contents]));
  return fresh.flatMap(({ type, contents }) => {
    const match = /^Call ID: (.*)\nOriginating Call Box ID: (\d+)\nStatus: (ok|error)\nResult:\n/.exec(contents);
    if (type !== TOOL_RESULT || !match) return [];
    const [head, callId = '', callBoxId, status] = match;
    const name = /\nCall Name: (.*)/.exec(byId.get(Number(callBoxId)) ?? '')?.[1] ?? '';
    return [{ callId, name, status: status === 'ok' ? 'ok' : 'error', text: contents.slice(head.length) }];
  });
}
