import type { ToolOutcome } from '../boxes/tool-boxes.js';
import { readResult, reasonsOf } from './result-text.js';

export function failed(text: string): ToolOutcome {
  return { status: 'error', text };
}

export function succeeded(text: string): ToolOutcome {
  return { status: 'ok', text };
}

/** Turns whatever a tool returns or throws into an outcome of at most `maxChars`. Never rejects. */
export async function outcomeOf(run: () => unknown, maxChars: number, signal?: AbortSignal): Promise<ToolOutcome> {
  const outcome = await (async () => readResult(await run(), maxChars, signal))().then(succeeded, (error) =>
    failed(reasonsOf(error)),
  );
  if (outcome.text.length <= maxChars) return outcome;
  const size = `${outcome.text.length} characters, over the limit resultChars of ${maxChars}`;
  return failed(`The tool ran, but its result was dropped: it had ${size}.`);
}
