import type { Arena } from '../arena.js';
import { median } from '../measure.js';
import { AGENTS, ANY, BARE, CODE_MODE, type Lane, race, SCRIPT } from '../race.js';
import type { Line } from '../report/line.js';
import type { Row } from '../row.js';

const RUNS = 5;
/** One response, and then one second of the tool's ten. */
const QUESTION_MS = 1500;
const IN_SCRIPT: Lane = { ...SCRIPT, label: 'Meanwhile, script' };

async function waitsOf(arena: Arena, lanes: readonly Lane[], count: number): Promise<Line[]> {
  const raced = await race(arena, lanes, Array(count).fill('long'), { questionMs: QUESTION_MS });
  const lines: Line[] = [];
  for (const { label, runs } of raced) {
    const traffic = await arena.traffic(runs);
    const waits = runs.map(({ id, questionAt }, at) => ({
      id,
      ms: Number(traffic[at]?.askedAt) - Number(questionAt),
    }));
    lines.push(await arena.line(label, waits));
  }
  return lines;
}

export const question: Row = {
  name: 'question',
  title: 'A question during a 10 s call, until the model has it',
  async run(arena, _stores, samples) {
    const lines = await waitsOf(arena, [ANY, IN_SCRIPT, CODE_MODE, BARE, AGENTS], Math.min(samples, RUNS));
    const bareTurns = await (await arena.player(BARE)).call('turns', 30);
    const bareTurn = median(bareTurns.map(({ ms }) => ms));
    return {
      lines,
      figures: [
        { what: 'Wait ÷ a bare turn', value: median(lines[0]?.ms) / bareTurn, target: ['at most', 2] },
        { what: 'Requests, with the answer', value: median(lines[0]?.requests) },
      ],
    };
  },
  withoutPeers: async (arena, samples) => ({
    lines: await waitsOf(arena, [ANY], Math.min(samples, RUNS)),
    figures: [],
  }),
};
