import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, type Reply, type Step, say } from './steps.js';

const HTTP_FAULTS: Partial<Record<Fault, [status: number, error: object]>> = {
  unauthorized: [401, { code: 'invalid_api_key', message: 'Scripted: not signed in.' }],
  usageLimit: [429, { type: 'usage_limit_reached', message: 'Scripted: usage limit reached.' }],
  rateLimit: [429, { code: 'rate_limit_exceeded', message: 'Scripted: too many requests.' }],
  unknownModel: [404, { code: 'model_not_found', message: 'Scripted: no such model.' }],
  serverError: [500, { type: 'server_error', message: 'Scripted: server error.' }],
  badRequest: [400, { type: 'invalid_request_error', message: 'Scripted: bad request.' }],
};

/** Plays a reply as the Responses API would send it. It ends early if Codex hangs up. */
export async function respond(response: ServerResponse, reply: Reply, requestBytes: number): Promise<void> {
  const steps = [reply ?? []].flat().map((step): Step => (typeof step === 'string' ? say(step) : step));
  const hangUp = new AbortController();
  const closed = once(response, 'close').then(() => hangUp.abort());
  const wait = (until: number | PromiseLike<unknown>) =>
    Promise.race([closed, typeof until === 'number' ? sleep(until, 0, hangUp).catch(() => 0) : until]);
  const id = `resp_${randomUUID()}`;
  const send = (type: string, fields: object) => {
    if (!response.headersSent) {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      send('response.created', { response: { id } });
    }
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  };
  let input = Math.ceil(requestBytes / 4);
  let output = 0;

  for (const step of steps) {
    if (response.destroyed) return;
    if (step.kind === 'pause') {
      await wait(step.until);
    } else if (step.kind === 'usage') {
      input = step.inputTokens;
    } else if (step.kind === 'call') {
      const { name, namespace, arguments: text } = step;
      const item = { type: 'function_call', call_id: `call_${randomUUID()}`, name, namespace, arguments: text };
      send('response.output_item.done', { item });
      output += Math.ceil(text.length / 4);
    } else if (step.kind === 'text') {
      const item = { type: 'message', role: 'assistant', id: `msg_${randomUUID()}` };
      send('response.output_item.added', { item: { ...item, content: [] } });
      for (const delta of step.wordDelayMs ? step.text.split(/(?<=\s)(?=\S)/) : [step.text]) {
        send('response.output_text.delta', { item_id: item.id, delta });
        if (step.wordDelayMs) await wait(step.wordDelayMs);
      }
      const content = [{ type: 'output_text', text: step.text }];
      if (step.finished) send('response.output_item.done', { item: { ...item, content } });
      output += Math.ceil(step.text.length / 4);
    } else {
      const [status, error] = HTTP_FAULTS[step.fault] ?? [];
      if (status) {
        if (response.headersSent) throw new Error(`fail('${step.fault}') cannot follow text or calls.`);
        response.writeHead(status, { 'content-type': 'application/json' }).write(JSON.stringify({ error }));
      } else if (step.fault === 'contextOverflow') {
        const error = { code: 'context_length_exceeded', message: 'Scripted: the input is too long.' };
        send('response.failed', { response: { id, error } });
      } else {
        send('response.in_progress', { response: { id } });
      }
      response.end();
      return;
    }
  }
  const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output };
  send('response.completed', { response: { id, usage } });
  response.end();
}
