import type { Browser, Page } from 'playwright-core';
import { browserPath, launchBrowser } from '../../../test/support/browser.js';
import type { Arena } from '../arena.js';
import { median, timed } from '../measure.js';
import type * as LongHistory from '../processes/long-history.js';
import type * as PageServer from '../processes/page-server.js';
import type { Row } from '../row.js';

const [SMALL, LARGE] = [100, 100_000];
const RUNS = 9;
const FRAMES = 200;
const DEADLINE_MS = 120_000;
const TOKEN = 'bench';

async function addressOf(arena: Arena, boxes: number): Promise<string> {
  const place = await arena.place();
  const id = await arena.alone<typeof LongHistory>(new URL('../processes/long-history.js', import.meta.url))(
    'fill',
    place,
    boxes,
  );
  const server = arena.spawn<typeof PageServer>(new URL('../processes/page-server.js', import.meta.url));
  return `${await server.call('serve', place.data, TOKEN)}#token=${TOKEN}&conversation=${id}`;
}

/** Looks in every frame. A locator would look ever more rarely. */
function shown(page: Page, selector: string) {
  return page.evaluate(`(async () => {
    const deadline = Date.now() + ${DEADLINE_MS};
    while (!document.querySelector('${selector}')) {
      if (Date.now() > deadline) throw new Error('The page never showed ${selector}.');
      await new Promise(requestAnimationFrame);
    }
  })()`);
}

/** In a new profile, so with nothing cached. */
async function timeToOpen(browser: Browser, address: string): Promise<number> {
  const page = await browser.newPage();
  const ms = await timed(() => page.goto(address).then(() => shown(page, '.row')));
  await page.close();
  return ms;
}

/** By the clock of the page's main thread, which leaves out the time that other processes take. */
async function cpuPerFrame(page: Page, eachFrame = ''): Promise<number> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  await page.evaluate(`(async () => {
    for (let frame = 0; frame < ${FRAMES}; frame += 1) {
      ${eachFrame};
      await new Promise(requestAnimationFrame);
    }
  })()`);
  const { metrics } = await devtools.send('Performance.getMetrics');
  await devtools.detach();
  return ((metrics.find(({ name }) => name === 'TaskDuration')?.value ?? Number.NaN) * 1000) / FRAMES;
}

async function read(browser: Browser, address: string) {
  const page = await browser.newPage();
  await page.goto(address);
  await shown(page, '.row');
  const scrolling = await cpuPerFrame(page, "document.querySelector('.scroller > section').scrollTop -= 100");
  const messages = page.getByRole('region', { name: 'Messages' });
  const home = await timed(() => messages.press('Home').then(() => shown(page, '[data-box="1"]')));
  await page.getByRole('textbox', { name: 'Message' }).fill('Go on.');
  await page.keyboard.press('Enter');
  await shown(page, '.draft');
  const streaming = await cpuPerFrame(page);
  if ((await page.locator('.draft').count()) === 0) throw new Error('The reply ended before the frames did.');
  return [
    { label: 'CPU for a frame of scrolling', ms: [scrolling] },
    { label: 'From the end to the first box', ms: [home] },
    { label: 'CPU for a frame of a streaming reply', ms: [streaming] },
  ];
}

export const page: Row = {
  name: 'page',
  title: 'The web page on 100 boxes, and on 100,000',
  unavailable: browserPath ? undefined : 'Chromium is not installed',
  async run(arena) {
    const [short, long] = [await addressOf(arena, SMALL), await addressOf(arena, LARGE)];
    const browser = await launchBrowser();
    try {
      const small: number[] = [];
      const large: number[] = [];
      while (small.length < RUNS) {
        small.push(await timeToOpen(browser, short));
        large.push(await timeToOpen(browser, long));
      }
      return {
        lines: [{ label: 'Open 100', ms: small }, { label: 'Open 100,000', ms: large }, ...(await read(browser, long))],
        figures: [{ what: 'Open, large ÷ small', value: median(large) / median(small), target: ['at most', 2] }],
      };
    } finally {
      await browser.close();
    }
  },
};
