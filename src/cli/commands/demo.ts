import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { open, tool } from '../../index.js';
import { TOOL_RESULT, USER_MESSAGE } from '../../state/index.js';
import { call, calls, type ModelRequest, type Reply, say, scriptedModel } from '../../testing/index.js';
import { Transcript } from '../output/transcript.js';

const TASK = 'Build the release, and test and lint it too.';
const ASIDE = 'While that runs: what is 6 times 7?';
const FOLLOW_UP = 'How did the build go?';

const tools = [
  tool({
    name: 'build',
    description: 'Build one target. Slow.',
    input: z.object({ target: z.string() }),
    async run({ target }, { progress, signal }) {
      for (const phase of ['compiling', 'linking', 'packing']) {
        progress(phase);
        await sleep(1200, undefined, { signal });
      }
      return `built ${target}.tar.gz`;
    },
  }),
  tool({
    name: 'test',
    description: 'Run the tests. Slow.',
    input: z.object({}),
    run: (_input, { signal }) => sleep(2400, 'all passed', { signal }),
  }),
  tool({ name: 'lint', description: 'Lint the source. Quick.', input: z.object({}), run: () => 'no problems' }),
];

/** Like a current model, it makes at most one native call in a response. */
function script({ message, results, boxes }: ModelRequest): Reply {
  const speak = (text: string) => say(text, { wordDelayMs: 25 });
  const news = results.map(({ name, text }) => `The ${name} is done: ${text}.`);
  if (message === TASK) {
    return [speak('Starting all three.'), calls([call('build', { target: 'release' }), call('test'), call('lint')])];
  }
  if (message === ASIDE) return [speak(['42.', ...news, 'The rest is still going.'].join(' ')), calls([])];
  if (message === FOLLOW_UP) {
    const result = boxes.findLast(({ type, contents }) => type === TOOL_RESULT && contents.includes('built'));
    return speak(`Box ${result?.id} of the stored history says: ${result?.contents.split('\n').at(-1)}.`);
  }
  return speak(news.join(' '));
}

/** Plays the main job on the real Codex, with a script in place of the model. */
export async function demo(): Promise<void> {
  console.log('DEMO: the real Codex and real background tools, with a SCRIPTED MODEL on this machine.');
  const model = await scriptedModel(script);
  const runtime = await open({ data: model.data, codex: model.codex, tools });
  try {
    const chat = await runtime.conversation('demo');
    const transcript = new Transcript();
    await chat.send(TASK);
    let asked = false;
    for await (const event of chat.events()) {
      if (event.type === 'box' && event.box.type === USER_MESSAGE) console.log(`\nYou: ${event.box.contents}`);
      transcript.show(event);
      if (event.type !== 'status' || event.status.state === 'running') continue;
      if (event.status.state !== 'waiting') break;
      if (!asked) await chat.send(ASIDE);
      asked = true;
    }
    await chat.settled();
    await runtime.close();
    console.log(`\nThree tools and a question took ${model.requests.length} model requests.`);

    console.log(`\nA second process now continues the conversation.\n\nYou: ${FOLLOW_UP}`);
    const main = fileURLToPath(new URL('../main.cjs', import.meta.url));
    const second = spawn(process.execPath, [main, 'run', FOLLOW_UP, '--conversation', 'demo', '--data', model.data], {
      env: { ...process.env, CODEX_HOME: model.codex.home },
      stdio: 'inherit',
    });
    process.exitCode = ((await once(second, 'exit')) as [number | null])[0] ?? 1;
  } finally {
    await runtime.close();
    await model.close();
  }
}
