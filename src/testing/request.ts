import { z } from 'zod';
import { AGENT_RESPONSE, TOOL_CALL, TOOL_RESULT, USER_MESSAGE } from '../boxes/box.js';
import { SUMMARY_INSTRUCTIONS } from '../runtime/turns/instructions.js';

/** A box as the model reads it: escaped, perhaps cut, and without its hidden fields. */
export interface SeenBox {
  /** The box's number in the history. */
  readonly id: number;
  /** The kind of box, such as `User Message` or `Tool Result`. */
  readonly type: string;
  /** The text that the model reads for the box. */
  readonly contents: string;
}

/** A Tool Result as the model reads it. */
export interface SeenResult {
  /** The number of the call's Tool Call box. The model knows a call by this number, and gives it to `cancel_call`. */
  readonly callId: string;
  /** The tool's name. */
  readonly name: string;
  /** Whether the call succeeded. */
  readonly status: 'ok' | 'error';
  /** The result, or the description of the error. */
  readonly text: string;
}

/** One request from Codex to the scripted model. Most scripts need only `message` and `results`. */
export interface ModelRequest {
  /** `checkpoint` when the model is asked to summarise a long history, and otherwise `turn`. */
  readonly purpose: 'turn' | 'checkpoint';
  /** The name of the model that is asked. */
  readonly model: string;
  /** The instructions that the model is given, with the signatures of your tools. */
  readonly instructions: string;
  /** The names of the native tools on offer. Web search is `web.run` or `web_search`, depending on the model. */
  readonly tools: readonly string[];
  /** Whether the model may make several native calls in one response. */
  readonly parallelCalls: boolean;
  /** The JSON Schema that the model's messages must fit, if there is one. */
  readonly outputSchema: object | undefined;
  /** All the input that was submitted to the thread, replayed responses included. */
  readonly text: string;
  /** Every box that was submitted to the thread, as the model reads it. */
  readonly boxes: readonly SeenBox[];
  /**
   * The lines between boxes that say something about a box, such as when a message was sent or how long a call took.
   * With each message, the model also reads the age and the last line of the newest 20 open calls.
   */
  readonly notes: readonly string[];
  /** The boxes that came after the model's last words or calls. */
  readonly fresh: readonly SeenBox[];
  /** The text of the newest User Message that the model has not answered, if there is one. */
  readonly message: string | undefined;
  /** The Tool Results that came after the model's last words or calls. */
  readonly results: readonly SeenResult[];
  /** What the `web.run` searches of the model's last response found. */
  readonly found: readonly string[];
  /** Every picture in the request, as a `data:` URL. */
  readonly images: readonly string[];
  /** The request in the Responses API's own form. */
  readonly body: Readonly<Record<string, unknown>>;
  /** The size of the request's body, in bytes. */
  readonly bytes: number;
}

/** The ID of each message that the script writes starts with this. The ID of a replayed message does not. */
export const LIVE_MESSAGE_ID = 'msg_scripted';

const NOTE = /(?:^|\n)(\[Box \d+ [^|\n]*\])(?=\n|$)/g;

const Tool = z.looseObject({
  type: z.string(),
  name: z.string().optional(),
  tools: z.array(z.object({ name: z.string() })).optional(),
});
const Part = z.object({ text: z.string().optional(), image_url: z.string().optional() });
const Item = z.object({
  id: z.string().optional(),
  type: z.string().optional(),
  role: z.string().optional(),
  content: z.array(Part).nullish(),
  tools: z.array(Tool).optional(),
  namespace: z.string().nullish(),
  call_id: z.string().nullish(),
  output: z
    .union([z.string(), z.array(Part)])
    .optional()
    .catch(undefined),
});
const Body = z.object({
  model: z.string(),
  instructions: z.string().optional(),
  tools: z.array(Tool).optional(),
  input: z.array(Item),
  parallel_tool_calls: z.boolean().default(true),
  text: z.object({ format: z.object({ schema: z.looseObject({}).optional() }).nullish() }).nullish(),
});

type Item = z.infer<typeof Item>;

export function readRequest(json: string): ModelRequest {
  const body = JSON.parse(json) as Record<string, unknown>;
  const { model, input, ...top } = Body.parse(body);
  const instructions = top.instructions || textsOf(input, 'developer').join('\n');
  const tools = [...(top.tools ?? []), ...input.flatMap((item) => item.tools ?? [])];
  const submissions = submissionsIn(input);
  const text = submissions.join('\n');
  const boxes = submissions.flatMap(boxesIn);
  const ownLast = input.findLastIndex(
    (item) => isLive(item) || item.type === 'function_call' || item.type === 'web_search_call',
  );
  const unread = submissionsIn(input.slice(ownLast + 1)).flatMap(boxesIn);
  // On a fresh thread, the model's last words are boxes of the replay.
  const fresh = unread.slice(unread.findLastIndex((box) => box.type === AGENT_RESPONSE && box.contents !== '') + 1);
  const replayedCall = ownLast < 0 ? fresh.findLastIndex((box) => box.type === TOOL_CALL) : -1;
  const news = fresh.slice(replayedCall + 1);
  return {
    purpose: instructions.startsWith(SUMMARY_INSTRUCTIONS) ? 'checkpoint' : 'turn',
    model,
    instructions,
    tools: tools.flatMap(namesOf),
    parallelCalls: top.parallel_tool_calls,
    outputSchema: top.text?.format?.schema,
    text,
    boxes,
    notes: Array.from(text.matchAll(NOTE), ([, note = '']) => note),
    fresh: news,
    message: news.findLast((box) => box.type === USER_MESSAGE)?.contents,
    results: resultsIn(news, boxes),
    found: searchResultsIn(input, ownLast),
    images: input.flatMap((item) => item.content?.flatMap((part) => part.image_url ?? []) ?? []),
    body,
    bytes: Buffer.byteLength(json),
  };
}

function namesOf({ type, name, tools }: z.infer<typeof Tool>): string[] {
  return tools?.map((tool) => (name === 'web' ? `web.${tool.name}` : tool.name)) ?? [name ?? type];
}

/** The outputs of `web.run` calls that come after the item at `ownLast`. */
function searchResultsIn(items: readonly Item[], ownLast: number): string[] {
  const searches = new Set(items.filter((item) => item.namespace === 'web').map((item) => item.call_id));
  return items.slice(ownLast + 1).flatMap(({ call_id: callId, output }) => {
    if (output === undefined || !searches.has(callId)) return [];
    return typeof output === 'string' ? output : textOf({ content: output });
  });
}

function textsOf(items: readonly Item[], role: string): string[] {
  return items.filter((item) => item.role === role && item.content).map(textOf);
}

function textOf(item: Item): string {
  return item.content?.map((part) => part.text).join('') ?? '';
}

function isLive(item: Item): boolean {
  return item.id?.startsWith(LIVE_MESSAGE_ID) ?? false;
}

/** The text of each submission. A replay is sent as alternating user and assistant messages, which are joined again here. */
function submissionsIn(items: readonly Item[]): string[] {
  const texts: string[] = [];
  let afterReplayed = false;
  for (const item of items) {
    if (item.role === 'user' && item.content) {
      texts.push(afterReplayed ? `${texts.pop()}\n${textOf(item)}` : textOf(item));
      afterReplayed = false;
    } else if (item.role === 'assistant' && !isLive(item)) {
      texts.push((texts.pop() ?? '') + textOf(item));
      afterReplayed = true;
    }
  }
  return texts;
}

function boxesIn(text: string): SeenBox[] {
  const [, ...pieces] = text.replace(NOTE, '').split(/(?:^|\n)\[Box (\d+) \| ([^\]\n]*)\]\n/);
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
    const match = /^Call (\S+)(?: \((\S+) in script \d+\))? (ok|error)(?: after [^:\n]*)?:\n/.exec(contents);
    if (type !== TOOL_RESULT || !match) return [];
    const [head, callId = '', inScript, status] = match;
    const [name = ''] = (byId.get(Number(callId)) ?? '').split('\n', 1);
    return [
      { callId, name: inScript ?? name, status: status === 'ok' ? 'ok' : 'error', text: contents.slice(head.length) },
    ];
  });
}
