import { median } from '../measure.js';
import type { Row } from '../row.js';
import type * as Pdfs from '../scale/pdfs.js';

const SIZES = [20, 200, 2000];
const RUNS = 3;
const PDFS = new URL('../scale/pdfs.js', import.meta.url);

export const pdf: Row = {
  name: 'pdf',
  title: 'A PDF is attached, until its text is stored',
  async run(arena, _stores, samples) {
    const alone = arena.alone<typeof Pdfs>(PDFS);
    const { sendMs, quietMs, busyMs, pauseMs } = await alone(
      'sendPdfs',
      await arena.place(),
      SIZES,
      Math.min(samples, RUNS),
    );
    return {
      lines: [
        ...SIZES.map((pages, at) => ({ label: `${pages} pages`, ms: sendMs[at] ?? [] })),
        { label: "Another conversation's turn", ms: quietMs },
        { label: `The same while ${SIZES.at(-1)} pages are read`, ms: busyMs },
      ],
      figures: [
        ...SIZES.slice(1).map((pages, at) => ({
          what: `${pages} pages ÷ ${SIZES[at]}`,
          value: median(sendMs[at + 1]) / median(sendMs[at]),
          target: ['at most', 12] as const,
        })),
        {
          what: 'A turn while a PDF is read ÷ one without',
          value: median(busyMs) / median(quietMs),
          target: ['at most', 1.5],
        },
        { what: "The event loop's longest pause meanwhile, ms", value: pauseMs },
      ],
    };
  },
};
