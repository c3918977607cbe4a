import type { ConversationEvent, Runtime } from '../../../dist/index.js';
import { TOOL_RESULT } from '../../../dist/state/index.js';
import { now } from '../measure.js';
import { DONE, prompt, resultOf } from '../model/plans.js';
import { writtenBytes } from '../usage.js';
import { openAt, type Site } from './site.js';

// The process that the `approvals` row measures.

let runtime: Runtime;

export async function start(site: Site): Promise<void> {
  runtime = await openAt(site);
}

/** The size as JSON of all events up to the status that follows the model's last words. */
export async function bytesOf(events: AsyncIterable<ConversationEvent>): Promise<number> {
  let bytes = 0;
  let done = false;
  for await (const event of events) {
    bytes += Buffer.byteLength(JSON.stringify(event));
    done ||= event.type === 'box' && event.box.contents === DONE;
    if (done && (event.type === 'status' || event.type === 'statusChange')) return bytes;
  }
  throw new Error('The events ended before the conversation did.');
}

/** Has the model make this many calls in one list, and approves them one after another once all of them wait. */
export async function approve(calls: number) {
  const id = `calls${calls}`;
  const chat = await runtime.conversation(id);
  const subscribers = Promise.all([bytesOf(chat.events({ changes: true })), bytesOf(chat.events())]);
  const [begun, before] = [now(), writtenBytes()];
  const events = chat.events({ changes: true });
  await chat.send(prompt(`approvals-${calls}`, id, 'all'));
  const waiting: string[] = [];
  for await (const event of events) {
    if (event.type === 'approval' && waiting.push(event.callId) === calls) break;
    if (chat.status().stall) throw new Error(`${id} stalled: ${chat.status().stall?.message}`);
  }
  for (const callId of waiting) await chat.decide(callId, true);
  await chat.settled();
  const [ms, written] = [now() - begun, writtenBytes() - before];
  const results = (await chat.boxes()).filter(({ type }) => type === TOOL_RESULT);
  if (
    results.length !== calls ||
    !results.every((_, step) => results.some((box) => box.contents.includes(resultOf(step))))
  ) {
    throw new Error(`${id} does not have one result for each call.`);
  }
  const [changes, statuses] = await subscribers;
  await chat.close();
  return { ms, written, changes, statuses };
}

export async function close(): Promise<void> {
  await runtime?.close();
}
