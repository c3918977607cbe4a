// The two lowest layers alone: a history in memory and a shim over Codex, with no store and no runtime.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Adapter, Shim } from 'meanwhile-codex/codex';
import { ConversationState, codec } from 'meanwhile-codex/state';

const state = new ConversationState(randomBytes(12));
const running = new Set();
let job;

async function run({ toolCallId, name, disposition }) {
  if (disposition.kind !== 'external') return { toolCallId, status: 'error', text: disposition.error.message };
  if (name !== 'brew') return { toolCallId, status: 'error', text: 'There is no such tool.' };
  await sleep(500);
  return { toolCallId, status: 'ok', text: 'The tea is ready.' };
}

const adapter = new Adapter();
const shim = new Shim({
  adapter,
  codec,
  instructions:
    'A call named "brew" in call_ktool makes tea. Its result comes later, in a Tool Result box: end your turn to wait.',
  launcher: {
    // Records a wave and starts its calls. The shim then acknowledges them, and the model goes on.
    launchStage(text, values) {
      for (const call of state.prepareStage(job, text, values)) {
        const work = run(call).then(({ toolCallId, ...result }) => {
          state.acceptToolReturn(toolCallId, result);
          running.delete(work);
        });
        running.add(work);
      }
    },
  },
});

try {
  state.accept({ kind: 'user', text: 'Make me some tea.' });
  while (state.status().kind === 'running' || running.size > 0) {
    const start = state.begin();
    if (start) {
      job = start.job;
      state.complete(job, await shim.infer(start.boxes));
    } else {
      await Promise.race(running);
    }
  }
  for (const { id, type, contents } of state.boxes()) console.log(`${id} ${type}: ${contents.split('\n').at(-1)}`);
} finally {
  await adapter.close();
}
