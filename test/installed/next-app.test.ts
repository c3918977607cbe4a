import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { call, calls, pause, say } from '../../src/testing/index.js';
import { launchBrowser } from '../support/browser.js';
import { follow } from '../support/command.js';
import { deferred, startModel } from '../support/harness.js';
import { freePort } from '../support/postgres-server.js';
import { installedApp } from './app.js';

const TOKEN = 'token-secret';

function npmStart(model, port: number) {
  const env = { CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data, AGENT_TOKEN: TOKEN, PORT: `${port}` };
  const options = { cwd: installedApp(), env: { ...process.env, ...env }, detached: true };
  const child = spawn('npm', ['start', '--no-update-notifier'], options);
  // npm cannot pass SIGKILL on, so the whole process group gets it.
  return follow(child, '', () => spawnSync('bash', ['-c', `kill -KILL -- -${child.pid}`]));
}

test('the Next.js app approves a job, talks during it, keeps it over a reload and a link, and drains on SIGTERM', async () => {
  const [reloaded, restarted] = [deferred(), deferred()];
  const model = await startModel(({ message, results }) => {
    if (message?.startsWith('Bake')) return calls([call('bake', { loaves: Number.parseInt(message.slice(5), 10) })]);
    if (message) return [say('Rye is darker', { phase: 'commentary' }), pause(reloaded.promise), 'and denser.'];
    return [pause(restarted.promise), `Heard: ${results.at(-1).text}`];
  });
  const port = await freePort();
  const first = npmStart(model, port);
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error));
  page.on('request', (request) => request.url().startsWith(`http://127.0.0.1:${port}/`) || faults.push(request.url()));
  const press = (name) => page.getByRole('button', { name }).click();
  const shown = (text) => page.getByText(text, { exact: true }).waitFor();
  async function send(text) {
    await page.getByLabel('Message').fill(text);
    await press('Send');
  }

  await first.printed(/Ready/);
  await page.goto(`http://127.0.0.1:${port}/#token=${TOKEN}`);
  await send('Bake 900 loaves.');
  await press('Approve');
  await page.getByText(/Baking loaf \d+ of 900/).waitFor();
  await send('What about rye?');
  await shown('Rye is darker');

  await page.reload();
  await shown('Rye is darker');
  await shown('streaming');
  reloaded.resolve();
  await shown('and denser.');

  // `useChat` aborts its stream when it unmounts, which must not end the job.
  await page.getByRole('link', { name: 'About' }).click();
  await page.getByText('Your jobs go on').waitFor();
  await page.goBack();
  const progress = page.getByText(/Baking loaf \d+ of 900/);
  await progress.filter({ hasNotText: /loaf \d+ /.exec(await progress.textContent())[0] }).waitFor();
  await press('Stop');
  await page.getByText(/stopped/i).waitFor();
  await shown('ready');

  const [refusal] = await once(
    get(`http://127.0.0.1:${port}/agent/v1/conversations`, { headers: { Host: 'other.example' } }),
    'response',
  );
  expect(refusal.resume().statusCode).toBe(403);

  // The page keeps its stream open, which Next.js by itself would wait for without end.
  await send('Bake 3 loaves.');
  await page.getByText(/Baking loaf \d of 3/).waitFor();
  first.child.kill('SIGTERM');
  expect(await first.done).toMatchObject({ code: 0, stderr: '' });

  restarted.resolve();
  npmStart(model, port);
  await shown('Heard: 3 loaves are ready.');
  await shown('ready');
  const whole = [
    'Bake 900 loaves.',
    expect.stringMatching(/^bake {"loaves":900}.*stopped/is),
    'What about rye?',
    'Rye is darkerand denser.',
    'Bake 3 loaves.',
    'bake {"loaves":3}3 loaves are ready.Heard: 3 loaves are ready.',
  ];
  expect(await page.locator('article').allTextContents()).toEqual(whole);
  await page.reload();
  await shown('ready');
  expect(await page.locator('article').allTextContents()).toEqual(whole);
  expect(faults).toEqual([]);
});
