// Ends some of a long list of deferred calls while two readers read nothing, and prints what each is then given.
import { z } from 'zod';
import { open, tool } from '../../dist/index.js';

const { codex, data, calls, ending } = JSON.parse(process.argv[2]);
const run = async (_input, { defer }) => void (await defer());
const runtime = await open({
  codex,
  data,
  tools: [tool({ name: 'job', description: 'A job.', input: z.object({}), run })],
});
const chat = await runtime.conversation('chat');
await chat.send('Go.');
for await (const { status } of chat.events())
  if (status?.state === 'waiting' && status.calls.filter(({ deferred }) => deferred).length === calls) break;

const readers = [chat.events({ last: 0 }), chat.events({ last: 0, changes: true })];
for (const { callId } of chat.status().calls.slice(0, ending)) await chat.resolve(callId, { result: 'done' });
await chat.cancel(chat.status().calls[0].callId);

async function waitingStatuses(events) {
  let count = 0;
  for await (const { status } of events) {
    if (status?.state === 'running') break;
    if (status) count += 1;
  }
  return count;
}
console.log(JSON.stringify(await Promise.all(readers.map(waitingStatuses))));
await runtime.close();
