import { randomUUID } from 'node:crypto';
import { ANSWER, DONE, QUESTION, resultOf, type Step, TOOLS } from './plans.js';

// What the scripted model says to a request.

interface Tool {
  readonly name?: string;
  /** Set on a namespace. */
  readonly tools?: readonly Tool[];
}

export interface Request {
  readonly stream?: boolean;
  readonly instructions?: string;
  readonly tools?: readonly Tool[];
  /** For most models, Codex lists the tools in an item of the input. */
  readonly input: readonly { readonly tools?: readonly Tool[] }[];
}

export type Item = { readonly type: string } & Record<string, unknown>;

/** All that the model knows of a plan: which call needs which, but not how long any takes. */
interface Task {
  readonly name: string;
  readonly steps: readonly Omit<Step, 'ms'>[];
  readonly filler?: number;
  readonly wait: string;
}

const WRAPPER = 'call_ktool';

/** Makes the calls that are ready, in the form that the request offers, and answers the question if it has come. */
export function decide({ name: plan, steps, filler = 0, wait }: Task, request: Request, body: string): Item[] {
  const finished = (id: number) => body.includes(resultOf(id));
  if (steps.every(({ id }) => finished(id))) return [message(DONE)];
  // A call's arguments are JSON inside JSON, so their quotes are escaped.
  const made = new Set([...body.matchAll(/"step\\+":(\d+)/g)].map(([, id]) => Number(id)));
  const calls = steps
    .filter(({ id, after }) => !made.has(id) && after.every(finished))
    .map(({ id }) => ({ name: TOOLS[id % TOOLS.length], arguments: { plan, step: id, text: 'x'.repeat(filler) } }));
  const words = body.includes(QUESTION) && !body.includes(ANSWER) ? [message(ANSWER)] : [];

  const wrapper = toolsOf(request).find(({ name }) => name === WRAPPER);
  // A blocking loop gets parallel calls whatever its request says, which is its best case.
  if (!wrapper) return [...words, ...calls.map((call) => nativeCall(call.name, call.arguments))];
  // With nothing ready, the list is empty and only waits.
  return [...words, nativeCall(WRAPPER, { calls, wait })];
}

function toolsOf({ tools = [], input }: Request): Tool[] {
  return [...tools, ...input.flatMap((item) => item.tools ?? [])].flatMap((tool) => tool.tools ?? tool);
}

function message(text: string): Item {
  const content = [{ type: 'output_text', text, annotations: [] }];
  return { type: 'message', id: `msg_${randomUUID()}`, role: 'assistant', status: 'completed', content };
}

function nativeCall(name: string | undefined, input: object): Item {
  return { type: 'function_call', call_id: `call_${randomUUID().slice(-12)}`, name, arguments: JSON.stringify(input) };
}
