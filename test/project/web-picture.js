// Makes docs/images/web.png from the built page in Chromium, with the real Codex and a scripted model.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { open, tool } from '../../dist/index.js';
import { createHandler } from '../../dist/server/index.js';
import { listen } from '../../dist/server/listen.js';
import { call, say, scriptedModel } from '../../dist/testing/index.js';
import { launchBrowser } from '../support/browser.js';

const TOKEN = 'a-token-for-the-picture';
const RELEASE = 'Prepare the release: build it, test it and lint it.';
const QUESTION = 'While that runs, which version number should this be?';
const OTHERS = { question: 'Why is the login page slow?', deploy: 'Deploy the API to staging.' };

const typed = (text) => say(text, { wordDelayMs: 100 });
const replies = {
  [OTHERS.question]: 'It loads every font twice.',
  [OTHERS.deploy]: call('deploy', { to: 'staging' }),
  [RELEASE]: [
    typed('Starting the build, the tests and the linter together.'),
    call('build', { target: 'release' }),
    call('test', { suite: 'integration' }),
    call('lint', { path: 'src/' }),
  ],
  [QUESTION]: typed('Make it **2.4.0**: the `--watch` flag is new, and nothing was removed.'),
};

function script({ message, results }) {
  if (!results.some(({ name }) => name === 'test')) return replies[message];
  return typed('All 412 tests pass and the linter is clean. Only the build is left.');
}

async function build(_input, { show, signal }) {
  for (let done = 1; done <= 260; done += 1) {
    show(`linking ${done} of 260 modules`);
    await sleep(200, undefined, { signal });
  }
}

const tools = [
  { name: 'build', run: build },
  { name: 'test', run: () => sleep(7500, '412 passed, 0 failed') },
  { name: 'lint', run: () => sleep(2200, 'no problems in 186 files') },
  { name: 'deploy', run: () => 'deployed', approval: true },
].map((fields) => tool({ description: fields.name, input: { type: 'object' }, ...fields }));

const model = await scriptedModel(script);
const runtime = await open({ data: model.data, codex: model.codex, tools });
const listener = await listen(createHandler(runtime, { token: TOKEN }), '127.0.0.1', 0);
const browser = await launchBrowser();
try {
  for (const [id, text] of Object.entries(OTHERS)) await (await runtime.conversation(id)).send(text);
  const page = await browser.newPage({ viewport: { width: 1240, height: 800 }, deviceScaleFactor: 1.5 });
  const box = page.getByRole('textbox', { name: 'Message' });
  await page.goto(`http://127.0.0.1:${listener.port}/#token=${TOKEN}`);
  await page.getByRole('link', { name: /Needs approval/ }).waitFor();
  for (const [text, awaited] of [
    [RELEASE, 'no problems'],
    [QUESTION, 'Only the build is left.'],
  ]) {
    await box.fill(text);
    await box.press('Enter');
    await page.getByRole('region', { name: 'Messages' }).getByText(awaited).waitFor();
  }
  await page.getByRole('status').getByText('1 tool running', { exact: true }).waitFor();
  await page.getByRole('navigation').getByText('1 tool running', { exact: true }).waitFor();
  await page.screenshot({ path: fileURLToPath(new URL('../../docs/images/web.png', import.meta.url)) });
} finally {
  await browser.close();
  await listener.close(runtime.close());
  await model.close();
}
