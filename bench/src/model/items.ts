import { randomUUID } from 'node:crypto';

// What a response is made of.

export type Item = { readonly type: string } & Record<string, unknown>;

const callId = () => `call_${randomUUID().slice(-12)}`;

export function message(text: string): Item {
  const content = [{ type: 'output_text', text, annotations: [] }];
  return { type: 'message', id: `msg_${randomUUID()}`, role: 'assistant', status: 'completed', content };
}

export function nativeCall(name: string, input: object): Item {
  return { type: 'function_call', call_id: callId(), name, arguments: JSON.stringify(input) };
}

export function freeFormCall(name: string, input: string): Item {
  return { type: 'custom_tool_call', id: `ctc_${randomUUID()}`, call_id: callId(), name, input };
}

export interface Call {
  readonly name: string;
  readonly arguments: object;
}

/** Meanwhile's one native tool. */
export const WRAPPER = 'call_ktool';

/** With no calls, the list only waits. */
export function list(calls: readonly Call[], wait: string): Item {
  return nativeCall(WRAPPER, { calls, wait });
}
