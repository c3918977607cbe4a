import { once } from 'node:events';
import type { Conversation, Runtime } from '../../../dist/index.js';
import { now } from '../measure.js';
import { DONE, planOf, prompt } from '../model/plans.js';
import { writtenBytes } from '../usage.js';
import { approvalsAsked, callsRun, holdsWithin, openAt, type Site } from './site.js';

// The processes that the `growth` row measures. Each plan's script ends with two calls that need approval.

const GIVE_UP_MS = 60_000;

let runtime: Runtime;

export async function start(site: Site): Promise<void> {
  runtime = await openAt(site);
}

/** Resolves when the script has made the call that is this many from its end. */
function reaches(plan: string, fromEnd: number): Promise<unknown> {
  return once(approvalsAsked, `${plan}/${planOf(plan).steps.length - fromEnd}`);
}

/** Rejects if the conversation ends first, so that a script that fails does not leave the row waiting. */
function unlessItEnds(chat: Conversation, reached: Promise<unknown>): Promise<unknown> {
  const ended = chat.settled().then(async () => {
    throw new Error(`The script ended early: ${(await chat.boxes()).at(-1)?.contents}`);
  });
  return Promise.race([reached, ended]);
}

async function awaitingApproval(chat: Conversation) {
  const find = () => chat.status().calls.find(({ approval }) => approval);
  await holdsWithin(GIVE_UP_MS, async () => find() !== undefined);
  const call = find();
  if (!call) throw new Error('No call awaits approval.');
  return call.callId;
}

/** Runs the script until it first needs approval, and leaves it there. */
export async function run(plan: string, id: string): Promise<{ ms: number; written: number }> {
  const chat = await runtime.conversation(id);
  const [begun, before, reached] = [now(), writtenBytes(), reaches(plan, 2)];
  await chat.send(prompt(plan, id, 'script'));
  await unlessItEnds(chat, reached);
  const ms = now() - begun;
  await awaitingApproval(chat);
  const written = writtenBytes() - before;
  await chat.close();
  return { ms, written };
}

/** Times how long a script that another process left takes from being opened to its next call. Then it finishes it. */
export async function replay(plan: string, id: string): Promise<number> {
  const [begun, before, reached] = [now(), callsRun(), reaches(plan, 1)];
  const chat = await runtime.conversation(id);
  await chat.decide(await awaitingApproval(chat), true);
  await unlessItEnds(chat, reached);
  const ms = now() - begun;
  await chat.decide(await awaitingApproval(chat), true);
  await chat.settled();
  const reply = (await chat.boxes()).at(-1)?.contents;
  if (reply !== DONE) throw new Error(`The plan ${plan} ended with ${JSON.stringify(reply)}.`);
  if (callsRun() - before !== 2) throw new Error(`${callsRun() - before} calls ran after the replay, not 2.`);
  await chat.close();
  return ms;
}

export async function close(): Promise<void> {
  await runtime?.close();
}
