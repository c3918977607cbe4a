import { open, type Runtime, tool } from '../../../dist/index.js';
import { DESCRIPTION, type Place, StepInput } from '../contenders/contender.js';
import { now } from '../measure.js';
import { prompt, TOOLS } from '../model/plans.js';

// The two processes of the `command` row: one owns a conversation, and the other gives it a command.

export type Command = 'stop' | 'cancel';

let runtime: Runtime;
let onRun: (signal: AbortSignal) => void = () => {};
let abortedAt: Promise<number>;

export async function start({ home, data }: Place): Promise<void> {
  const tools = TOOLS.map((name) =>
    tool({
      name,
      description: DESCRIPTION,
      input: StepInput,
      run(_input, { signal }) {
        onRun(signal);
        return abortedAt;
      },
    }),
  );
  runtime = await open({ data, codex: { home }, tools });
}

/** In the owner: begins a conversation, and resolves once its one call runs. The call runs until it is aborted. */
export async function beginCall(id: string): Promise<void> {
  const running = new Promise<AbortSignal>((resolve) => {
    onRun = resolve;
  });
  abortedAt = running.then(
    (signal) => new Promise((resolve) => signal.addEventListener('abort', () => resolve(now()))),
  );
  await (await runtime.conversation(id)).send(prompt('deferred', id));
  await running;
}

/** In the owner: when the call's signal aborted. */
export function whenAborted(): Promise<number> {
  return abortedAt;
}

/** In the second process: gives the command, and returns when it was given. */
export async function give(id: string, command: Command): Promise<number> {
  const chat = await runtime.conversation(id);
  const [call] = chat.status().calls;
  if (!call) throw new Error('The second process does not see the call.');
  const givenAt = now();
  if (command === 'cancel') await chat.cancel(call.callId);
  // A cancel wakes the model, which would go on waiting for the result that its plan needs.
  await chat.stop();
  return givenAt;
}

export async function close(): Promise<void> {
  await runtime?.close();
}
