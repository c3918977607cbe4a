import axe from 'axe-core';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { open } from '../../src/index.js';
import { createHandler } from '../../src/server/index.js';
import { listen } from '../../src/server/listen.js';
import { scriptedModel } from '../../src/testing/index.js';
import { browserPath, launchBrowser, NO_BROWSER } from '../support/browser.js';
import { setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';

const skipping = !browserPath && !process.env.CI;
// The default reporter leaves out a skip's reason.
if (skipping) process.stderr.write(`Skipping the page's tests. ${NO_BROWSER}\n`);

let browser: Browser | undefined;
beforeEach(async ({ skip }) => {
  skip(skipping, NO_BROWSER);
  browser ??= await launchBrowser();
});
afterAll(() => browser?.close());

/** A tab on the page. An uncaught error, a breach of its policy or a request to another origin fails the test. */
export async function openTab(
  url: string,
  fragment = `token=${TOKEN}&conversation=chat`,
  { beforeLoad, ...options } = {},
) {
  // With no GPU, a spinner would keep a waiting tab drawing at every frame.
  const context = await browser.newContext({ reducedMotion: 'reduce', ...options });
  if (beforeLoad) await context.addInitScript(beforeLoad);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on(
    'request',
    (request) =>
      request
        .url()
        .replace(/^blob:/, '')
        .startsWith(url) || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${url}#${fragment}`);
  const messages = page.getByRole('region', { name: 'Messages' });
  return {
    page,
    messages,
    button: (name) => page.getByRole('button', { name, exact: true }),
    card: (name) => page.getByRole('article', { name: `Call of ${name}` }),
    replies: () => page.getByRole('article', { name: 'The model' }).allTextContents(),
    shows: (text) => messages.getByText(text).first().waitFor(),
    state: (text) => page.getByRole('status').getByText(text, { exact: true }).waitFor(),
    async send(text) {
      const box = page.getByRole('textbox', { name: 'Message' });
      await box.fill(text);
      await box.press('Enter');
    },
  };
}

/** One model, runtime and server for a whole file, there once its tests start. Each test names its own conversations. */
export function shareServer(script, options = {}) {
  const shared = { model: undefined, runtime: undefined, url: '' };
  beforeAll(async () => {
    const model = await scriptedModel(script);
    const runtime = await open({ data: model.data, codex: model.codex, ...options });
    const listener = await listen(createHandler(runtime, { token: TOKEN }), '127.0.0.1', 0);
    Object.assign(shared, { model, runtime, url: `http://127.0.0.1:${listener.port}/` });
    return async () => {
      await listener.close(runtime.close({ drainMs: 0 }));
      await model.close();
    };
  });
  return shared;
}

/** A server of the test's own, and a tab on its conversation `chat`. */
export async function setUpTab(script, tools = [], options = {}) {
  const parts = await setUp(script, { tools });
  const { url } = await serveRuntime(parts.runtime);
  return { ...parts, url, ...(await openTab(url, undefined, options)) };
}

/** What the accessibility check finds wrong with the page as it is now. */
export async function violationsIn(page) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'], preload: false }));
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
}

export const PHONE = { viewport: { width: 375, height: 667 } };

/** The box at the top of the list that is shown, and how far its row is scrolled past. */
export function placeIn(page) {
  return page.evaluate(() => {
    const view = document.querySelector('.scroller > section');
    const rows = [...(view?.querySelectorAll('.row') ?? [])];
    const row = rows.find((row) => row.offsetTop + row.offsetHeight > view.scrollTop);
    return row && { boxId: Number(row.dataset.box), past: Math.round(view.scrollTop - row.offsetTop) };
  });
}
