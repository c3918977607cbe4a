import { open, type Runtime, tool } from '../../../dist/index.js';
import { postgres } from '../../../dist/postgres.js';
import { DESCRIPTION, type Place, runStep, StepInput } from '../contenders/contender.js';
import { now } from '../measure.js';
import { DONE, prompt, resultOf, TOOLS } from '../model/plans.js';

export { usage } from '../usage.js';

// One server of the cluster row, in a process of its own.

let runtime: Runtime;
/** When each long call started here. */
const longStarts: number[] = [];
let onLongStart = () => {};

/** On a `doomed` node a long call never ends. On the other it ends at once, so only the takeover is timed. */
export async function start(url: string, { home }: Place, capacity: number, doomed: boolean): Promise<number> {
  const run = (input: Parameters<typeof runStep>[0]) => {
    if (input.plan !== 'long') return runStep(input);
    longStarts.push(now());
    onLongStart();
    return doomed ? new Promise(() => {}) : resultOf(input.step);
  };
  const tools = TOOLS.map((name) => tool({ name, description: DESCRIPTION, input: StepInput, rerun: true, run }));
  runtime = await open({ store: postgres(url, { capacity }), codex: { home }, tools });
  await runtime.resumeAll();
  return process.pid;
}

/** Has every conversation carry out the plan, all at once. */
export async function ask(ids: string[], plan: string): Promise<void> {
  await Promise.all(
    ids.map(async (id) => {
      const reply = await (await runtime.conversation(id)).ask(prompt(plan, id));
      if (reply !== DONE) throw new Error(`The plan ${plan} ended with ${JSON.stringify(reply)}.`);
    }),
  );
}

/** Returns once each conversation has a long call running, and the model waits for it. */
export async function beginLongCalls(ids: string[]): Promise<void> {
  await Promise.all(
    ids.map(async (id) => {
      const chat = await runtime.conversation(id);
      await chat.send(prompt('long', id));
      for await (const _event of chat.events()) {
        const { state } = chat.status();
        if (state === 'waiting') return;
        if (state !== 'running') throw new Error(`${id} is ${state}, with no long call running.`);
      }
    }),
  );
}

/** Waits, without opening any conversation, until this many long calls have started here. Returns when each did. */
export async function longCalls(count: number): Promise<number[]> {
  while (longStarts.length < count) {
    await new Promise<void>((resolve) => {
      onLongStart = resolve;
    });
  }
  return longStarts;
}

export async function settle(ids: string[]): Promise<void> {
  await Promise.all(ids.map(async (id) => (await runtime.conversation(id)).settled()));
}

export async function close(): Promise<void> {
  await runtime?.close();
}
