import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Chat, type Contender, LASTING_ID, type Place, stepCount } from '../contenders/contender.js';
import { now, sum } from '../measure.js';
import { DONE, planOf, prompt, QUESTION, type Wait } from '../model/plans.js';

export { usage } from '../usage.js';

// Plays the user's part against one contender, in that contender's own process.

export interface Run {
  /** The name under which the model counts this run's traffic. */
  readonly id: string;
  readonly ms: number;
  readonly questionAt?: number;
}

export interface Schedule {
  /** The time between one conversation's start and the next. */
  readonly gapMs: number;
  /** When to send the question, from a conversation's start. */
  readonly questionMs?: number;
  readonly wait?: Wait;
}

let contender: Contender;
let ongoing: Chat | undefined;

const newId = () => randomBytes(4).toString('hex');

export async function start(name: string, place: Place): Promise<void> {
  const module = (await import(`../contenders/${name}.js`)) as { start(place: Place): Promise<Contender> };
  contender = await module.start(place);
}

/** Runs one conversation, so that no row pays for the contender's start. */
export async function warmUp(plan: string, wait: Wait): Promise<void> {
  await play(await contender.chat(newId()), plan, wait);
}

/** Runs a plan as a script, in a conversation that outlasts the process. Resolves with the model's last words. */
export async function lasting(plan: string, run: string, afterKill: boolean): Promise<string> {
  const chat = await contender.chat(LASTING_ID);
  return afterKill && chat.resume ? chat.resume() : chat.ask(prompt(plan, run, 'script'));
}

/** Runs each plan in a new conversation, and checks that each call was made exactly once. */
export async function conversations(plans: string[], { gapMs, questionMs, wait }: Schedule): Promise<Run[]> {
  const before = stepCount();
  const runs = await Promise.all(
    plans.map(async (plan, index) => {
      await sleep(index * gapMs);
      const begun = now();
      const chat = await contender.chat(newId());
      const [run, questionAt] = await Promise.all([play(chat, plan, wait), questionMs && interject(chat, questionMs)]);
      return { id: run.id, ms: now() - begun, questionAt };
    }),
  );
  const planned = sum(plans.map((plan) => planOf(plan).steps.length));
  if (stepCount() - before !== planned) throw new Error(`${stepCount() - before} calls ran, not ${planned}.`);
  return runs;
}

/** Takes plain turns, one after another, in a conversation that lasts as long as the process. */
export async function turns(count: number): Promise<Run[]> {
  ongoing ??= await contender.chat(newId());
  const runs: Run[] = [];
  while (runs.length < count) runs.push(await play(ongoing, 'turn'));
  return runs;
}

export async function close(): Promise<void> {
  await contender?.close();
}

async function play(chat: Chat, plan: string, wait?: Wait): Promise<Run> {
  const id = newId();
  const begun = now();
  const reply = await chat.ask(prompt(plan, id, wait));
  if (reply !== DONE) throw new Error(`The plan ${plan} ended with ${JSON.stringify(reply)}.`);
  return { id, ms: now() - begun };
}

async function interject(chat: Chat, afterMs: number): Promise<number> {
  await sleep(afterMs);
  const at = now();
  await chat.interject?.(QUESTION);
  return at;
}
