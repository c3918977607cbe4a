// Measures the web page on 10,000 boxes. Run `npm run build && node bench/page.js`.
import { open } from '../dist/index.js';
import { createHandler } from '../dist/server/index.js';
import { listen } from '../dist/server/listen.js';
import { say, scriptedModel } from '../dist/testing/index.js';
import { launchBrowser } from '../test/support/browser.js';
import { longHistory } from '../test/support/long-history.js';

const RUNS = 5;
const FRAMES = 200;
const PROMPT = 'Go on.';

const reply = `${'Some **streamed** words. '.repeat(500)}The end.`;
// The other requests are for checkpoints.
const model = await scriptedModel(({ message }) =>
  message === PROMPT ? say(reply, { wordDelayMs: 20 }) : 'A summary.',
);
const runtime = await open({ data: model.data, codex: model.codex });
const listener = await listen(createHandler(runtime, { token: 'bench' }), '127.0.0.1', 0);
const browser = await launchBrowser();

async function measure(id) {
  await runtime.import(id, longHistory(2000));
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const devtools = await page.context().newCDPSession(page);
  // The thread's own clock leaves out the time that other processes take.
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const cpuMs = async () => {
    const { metrics } = await devtools.send('Performance.getMetrics');
    return metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
  };
  const messages = page.getByRole('region', { name: 'Messages' });
  const cpuPerFrame = async (scrollBy) => {
    const view = await messages.elementHandle();
    const before = await cpuMs();
    await view.evaluate(
      async (view, [frames, top]) => {
        for (let frame = 0; frame < frames; frame += 1) {
          if (top) view.scrollBy({ top });
          await new Promise(requestAnimationFrame);
        }
      },
      [FRAMES, scrollBy],
    );
    return ((await cpuMs()) - before) / FRAMES;
  };

  const started = performance.now();
  await page.goto(`http://127.0.0.1:${listener.port}/#token=bench&conversation=${id}`);
  await page.waitForFunction(() => document.querySelector('.row'));
  const opening = { 'open, ms': performance.now() - started, 'open, CPU ms': await cpuMs() };
  const scrolling = await cpuPerFrame(-100);
  await page.getByRole('textbox').fill(PROMPT);
  await page.keyboard.press('Enter');
  await page.locator('.draft').waitFor();
  const streaming = await cpuPerFrame(0);
  if ((await page.locator('.draft').count()) === 0) throw new Error('The reply ended before the frames did.');
  const elements = await page.locator('*').count();
  await page.close();
  await runtime.delete(id);
  return { ...opening, 'scrolling, CPU ms a frame': scrolling, 'streaming, CPU ms a frame': streaming, elements };
}

try {
  const runs = [];
  for (let run = 0; run < RUNS; run += 1) runs.push(await measure(`run-${run}`));
  for (const name of Object.keys(runs[0])) {
    const values = runs.map((run) => run[name]).sort((a, b) => a - b);
    console.log(`${name}: ${values[Math.floor(RUNS / 2)].toFixed(1)}`);
  }
} finally {
  await browser.close();
  await listener.close(runtime.close());
  await model.close();
}
