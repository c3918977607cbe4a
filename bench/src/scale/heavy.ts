import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { z } from 'zod';
import { type Conversation, open, type Runtime, type Tool, tool } from '../../../dist/index.js';
import { postgres } from '../../../dist/postgres.js';
import { now } from '../measure.js';
import type { Site } from './site.js';

// The parts of the `heap` row. Each is called in a new process with a small heap.

/** What a conversation holds. Each message has the model call the tool `dump` this many times, at once or in a script. */
export interface Load {
  readonly conversations: number;
  readonly messages: number;
  readonly calls: number;
  readonly chars: number;
  readonly inScript?: boolean;
}

const dump = tool({
  name: 'dump',
  description: 'Return text.',
  input: z.object({ chars: z.int() }),
  // No two are equal, as equal results would be stored once.
  run: ({ chars }) => randomBytes((chars * 3) / 4).toString('base64'),
});

/** It runs until its process is killed, and returns at once in the next. */
function job(onStart?: () => void) {
  const run = () => (onStart ? new Promise(onStart) : 'Finished.');
  return tool({ name: 'job', description: 'Do a job.', input: z.object({}), rerun: true, run });
}

function openWith({ home, data, database }: Site, tools: Tool[]): Promise<Runtime> {
  return open({ ...(database ? { store: postgres(database) } : { data }), codex: { home }, tools });
}

const idsOf = ({ conversations }: Load) => Array.from({ length: conversations }, (_, at) => `heavy-${at}`);

export async function fill(site: Site, load: Load): Promise<void> {
  const runtime = await openWith(site, [dump]);
  await pLimit(2).map(idsOf(load), async (id) => {
    const chat = await runtime.conversation(id);
    for (let sent = 0; sent < load.messages; sent += 1) await chat.ask(JSON.stringify(load));
  });
  await runtime.close();
}

/** Resolves once a job runs in each conversation. The process must then be killed. */
export async function startJobs(site: Site, load: Load): Promise<void> {
  let started = () => {};
  const runtime = await openWith(site, [dump, job(() => started())]);
  for (const id of idsOf(load)) {
    const running = new Promise<void>((resolve) => {
      started = resolve;
    });
    await (await runtime.conversation(id)).send('Start the job.');
    await running;
  }
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const begun = now();
  await work();
  return now() - begun;
}

async function requireAnswer(chat: Conversation): Promise<void> {
  const reply = await chat.ask('Hello.');
  if (reply !== 'Done.') throw new Error(`${chat.id} answered ${JSON.stringify(reply)}.`);
}

/** Resumes them all. Meanwhile a new conversation is asked, and the last large one is stopped. */
export async function resume(site: Site, load: Load) {
  const runtime = await openWith(site, [dump, job()]);
  const ids = idsOf(load);
  const [all, neighbour, stop] = await Promise.all([
    timed(async () => {
      await runtime.resumeAll();
      await pLimit(8).map(ids, async (id) => (await runtime.conversation(id)).settled());
    }),
    timed(async () => requireAnswer(await runtime.conversation('neighbour'))),
    timed(async () => (await runtime.conversation(ids.at(-1) ?? '')).stop()),
  ]);
  await requireAnswer(await runtime.conversation(ids[0] ?? ''));
  await runtime.close();
  return { all, neighbour, stop };
}
