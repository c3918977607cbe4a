import { median, sum } from '../measure.js';
import { MIX } from '../model/plans.js';
import { WITHOUT_PI } from '../node-22.js';
import { linesOf, SCRIPT, SCRIPT_LANES } from '../race.js';
import type { Line } from '../report/line.js';
import type { Figure } from '../report/outcome.js';
import type { Row } from '../row.js';

const RUNS = 5;

/** A row in which every contender gets the same script for each plan. */
function scripts(name: string, title: string, plans: string[], timeLimit: number): Row {
  // The median of different graphs would hide most of them.
  const [combine, time, input] =
    new Set(plans).size > 1 ? [sum, 'Total time', 'Total input'] : [median, 'Time', 'Input'];
  return {
    name: `script-${name}`,
    title: `${title}, as a script`,
    table: 'scripts',
    async run(arena, _stores, samples) {
      const lines = await linesOf(arena, SCRIPT_LANES, plans.slice(0, samples));
      const [ours, codeMode, pi] = lines;
      const over = (peer: Line | undefined, measure: 'ms' | 'input') =>
        combine(ours?.[measure]) / combine(peer?.[measure]);
      const figures: Figure[] = [
        { what: 'Requests, at most', value: Math.max(...(ours?.requests ?? [])), target: ['exactly', 2] },
        { what: `${time} ÷ code mode`, value: over(codeMode, 'ms'), target: ['at most', timeLimit] },
        { what: `${input} ÷ code mode`, value: over(codeMode, 'input'), target: ['at most', 0.55] },
      ];
      if (pi) {
        figures.push({ what: `${time} ÷ pi-durable`, value: over(pi, 'ms') });
        figures.push({ what: `${input} ÷ pi-durable`, value: over(pi, 'input') });
      }
      return { lines, figures, skipped: WITHOUT_PI };
    },
    withoutPeers: async (arena, samples) => ({
      lines: await linesOf(arena, [SCRIPT], plans.slice(0, samples)),
      figures: [],
    }),
  };
}

function script(plan: string, title: string, timeLimit: number): Row {
  return scripts(plan, title, Array(RUNS).fill(plan), timeLimit);
}

export const scriptEven = script('even', 'Three chains of three 1.2 s calls', 1.01);
export const scriptDiagonal = script('diagonal', 'Five chains of five calls, one slow step in each', 1.01);
export const scriptQuick = script('quick', 'Ten dependent 5 ms calls', 1.03);
export const scriptMix = scripts('mix', `${MIX.length} random call graphs`, MIX, 1.01);
