// A host to be killed: a real process on the build, Codex, and SQLite or PostgreSQL. It reports all that it does on stdout,
// one JSON object a line, and each line is out before the next thing happens.
import { subscribe } from 'node:diagnostics_channel';
import { writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from '../../dist/index.js';
import { NativeTurn, PostgresStore, SqliteStore } from '../../dist/runtime/internals.js';
import { storeOptions, workTools } from './work.js';

const { data, database, codex, conversations, messages = [], dieAt, stay } = JSON.parse(process.argv[2]);

function report(step, details) {
  writeSync(1, `${JSON.stringify({ step, ...details })}\n`);
  if (step === dieAt) process.kill(process.pid, 'SIGKILL');
}

function wrap(object, method, around) {
  const original = object[method];
  object[method] = function (...args) {
    return around(() => original.apply(this, args), ...args);
  };
}

function nameOf({ boxes, inbox, overview }) {
  const holds = (entries, type) => entries.some(({ box }) => box.type === type);
  const hiddenTypes = [...boxes, ...inbox].map(({ box }) => box.hiddenType).join();
  if (hiddenTypes.includes('script-start')) return 'script start';
  if (/script-(call|result)/.test(hiddenTypes)) return 'script step';
  if (holds(boxes, 'Tool Call')) return 'call';
  if (holds(inbox, 'Tool Result')) return 'result';
  if (holds(boxes, 'Tool Result')) return 'flush';
  if (holds(boxes, 'User Message')) return 'message';
  if (overview.owed) return 'change';
  return holds(boxes, 'Agent Response') ? 'answer' : 'wait';
}

wrap((database ? PostgresStore : SqliteStore).prototype, 'claim', async (claim) => {
  const lease = await claim();
  wrap(lease, 'commit', async (commit, change) => {
    report(`${nameOf(change)} ready`);
    await commit();
    report(`${nameOf(change)} stored`);
  });
  return lease;
});
wrap(NativeTurn.prototype, 'steer', (steer) => steer().then(() => report('steer accepted')));
wrap(NativeTurn.prototype, 'respond', (respond) => {
  respond();
  report('call acknowledged');
});
subscribe('child_process', ({ process: child }) => child.once('spawn', () => report('spawned', { pid: child.pid })));

const fatal = {
  name: 'fatal',
  description: 'Kills its host.',
  input: { type: 'object' },
  rerun: true,
  run() {
    report('fatal started');
    process.kill(process.pid, 'SIGKILL');
  },
};
const runtime = await open({ ...storeOptions(data, database), codex, tools: [...workTools(report), fatal] });

async function converse(id) {
  const chat = await runtime.conversation(id);
  for (const { text, afterMs = 0 } of messages) {
    await sleep(afterMs);
    report('sent', { id, text, ...(await chat.send(text, { key: text })) });
  }
  await Promise.race([chat.settled(), rejectOnRefusal(chat)]);
}

async function rejectOnRefusal(chat) {
  for await (const { status } of chat.events()) if (status?.retry?.code === 'store_failed') throw status.retry;
}

await Promise.all(
  conversations.map((id) =>
    converse(id).then(
      () => report('settled', { id }),
      ({ code, message }) => report('refused', { id, code, message }),
    ),
  ),
);
report('done');
if (stay) process.stdin.resume();
else await runtime.close();
