import { setTimeout as sleep } from 'node:timers/promises';
import { type Arena, type Entrant, labelOf } from '../arena.js';
import { median, sum } from '../measure.js';
import { criticalPathMs, MIX_SIZE, ONE_TOOL, planOf } from '../plans.js';
import type { Run } from '../player.js';
import type { Figure, Line, Outcome, Row } from '../row.js';

const RUNS = 5;
/** Conversations spend nearly all their time waiting, so they can overlap. This gap keeps their busy moments apart. */
export const GAP_MS = 870;
const MIX_GAP_MS = 370;
/** How many of Meanwhile's processes run at once, each with its Codex. */
const PROCESSES = 8;

type Peer = 'bare' | 'agents';
type Samples = Required<Line>;
type Measure = Exclude<keyof Line, 'label'>;

/** Runs all the plans in one process. */
async function play(arena: Arena, entrant: Entrant, plans: string[], gapMs: number): Promise<Samples> {
  const player = await arena.player(entrant);
  const runs = await player.call('conversations', plans, { gapMs });
  await player.close();
  return arena.line(labelOf(entrant), runs);
}

/** Runs each plan in a process of its own, so that none gains from the tool times of another. */
async function playApart(arena: Arena, entrant: Entrant, plans: string[], gapMs: number): Promise<Samples> {
  const runs: Run[] = [];
  while (runs.length < plans.length) {
    const batch = plans.slice(runs.length, runs.length + PROCESSES);
    const started = await Promise.all(batch.map(async (plan) => ({ plan, player: await arena.player(entrant) })));
    const playing = started.map(async ({ plan, player }, index) => {
      await sleep(index * gapMs);
      return player.call('conversations', [plan], { gapMs });
    });
    runs.push(...(await Promise.all(playing)).flat());
    await Promise.all(started.map(({ player }) => player.close()));
  }
  return arena.line(labelOf(entrant), runs);
}

async function race(arena: Arena, plans: string[], gapMs: number): Promise<Record<'ours' | Peer, Samples>> {
  return {
    ours: await playApart(arena, { name: 'meanwhile' }, plans, gapMs),
    bare: await play(arena, { name: 'bare' }, plans, gapMs),
    agents: await play(arena, { name: 'agents' }, plans, gapMs),
  };
}

/** Compares no hold with the hold: in a new process, in a shared one, and there with tool names that give no hint. */
async function holdTrial(arena: Arena, plans: string[], gapMs: number, fresh: Samples): Promise<Outcome> {
  const shared = await play(arena, { name: 'meanwhile' }, plans, gapMs);
  const oneTool = await play(
    arena,
    { name: 'meanwhile' },
    plans.map((plan) => ONE_TOOL + plan),
    gapMs,
  );
  const fixed = await play(arena, { name: 'no-hold' }, plans, gapMs);
  const against = (variant: string, { ms, requests }: Samples) => [
    { what: `Total time ÷ no hold${variant}`, value: sum(ms) / sum(fixed.ms) },
    { what: `Total requests ÷ no hold${variant}`, value: sum(requests) / sum(fixed.requests) },
  ];
  return {
    lines: [{ ...shared, label: 'Meanwhile, shared process' }, { ...oneTool, label: 'Meanwhile, one tool' }, fixed],
    figures: [...against('', fresh), ...against(', shared process', shared), ...against(', one tool', oneTool)],
  };
}

/** A row that runs the plan of the same name. `against` divides our median by a peer's. */
function graph(
  name: string,
  title: string,
  figures: (ours: Samples, against: (peer: Peer, measure: Measure) => number) => Figure[],
  { tryHold = false } = {},
): Row {
  return {
    name,
    title,
    charted: true,
    async run(arena) {
      const plans = Array(RUNS).fill(name);
      const all = await race(arena, plans, GAP_MS);
      const trial = tryHold ? await holdTrial(arena, plans, GAP_MS, all.ours) : { lines: [], figures: [] };
      const against = (peer: Peer, measure: Measure) => median(all.ours[measure]) / median(all[peer][measure]);
      return {
        lines: [...Object.values(all), ...trial.lines],
        figures: [...figures(all.ours, against), ...trial.figures],
      };
    },
  };
}

export const diagonal = graph(
  'diagonal',
  'Five chains of five calls, one slow step in each',
  (ours, against) => [
    {
      what: 'Time ÷ critical path',
      value: median(ours.ms) / criticalPathMs(planOf('diagonal')),
      target: ['at most', 1.15],
    },
    { what: 'Requests', value: median(ours.requests), target: ['at most', 20] },
    { what: 'Time ÷ bare', value: against('bare', 'ms') },
    { what: 'Time ÷ @openai/agents', value: against('agents', 'ms') },
    { what: 'Input ÷ bare', value: against('bare', 'input') },
  ],
  { tryHold: true },
);

export const even = graph('even', 'Three chains of three 1.2 s calls', (ours, against) => [
  { what: 'Time ÷ bare', value: against('bare', 'ms'), target: ['at most', 1.1] },
  { what: 'Requests', value: median(ours.requests), target: ['at most', 7] },
  { what: 'Time ÷ @openai/agents', value: against('agents', 'ms') },
  { what: 'Input ÷ bare', value: against('bare', 'input') },
]);

export const quick = graph('quick', 'Ten dependent 5 ms calls', (ours, against) => [
  { what: 'Time ÷ bare', value: against('bare', 'ms'), target: ['at most', 1.05] },
  { what: 'Requests', value: median(ours.requests), target: ['exactly', 11] },
  { what: 'Time ÷ @openai/agents', value: against('agents', 'ms') },
  { what: 'Input ÷ bare', value: against('bare', 'input') },
]);

export const longArguments = graph('arguments', 'Five dependent 5 ms calls with 20 KB of arguments', (_, against) => [
  { what: 'Input ÷ bare', value: against('bare', 'input'), target: ['at most', 1.2] },
]);

export const slowArguments = graph(
  'slow-arguments',
  'Five dependent 1.2 s calls with 20 KB of arguments',
  (_, against) => [
    { what: 'Input ÷ bare', value: against('bare', 'input'), target: ['at most', 1.2] },
    { what: 'Uncached input ÷ bare', value: against('bare', 'uncached') },
  ],
);

export const mix: Row = {
  name: 'mix',
  title: `${MIX_SIZE} random call graphs`,
  charted: true,
  async run(arena) {
    const plans = Array.from({ length: MIX_SIZE }, (_, seed) => `mix-${seed}`);
    const { ours, bare, agents } = await race(arena, plans, MIX_GAP_MS);
    const trial = await holdTrial(arena, plans, MIX_GAP_MS, ours);
    const total = (measure: Measure) => sum(ours[measure]) / sum(bare[measure]);
    const ratios = bare.ms.map((ms, at) => (ours.ms[at] ?? 0) / ms);
    const floor = sum(plans.map((plan) => criticalPathMs(planOf(plan))));
    return {
      lines: [ours, bare, agents, ...trial.lines],
      figures: [
        { what: 'Total time ÷ critical paths', value: sum(ours.ms) / floor },
        { what: 'Total time ÷ bare', value: total('ms') },
        { what: 'Total time ÷ @openai/agents', value: sum(ours.ms) / sum(agents.ms) },
        { what: 'Time ÷ bare, best graph', value: Math.min(...ratios) },
        { what: 'Time ÷ bare, worst graph', value: Math.max(...ratios) },
        { what: 'Graphs on which bare is faster', value: ratios.filter((ratio) => ratio > 1).length },
        { what: 'Total requests ÷ bare', value: total('requests') },
        { what: 'Total input ÷ bare', value: total('input') },
        { what: 'Total uncached input ÷ bare', value: total('uncached') },
        ...trial.figures,
      ],
    };
  },
};
