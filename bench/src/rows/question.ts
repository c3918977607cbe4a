import { labelOf } from '../arena.js';
import { median } from '../measure.js';
import type { Line, Row } from '../row.js';
import { GAP_MS } from './graphs.js';

const RUNS = 5;
/** One response, and then one second of the tool's ten. */
const QUESTION_MS = 1500;

export const question: Row = {
  name: 'question',
  title: 'A question during a 10 s call, until the model has it',
  async run(arena) {
    const lines: Line[] = [];
    let bareTurn = Number.NaN;
    for (const name of ['meanwhile', 'bare', 'agents'] as const) {
      const player = await arena.player({ name });
      const schedule = { gapMs: GAP_MS, questionMs: QUESTION_MS };
      const runs = await player.call('conversations', Array(RUNS).fill('long'), schedule);
      if (name === 'bare') bareTurn = median((await player.call('turns', 30)).map(({ ms }) => ms));
      await player.close();
      const traffic = await arena.traffic(runs);
      const waits = runs.map(({ id, questionAt }, at) => ({
        id,
        ms: Number(traffic[at]?.askedAt) - Number(questionAt),
      }));
      lines.push(await arena.line(labelOf({ name }), waits));
    }
    return {
      lines,
      figures: [{ what: 'Wait ÷ a bare turn', value: median(lines[0]?.ms) / bareTurn, target: ['at most', 2] }],
    };
  },
};
