import { z } from 'zod';
import { tool } from '../../src/index.js';
import { readCallEnd, readToolBox } from '../../src/state/index.js';
import { calls, script } from '../../src/testing/index.js';
import { eventOf } from './harness.js';

/**
 * A model that runs the script in a message from `scriptMessage`, or makes the call in one from `callMessage`. It answers
 * with the results and Tool Messages that are new to it, and any other message with `Heard.`
 */
export function scriptWriter({ message, results, fresh }) {
  const order = message?.startsWith('{') ? JSON.parse(message) : undefined;
  if (order) return order.name ? calls([order]) : script(order.code, { reuse: order.reuse });
  const notices = fresh.filter(({ type }) => type === 'Tool Message').map(({ contents }) => contents);
  return [...notices, ...results.map(({ text }) => text)].join('\n') || 'Heard.';
}

export const scriptMessage = (code: string, reuse?: number) => JSON.stringify({ code, reuse });
export const callMessage = (name: string, input = {}) => JSON.stringify({ name, arguments: input });

/** Has the model run a script, and gives the last thing that it says: as a rule, the script's result. */
export const runScript = (chat, code: string, reuse?: number) => chat.ask(scriptMessage(code, reuse));

/** The value in a script's result. */
export const returnedIn = (text: string) => JSON.parse(/^Returned:\n> (.*)$/m.exec(text)?.[1] ?? text);

/** The number that a failed script's result says to reuse. */
export const reuseIn = (text: string) => Number(/"reuse": (\d+)/.exec(text)?.[1]);

/** A tool that takes any input, and notes each run in `runs`. */
export function noted(name: string, run = (input, _context): unknown => input, options = {}) {
  const runs = [];
  const noting = (input, context) => {
    runs.push({ input, context });
    return run(input, context);
  };
  return { runs, tool: tool({ name, description: name, input: z.looseObject({}), run: noting, ...options }) };
}

/** The open calls, once `count` of them match. */
export async function callsThat(chat, matches, count = 1) {
  const enough = ({ type, status }) => type === 'status' && status.calls.filter(matches).length >= count;
  return (await eventOf(chat, enough)).status.calls.filter(matches);
}

/** How each call of a script has ended, as `name ending`. */
export async function endingsIn(chat) {
  const results = (await chat.boxes()).map(readToolBox).filter((tool) => tool?.kind === 'result' && tool.parent);
  return results.map((result) => `${result.name} ${readCallEnd(result).ending}`);
}
