import { messageOf } from '../base/errors.js';
import type { ToolOutcome } from '../boxes/tool-boxes.js';

export function failed(text: string): ToolOutcome {
  return { status: 'error', text };
}

/** Turns whatever a tool returns or throws into an outcome of at most `maxChars`. Never rejects. */
export async function outcomeOf(run: () => unknown, maxChars: number): Promise<ToolOutcome> {
  const outcome = await (async () => run())().then(succeeded, (error) => failed(messageOf(error)));
  if (outcome.text.length <= maxChars) return outcome;
  const size = `${outcome.text.length} characters, over the limit resultChars of ${maxChars}`;
  return failed(`The tool ran, but its result was dropped: it had ${size}.`);
}

/** A string is the result as it is, and anything else is sent as JSON. */
export function succeeded(value: unknown): ToolOutcome {
  try {
    return { status: 'ok', text: typeof value === 'string' ? value : (JSON.stringify(value) ?? '') };
  } catch (error) {
    return failed(`The tool ran, but its result cannot be written as JSON: ${messageOf(error)}`);
  }
}
