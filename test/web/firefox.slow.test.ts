import { once } from 'node:events';
import { createServer } from 'node:net';
import { launch } from 'puppeteer-core';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { call, calls, say } from '../../src/testing/index.js';
import { onPath } from '../support/browser.js';
import { heldTool, setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { reloadWhenSaved } from './reload.js';

const executablePath = process.env.FIREFOX || onPath(['firefox', 'firefox-esr']);
const NO_FIREFOX = 'There is no Firefox on PATH. Install it, or set FIREFOX to its executable.';

beforeEach(({ skip }) => skip(!executablePath && !process.env.CI, NO_FIREFOX));

/** A headless Firefox that can reach nothing but loopback: all else goes to a proxy that hangs up. */
async function launchFirefox() {
  if (!executablePath) throw new Error(NO_FIREFOX);
  const proxy = createServer((socket) => socket.destroy());
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const browser = await launch({
    browser: 'firefox',
    executablePath,
    timeout: 120_000,
    env: { ...process.env, MOZ_CRASHREPORTER_DISABLE: '1' },
    // Puppeteer's own settings switch off updates, studies, safe browsing and the upload of reports.
    extraPrefsFirefox: {
      'network.proxy.type': 1,
      'network.proxy.socks': '127.0.0.1',
      'network.proxy.socks_port': proxy.address().port,
      'network.proxy.socks5_remote_dns': true,
      'network.proxy.failover_direct': false,
      'network.proxy.allow_bypass': false,
      'network.dns.disabled': true,
      'network.trr.mode': 5,
      'network.captive-portal-service.enabled': false,
      'network.connectivity-service.enabled': false,
      'browser.region.update.enabled': false,
      'datareporting.usage.uploadEnabled': false,
      'dom.push.connection.enabled': false,
      'toolkit.telemetry.unified': false,
    },
  });
  onTestFinished(() => browser.close());
  return browser;
}

test('in Firefox the user sends, approves, reads live output, talks on, reloads and gets the result', async () => {
  const build = heldTool('build', { approval: true });
  const script = ({ message, results }) => {
    if (results.length > 0) return `Built ${results[0].text}.`;
    if (message === 'Build.') return ['Starting.', calls([call('build', { target: 'docs' })])];
    return message && say('It is **42**.', { wordDelayMs: 20 });
  };
  const { runtime } = await setUp(script, { tools: [build.tool] });
  const { url } = await serveRuntime(runtime);
  const page = await (await launchFirefox()).newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  const texts = (selector) => page.$$eval(selector, (all) => all.map(({ textContent }) => textContent));
  const shows = (selector, ...expected) => expect.poll(() => texts(selector)).toEqual(expected);
  const send = async (text) => {
    await page.locator('textarea').click();
    await page.keyboard.type(text);
    await page.keyboard.press('Enter');
  };

  await page.goto(`${url}#token=${TOKEN}`);
  await send('Build.');
  await page.locator('.decision .primary[aria-disabled="false"]').click();
  const log = 'a page\n'.repeat(200);
  (await build.started).show(log);
  await shows('.call pre', log);
  const below = () => page.$eval('.call pre', (pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight);
  await expect.poll(below).toBeLessThan(2);
  await send('What is 6 times 7?');
  await shows('.message.agent:not(.draft) strong', '42');

  await page.locator('textarea').click();
  await page.keyboard.type('Not sent yet');
  await reloadWhenSaved(page);
  await shows('main .state', '1 tool running');
  await expect.poll(() => page.$eval('textarea', ({ value }) => value)).toBe('Not sent yet');
  build.finish('9 pages');
  await shows('.message.agent', 'Starting.', 'It is 42.', 'Built 9 pages.');
  await page.locator('button.lane').click();
  await shows('.call :is(.decision, pre)', 'Approved', '9 pages');
  expect(faults).toEqual([]);
}, 180_000);
