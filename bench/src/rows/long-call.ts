import { median } from '../measure.js';
import { WITHOUT_PI } from '../node-22.js';
import { ALL, CODE_MODE, type Lane, linesOf, SCRIPT_LANES } from '../race.js';
import type { Row } from '../row.js';

const POLLING: Lane = { ...CODE_MODE, wait: 'polling', label: 'Code mode, default yield' };

export const longCall: Row = {
  name: 'long-call',
  title: 'One call of 3 minutes',
  async run(arena) {
    const lines = await linesOf(arena, [ALL, ...SCRIPT_LANES, POLLING], ['minutes']);
    const [inList, inScript, longYield] = lines;
    const polling = lines.at(-1);
    return {
      lines,
      figures: [
        { what: 'Requests, in a script', value: median(inScript?.requests), target: ['exactly', 2] },
        { what: 'Requests, in a list', value: median(inList?.requests), target: ['exactly', 2] },
        { what: 'Code mode, with a long yield', value: median(longYield?.requests) },
        { what: 'Code mode, with its default yield', value: median(polling?.requests) },
        { what: 'Its input then ÷ ours', value: median(polling?.input) / median(inScript?.input) },
      ],
      skipped: WITHOUT_PI,
    };
  },
};
