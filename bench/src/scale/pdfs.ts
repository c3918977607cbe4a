import { monitorEventLoopDelay } from 'node:perf_hooks';
import { readAttachment } from '../../../dist/state/index.js';
import { pdfOf } from '../../../test/support/pdf.js';
import { now } from '../measure.js';
import { prompt } from '../model/plans.js';
import { openAt, type Site } from './site.js';

// The work of the `pdf` row. It is called in a new process.

const LINES = 40;
const QUIET_TURNS = 30;

function report(pages: number): Buffer {
  const line = (page: number, at: number) => `Page ${page}, line ${at}: the supplier delivers within thirty days.`;
  return pdfOf(
    Array.from({ length: pages }, (_, page) => Array.from({ length: LINES }, (_, at) => line(page + 1, at)).join('\n')),
  );
}

/** Times the sending of a PDF of each size, and a neighbour's turns with and without the last one being read. */
export async function sendPdfs(site: Site, sizes: number[], samples: number) {
  const runtime = await openAt(site, { messageChars: 10_000_000 });
  let made = 0;
  const turn = async () => {
    const id = `neighbour${made++}`;
    const chat = await runtime.conversation(id);
    const begun = now();
    await chat.ask(prompt('turn', id));
    return now() - begun;
  };
  const send = async (data: Buffer, pages: number) => {
    const id = `pdf${made++}`;
    const chat = await runtime.conversation(id);
    const begun = now();
    await chat.send(prompt('turn', id), { attachments: [{ name: 'report.pdf', data }] });
    const ms = now() - begun;
    // The model's turn would only make the row slow.
    await chat.stop();
    const file = (await chat.boxes()).map(readAttachment).find(Boolean);
    if (file?.kind !== 'text' || !file.text.includes(`Page ${pages}, line ${LINES - 1}:`))
      throw new Error(`The last page of ${id} was not read.`);
    return ms;
  };
  try {
    const sendMs: number[][] = [];
    for (const pages of sizes) {
      const [data, times] = [report(pages), [] as number[]];
      while (times.length < samples) times.push(await send(data, pages));
      sendMs.push(times);
    }
    const quietMs: number[] = [];
    while (quietMs.length < QUIET_TURNS) quietMs.push(await turn());

    const pages = Math.max(...sizes);
    const data = report(pages);
    const [busyMs, delay] = [[] as number[], monitorEventLoopDelay({ resolution: 1 })];
    let reading = true;
    delay.enable();
    const sent = send(data, pages).finally(() => {
      reading = false;
    });
    while (reading) busyMs.push(await turn());
    await sent;
    return { sendMs, quietMs, busyMs, pauseMs: delay.max / 1e6 };
  } finally {
    await runtime.close();
  }
}
