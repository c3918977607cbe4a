import type { Arena } from '../arena.js';
import { median } from '../measure.js';
import type * as LongHistory from '../processes/long-history.js';
import type { Line } from '../report/line.js';
import type { Row } from '../row.js';

const RUNS = 5;

async function measure(arena: Arena, boxes: number) {
  const place = await arena.place();
  const alone = arena.alone<typeof LongHistory>(new URL('../processes/long-history.js', import.meta.url));
  await alone('fill', place, boxes);
  const reopen: number[] = [];
  const read: number[] = [];
  while (reopen.length < RUNS) {
    reopen.push(await alone('reopen', place));
    read.push(await alone('readRows', place));
  }
  const { firstTurn, appends, turns } = await alone('append', place);
  const size = boxes.toLocaleString('en');
  const lines: Line[] = [
    { label: `Append at ${size}`, ms: appends },
    { label: `Reopen ${size}`, ms: reopen },
    { label: `Plain read of ${size}`, ms: read },
    { label: `First turn at ${size}`, ms: [firstTurn] },
    { label: `Later turn at ${size}`, ms: turns },
  ];
  return { lines, append: median(appends), reopen: median(reopen), read: median(read) };
}

export const history: Row = {
  name: 'history',
  title: 'A history of 10,000 boxes, and one of 100,000',
  async run(arena) {
    const small = await measure(arena, 10_000);
    const large = await measure(arena, 100_000);
    return {
      lines: [...small.lines, ...large.lines],
      figures: [
        // Flat, but for the jitter of a sync to disk. A cost that grew with the history would give 10.
        { what: 'Append, large ÷ small', value: large.append / small.append, target: ['at most', 1.5] },
        { what: 'Reopen, large ÷ small', value: large.reopen / small.reopen, target: ['at most', 10] },
        { what: 'Reopen ÷ plain read, large', value: large.reopen / large.read, target: ['at most', 3] },
      ],
    };
  },
};
