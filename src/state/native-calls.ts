import { messageOf } from '../base/errors.js';
import { inspectJson, isJsonObject, type JsonFacts, unquoted } from '../base/json-text.js';
import type { CallValue, ProviderValue, Wait } from './values.js';

export const CALL_TOOL = 'call_ktool';
export const MESSAGE_USER = 'message_user';
/** How deeply the arguments of a native call may nest. Codex itself gives up at 128. */
export const MAX_NESTING = 100;

const WAITS: readonly Wait[] = ['all', 'any', 'none'];

/** The only two tools that the model is given. The user's tools are reached through the first. */
export const NATIVE_TOOLS = [
  {
    name: CALL_TOOL,
    description: 'Start tools from your instructions.',
    inputSchema: {
      type: 'object',
      properties: {
        calls: {
          type: 'array',
          items: {
            type: 'object',
            properties: { name: { type: 'string' }, arguments: { type: 'object', additionalProperties: true } },
            required: ['name', 'arguments'],
            additionalProperties: false,
          },
        },
        wait: {
          type: 'string',
          enum: WAITS,
          description: 'Go on after all of these calls, any open call, or now.',
        },
      },
      required: ['calls', 'wait'],
      additionalProperties: false,
    },
  },
  {
    name: MESSAGE_USER,
    description: 'Tell the user something and go on. Rarely needed.',
    inputSchema: {
      type: 'object',
      properties: { message: { type: 'string' } },
      required: ['message'],
      additionalProperties: false,
    },
  },
] as const;

/** A call of one of the thread's native tools, as the model made it. */
export interface NativeCall {
  /** The name of the native tool. */
  readonly name: string;
  /** The arguments exactly as the model wrote them, which are not always JSON. */
  readonly arguments: string;
  /** Present if Codex rejects the call by itself: the reason that it does. */
  readonly rejection?: string;
}

type Fields = Record<string, unknown>;

/** Never throws: whatever is wrong with a call is listed in a `malformed` value. */
export function decodeNativeCall(call: NativeCall): ProviderValue {
  const problems: string[] = [];
  const known = NATIVE_TOOLS.some(({ name }) => name === call.name);
  if (!known) problems.push(`The only native tools are ${CALL_TOOL} and ${MESSAGE_USER}.`);
  const input = parseObject(call.arguments, problems);
  if (!known || !input) return malformed(call.name, call.arguments, problems);

  const facts = inspectJson(call.arguments);
  const list = unquoted(facts.members.get('calls') ?? 'null');
  const entries: unknown = JSON.parse(list);
  if (call.name === MESSAGE_USER) {
    problems.push(...unknownFields(input, ['message']));
    if (typeof input.message !== 'string') problems.push('"message" must be a string.');
  } else {
    problems.push(...unknownFields(input, ['calls', 'wait']));
    if (!Array.isArray(entries)) problems.push('"calls" must be a list; use [] only to wait.');
    if (!WAITS.includes(input.wait as Wait)) problems.push('"wait" must be "all", "any" or "none".');
  }
  // Codex tells the model that a call which it rejects has failed, so no entry of that call may run.
  if (call.rejection || call.name === MESSAGE_USER) problems.push(...textProblems(facts));
  if (call.rejection && problems.length === 0) problems.push(call.rejection);
  if (problems.length > 0) return malformed(call.name, call.arguments, problems);
  if (call.name === MESSAGE_USER) return { kind: 'message', message: String(input.message) };

  const texts = inspectJson(list).members;
  const calls = (entries as unknown[]).map((entry, index) => decodeEntry(entry, texts.get(`${index}`) ?? ''));
  return { kind: 'calls', calls, wait: input.wait as Wait };
}

function decodeEntry(entry: unknown, text: string): CallValue {
  if (!isJsonObject(entry)) return malformed(CALL_TOOL, text, ['Each entry of "calls" must be a JSON object.']);
  const facts = inspectJson(text);
  const name = typeof entry.name === 'string' ? entry.name : '';
  const written = facts.members.get('arguments') ?? 'null';
  const inner = unquoted(written);
  const problems = [
    ...textProblems(facts),
    ...(inner === written ? [] : textProblems(inspectJson(inner))),
    ...unknownFields(entry, ['name', 'arguments']),
  ];
  if (!name) problems.push('"name" must be the name of a tool.');
  if (!inner.trimStart().startsWith('{')) problems.push('"arguments" must be a JSON object; use {} for none.');
  if (problems.length > 0) return malformed(CALL_TOOL, text, problems, name);
  return { kind: 'call', name, arguments: written };
}

function malformed(nativeTool: string, text: string, problems: string[], attemptedName = ''): CallValue {
  return { kind: 'malformed', nativeTool, ...(attemptedName && { attemptedName }), arguments: text, problems };
}

function unknownFields(input: Fields, allowed: readonly string[]): string[] {
  const unknown = Object.keys(input).filter((key) => !allowed.includes(key));
  return unknown.length > 0 ? [`These fields are not allowed: ${JSON.stringify(unknown)}.`] : [];
}

function textProblems({ depth, hasLoneSurrogate }: JsonFacts): string[] {
  return [
    ...(depth > MAX_NESTING ? [`The arguments nest deeper than the limit of ${MAX_NESTING}.`] : []),
    ...(hasLoneSurrogate ? ['The arguments hold half of a surrogate pair.'] : []),
  ];
}

function parseObject(text: string, problems: string[]): Fields | undefined {
  try {
    const value: unknown = JSON.parse(text);
    if (isJsonObject(value)) return value;
    problems.push('The arguments must be a JSON object.');
  } catch (error) {
    problems.push(`The arguments are not valid JSON: ${messageOf(error)}.`);
  }
  return undefined;
}
