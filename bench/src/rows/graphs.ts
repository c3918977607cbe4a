import { median, sum } from '../measure.js';
import { floorMs, MIX, planOf } from '../model/plans.js';
import { AGENTS, ALL, ANY, BARE, CODE_ALL, CODE_ANY, CODE_EAGER, linesOf } from '../race.js';
import type { Line } from '../report/line.js';
import type { Figure } from '../report/outcome.js';
import type { Row } from '../row.js';

const RUNS = 5;

type Samples = Required<Line>;
type Measure = Exclude<keyof Line, 'label'>;

/** What a figure is worked out from. Each list has an entry for each plan, in the same order. */
interface Sides {
  readonly ours: Samples;
  readonly bare: Samples;
  /** The lanes of code mode whose model waits as ours does. A figure takes the best of them. */
  readonly codeMode: readonly Samples[];
  readonly floors: readonly number[];
}

interface Formula {
  readonly what: string;
  readonly of: (sides: Sides) => number;
  /** The target when the model waits with `any`. */
  readonly target?: Figure['target'];
  /** The target when it waits with `all`, which then has a line of its own. */
  readonly allTarget?: Figure['target'];
  /** Code mode runs only in a row that has such a figure. */
  readonly needsCodeMode?: true;
}

function graphs(name: string, title: string, plans: string[], formulas: readonly Formula[]): Row {
  return {
    name,
    title,
    table: 'tasks',
    async run(arena, _stores, samples) {
      const taken = plans.slice(0, samples);
      const lines = await linesOf(arena, [ANY, ALL, BARE, AGENTS], taken);
      // It has a race of its own, since its polling would slow the others.
      const codeMode = formulas.some(({ needsCodeMode }) => needsCodeMode)
        ? await linesOf(arena, [CODE_ALL, CODE_ANY, CODE_EAGER], taken)
        : [];
      const [any, all, bare] = lines;
      if (!any || !all || !bare) throw new Error('A lane is missing.');
      const floors = taken.map((plan) => floorMs(planOf(plan)));
      const figures = formulas.flatMap(({ what, of, target, allTarget }): Figure[] => {
        const withAll = of({ ours: all, bare, codeMode: codeMode.slice(0, 1), floors });
        const figure = { what, value: of({ ours: any, bare, codeMode: codeMode.slice(1), floors }), withAll, target };
        return allTarget ? [figure, { what: `${what}, with \`all\``, value: withAll, target: allTarget }] : [figure];
      });
      return { lines: [...lines, ...codeMode], figures };
    },
    async withoutPeers(arena, samples) {
      const lines = await linesOf(arena, [ANY, ALL], plans.slice(0, samples));
      if (new Set(plans).size === 1) return { lines, figures: [] };
      // The median of different graphs would hide a change in most of them.
      const totals = lines.map(({ label, ms, requests, input, uncached }) => ({
        label: `${label}, total`,
        ms: [sum(ms)],
        requests: [sum(requests)],
        input: [sum(input)],
        uncached: [sum(uncached)],
      }));
      return { lines: totals, figures: [] };
    },
  };
}

/** A row that repeats the plan of the same name. */
function graph(name: string, title: string, formulas: readonly Formula[]): Row {
  return graphs(name, title, Array(RUNS).fill(name), formulas);
}

const NAMES = { ms: 'Time', requests: 'Requests', input: 'Input', uncached: 'Uncached input' } as const;

const REQUESTS: Formula = { what: 'Requests', of: ({ ours }) => median(ours.requests) };
const OVER_FLOOR: Formula = { what: 'Time ÷ floor', of: ({ ours, floors }) => median(ours.ms) / median(floors) };

function overBare(measure: Measure): Formula {
  return { what: `${NAMES[measure]} ÷ bare`, of: ({ ours, bare }) => median(ours[measure]) / median(bare[measure]) };
}

function totalOverBare(measure: Measure): Formula {
  const what = `Total ${NAMES[measure].toLowerCase()} ÷ bare`;
  return { what, of: ({ ours, bare }) => sum(ours[measure]) / sum(bare[measure]) };
}

/** Where the model must read each result to choose the next call, we are to be no worse than code mode. */
function againstCodeMode(combine: typeof sum, prefix = ''): Formula[] {
  const over = (measure: Measure): Formula => ({
    what: `${prefix ? prefix + NAMES[measure].toLowerCase() : NAMES[measure]} ÷ code mode`,
    of: ({ ours, codeMode }) => combine(ours[measure]) / Math.min(...codeMode.map((lane) => combine(lane[measure]))),
    target: ['at most', 1],
    needsCodeMode: true,
  });
  return [over('ms'), { ...over('input'), allTarget: ['at most', 1] }];
}

/** Ours divided by bare's, graph by graph. */
function ratios({ ours, bare }: Sides, measure: Measure): number[] {
  return ours[measure].map((value, at) => value / Number(bare[measure][at]));
}

export const one = graph('one', 'One 2 s call', [{ ...REQUESTS, target: ['exactly', 2] }]);

export const five = graph('five', 'Five 2 s calls at once', [{ ...REQUESTS, target: ['exactly', 2] }, OVER_FLOOR]);

export const even = graph('even', 'Three chains of three 1.2 s calls', [
  { ...OVER_FLOOR, target: ['at most', 1.03] },
  { ...overBare('ms'), target: ['at most', 1.1] },
  { ...REQUESTS, target: ['at most', 4] },
]);

export const diagonal = graph('diagonal', 'Five chains of five calls, one slow step in each', [
  { ...OVER_FLOOR, target: ['at most', 1.05] },
  { ...REQUESTS, target: ['at most', 12] },
  ...againstCodeMode(median),
]);

export const quick = graph('quick', 'Ten dependent 5 ms calls', [
  { ...overBare('ms'), target: ['at most', 1.05] },
  { ...REQUESTS, target: ['exactly', 11] },
]);

export const longArguments = graph('arguments', 'Five dependent 5 ms calls with 20 KB of arguments', [
  { ...overBare('input'), target: ['at most', 1.2] },
]);

export const slowArguments = graph('slow-arguments', 'Five dependent 1.2 s calls with 20 KB of arguments', [
  { ...overBare('input'), target: ['at most', 1.2] },
]);

export const mix = graphs('mix', `${MIX.length} random call graphs`, MIX, [
  { what: 'Total time ÷ floors', of: ({ ours, floors }) => sum(ours.ms) / sum(floors), target: ['at most', 1.04] },
  { ...totalOverBare('ms'), allTarget: ['at most', 1.02] },
  { what: 'Time ÷ bare, best graph', of: (sides) => Math.min(...ratios(sides, 'ms')) },
  { what: 'Time ÷ bare, worst graph', of: (sides) => Math.max(...ratios(sides, 'ms')), target: ['at most', 1.15] },
  { what: 'Graphs on which bare is faster', of: (sides) => ratios(sides, 'ms').filter((ratio) => ratio > 1).length },
  { ...totalOverBare('requests'), target: ['at most', 1.8] },
  {
    what: 'Graphs with requests ≠ bare',
    of: (sides) => ratios(sides, 'requests').filter((ratio) => ratio !== 1).length,
    allTarget: ['exactly', 0],
  },
  totalOverBare('input'),
  totalOverBare('uncached'),
  ...againstCodeMode(sum, 'Total '),
]);
