import { EXEC, stepwise } from './code-mode.js';
import { dialectOf } from './dialects.js';
import { checkInvoices } from './invoices.js';
import { type Item, list, message, nativeCall, WRAPPER } from './items.js';
import { ANSWER, CAREFUL_INVOICES, DONE, INVOICES, QUESTION, resultOf, type Task, toolOf } from './plans.js';
import { type Request, toolsOf } from './request.js';
import { byScript } from './scripts.js';

/** What the scripted model says to a request. It goes on with its task, and answers the question if that has come. */
export function decide(task: Task, request: Request, body: string): Item[] {
  const next = goOn(task, request, body);
  const asked = body.includes(QUESTION) && !body.includes(ANSWER) && next[0]?.type !== 'message';
  return asked ? [message(ANSWER), ...next] : next;
}

function goOn(task: Task, request: Request, body: string): Item[] {
  const { name, wait } = task;
  if (wait !== 'script' && wait !== 'polling') return byCalls(task, request, body);
  const dialect = dialectOf(request, body, wait);
  if (name !== INVOICES && name !== CAREFUL_INVOICES) return [byScript(task, dialect)];
  return [
    checkInvoices(
      dialect,
      name === CAREFUL_INVOICES,
      request.input.filter(({ type }) => type?.endsWith('_call')).length,
    ),
  ];
}

/** Reads each result, and makes the calls that are then ready, in the form that the request offers. */
function byCalls({ name: plan, steps, filler = 0, wait }: Task, request: Request, body: string): Item[] {
  const finished = (id: number) => body.includes(resultOf(id));
  if (steps.every(({ id }) => finished(id))) return [message(DONE)];
  // A call's arguments are JSON inside JSON, so their quotes are escaped.
  const made = new Set([...body.matchAll(/"step\\+":(\d+)/g)].map(([, id]) => Number(id)));
  const calls = steps
    .filter(({ id, after }) => !made.has(id) && after.every(finished))
    .map(({ id }) => ({ name: toolOf(id), arguments: { plan, step: id, text: 'x'.repeat(filler) } }));

  const offered = toolsOf(request).map(({ name }) => name);
  if (offered.includes(WRAPPER)) return [list(calls, wait)];
  if (offered.includes(EXEC)) return [stepwise(calls, wait, request, finished)];
  // A blocking loop gets parallel calls whatever its request says, which is its best case.
  return calls.map((call) => nativeCall(call.name, call.arguments));
}
