import { isDeepStrictEqual } from 'node:util';
import { unquoted } from '../../base/json-text.js';
import { textOf } from '../../tools/result-text.js';
import type { Hooks, WrappedCall } from '../agents/agent.js';

/**
 * Runs a call inside its `wrapCall` hooks. `written` is the input as the model wrote it. If the hooks change the input, `run`
 * is given the new one in that same form, and otherwise nothing.
 */
export async function runWrapped(
  { wrapCalls }: Hooks,
  call: WrappedCall,
  written: string,
  run: (edited?: string) => Promise<unknown>,
): Promise<unknown> {
  // A hook can also change the input in place.
  const parsed = textOf(call.input);
  const enter = async (depth: number, input: unknown): Promise<unknown> => {
    const wrapCall = wrapCalls[depth];
    if (wrapCall) return wrapCall({ ...call, input }, (given = input) => enter(depth + 1, given));
    return run(editOf(written, parsed, textOf(input)));
  };
  return enter(0, call.input);
}

/** A field that is unchanged goes back to what the model wrote, or a schema that transforms it would do so twice. */
function editOf(written: string, parsed: string, given: string): string | undefined {
  if (given === parsed) return undefined;
  const [asked, before, after] = [unquoted(written), parsed, given].map(fieldsOf);
  if (!asked || !before || !after) return given;
  if (isDeepStrictEqual(before, after)) return undefined;
  const fields = Object.entries(after).map(([name, value]) => [
    name,
    isDeepStrictEqual(value, before[name]) ? asked[name] : value,
  ]);
  return JSON.stringify(Object.fromEntries(fields));
}

function fieldsOf(text: string): Record<string, unknown> | undefined {
  try {
    return /^\s*\{/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
