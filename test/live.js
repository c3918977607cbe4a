// `npm run test:live`: the main job on your own Codex login and model. It costs about six short model requests.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { open, tool } from 'meanwhile-codex';
import { AGENT_MESSAGE, AGENT_RESPONSE } from 'meanwhile-codex/state';
import { z } from 'zod';

const DEADLINE_MS = 300_000;
const MAIN = fileURLToPath(new URL('../dist/cli/main.cjs', import.meta.url));

// The model cannot guess this, so it can only have read it in the result.
const artifact = `artifact-${randomBytes(4).toString('hex')}`;
const build = new EventEmitter();
const runs = [];

const recorded = (name, description, result) =>
  tool({
    name,
    description,
    input: z.object({}),
    run() {
      runs.push(name);
      return result();
    },
  });

const tools = [
  recorded('slow_build', 'Build the release. Slow.', () => once(build, 'done').then(() => `built ${artifact}`)),
  recorded('quick_lint', 'Lint the source. Quick.', () => 'no problems'),
];

function check(claim, holds, evidence) {
  if (!holds) throw new Error(`${claim}. Instead: ${JSON.stringify(evidence)}`);
  console.log(`✓ ${claim}`);
}

/** Does something that wakes the model, and returns what it has said by the time it rests again. */
async function wordsAfter(chat, wake) {
  const after = (await chat.boxes()).length;
  await wake();
  const words = [];
  for await (const event of chat.events({ after })) {
    const { box, status } = event;
    if (box?.type === AGENT_RESPONSE || box?.type === AGENT_MESSAGE) words.push(box.contents);
    if (status?.stall) throw new Error(`${status.stall.message} [${status.stall.code}]`);
    if (status && status.state !== 'running' && words.length > 0) return words.join('\n');
  }
  throw new Error(`The model did not finish within ${DEADLINE_MS / 1000} s.`);
}

const data = await mkdtemp(join(tmpdir(), 'meanwhile-live-'));
const runtime = await open({ data, tools });
const deadline = setTimeout(() => runtime.close(), DEADLINE_MS);
try {
  const chat = await runtime.conversation('live');
  const task =
    'Start slow_build and quick_lint together. When the build ends, tell me the exact name of what it built.';
  const first = await wordsAfter(chat, () => chat.send(task));
  check('both tools start, once each', runs.toSorted().join() === 'quick_lint,slow_build', { runs, first });

  const aside = await wordsAfter(chat, () => chat.send('Meanwhile: what is 6 times 7? Use digits.'));
  check('the model answers while the build runs', aside.includes('42') && chat.status().state === 'waiting', aside);

  const woken = await wordsAfter(chat, () => build.emit('done'));
  check('the result wakes the model', woken.includes(artifact), woken);
  check('no tool is called again', runs.length === 2, runs);
  await runtime.close();

  const args = [MAIN, 'run', 'What was built? Give its exact name.', '--conversation', 'live', '--data', data];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: DEADLINE_MS });
  check('a second process continues the conversation', stdout.includes(artifact), stdout);
  console.log('All passed.');
} catch (error) {
  console.error(`✗ ${error.message}`);
  process.exitCode = 1;
} finally {
  clearTimeout(deadline);
  await runtime.close();
  await rm(data, { recursive: true, force: true });
}
