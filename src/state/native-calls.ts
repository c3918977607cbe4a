import { messageOf } from '../boxes/errors.js';
import { inspectJson, isJsonObject } from '../boxes/json-text.js';
import type { ProviderValue } from './values.js';

export const CALL_TOOL = 'call_ktool';
export const MESSAGE_USER = 'message_user';
/** How deeply the arguments of a native call may nest. Codex itself gives up at 128. */
export const MAX_NESTING = 100;

/** The only two tools that the model is given. The user's tools are reached through the first. */
export const NATIVE_TOOLS = [
  {
    name: CALL_TOOL,
    description: 'Start one of the tools listed in your instructions. It runs in the background.',
    inputSchema: {
      type: 'object',
      properties: {
        name: { type: 'string', description: 'The name of the tool.' },
        arguments: {
          type: 'object',
          description: "Its input, matching the tool's schema.",
          additionalProperties: true,
        },
      },
      required: ['name', 'arguments'],
      additionalProperties: false,
    },
  },
  {
    name: MESSAGE_USER,
    description: 'Send the user a message now, without ending your turn.',
    inputSchema: {
      type: 'object',
      properties: { message: { type: 'string' } },
      required: ['message'],
      additionalProperties: false,
    },
  },
] as const;

/** A call as the model made it. */
export interface NativeCall {
  readonly name: string;
  /** Exactly as written, so not always JSON. */
  readonly arguments: string;
  /** Set when Codex rejects the call by itself: why it does. */
  readonly rejection?: string;
}

/** Never throws: whatever is wrong with a call is listed in a `malformed` value. */
export function decodeNativeCall(call: NativeCall): ProviderValue {
  const problems: string[] = [];
  const fields = NATIVE_TOOLS.find(({ name }) => name === call.name)?.inputSchema.required as string[] | undefined;
  if (!fields) problems.push(`The only native tools are ${CALL_TOOL} and ${MESSAGE_USER}.`);

  const input = parseObject(call.arguments, problems);
  const facts = input && inspectJson(call.arguments);
  if (facts && facts.depth > MAX_NESTING) problems.push(`The arguments nest deeper than the limit of ${MAX_NESTING}.`);
  if (facts?.hasLoneSurrogate) problems.push('The arguments hold half of a surrogate pair.');

  const name = call.name === CALL_TOOL && typeof input?.name === 'string' ? input.name : '';
  if (input && fields) {
    const unknown = Object.keys(input).filter((key) => !fields.includes(key));
    if (unknown.length > 0) problems.push(`These fields are not allowed: ${JSON.stringify(unknown)}.`);
    if (call.name === MESSAGE_USER) {
      if (typeof input.message !== 'string') problems.push('"message" must be a string.');
    } else {
      if (!name) problems.push('"name" must be the name of a tool.');
      if (!isJsonObject(input.arguments)) problems.push('"arguments" must be a JSON object; use {} for none.');
    }
  }
  if (call.rejection && problems.length === 0) problems.push(call.rejection);

  if (problems.length > 0) {
    const attempt = name ? { attemptedName: name } : {};
    return { kind: 'malformed', nativeTool: call.name, ...attempt, arguments: call.arguments, problems };
  }
  if (call.name === MESSAGE_USER) return { kind: 'message', message: String(input?.message) };
  return { kind: 'call', name, arguments: facts?.members.get('arguments') ?? '' };
}

function parseObject(text: string, problems: string[]): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    if (isJsonObject(value)) return value;
    problems.push('The arguments must be a JSON object.');
  } catch (error) {
    problems.push(`The arguments are not valid JSON: ${messageOf(error)}.`);
  }
  return undefined;
}
