import { onTestFinished } from 'vitest';
import { Adapter } from '../../src/codex/index.js';
import { codec } from '../../src/state/index.js';

export const THREAD = { instructions: 'Be brief.', tools: codec.tools };

/** An adapter that is closed when the test ends. */
export function adapterOn(codex) {
  const adapter = new Adapter(codex);
  onTestFinished(() => adapter.close());
  return adapter;
}

/** Reads a turn to its end, and acknowledges each call. */
export async function drain(turn) {
  const events = [];
  for (;;) {
    const event = await turn.next();
    events.push(event);
    if (event.type === 'call') turn.respond(event.call, { success: true, output: 'Accepted.' });
    if (event.type === 'completed' || event.type === 'failed') return events;
  }
}

/** Runs one turn on a new thread, and returns its events. */
export async function runTurn(adapter, input = 'Go.', options = THREAD) {
  return drain(await (await adapter.startThread(options)).startTurn(input));
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
