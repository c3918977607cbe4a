import type { Arena } from '../arena.js';
import { startErp } from '../erp/runs.js';
import { median, sum } from '../measure.js';
import { planOf, resultOf, toolOf } from '../model/plans.js';
import type * as Player from '../processes/player.js';
import type { Remote } from '../processes/remote.js';
import { ALL, CODE_MODE, type Lane } from '../race.js';
import type { Row } from '../row.js';

const MCP_TOOLS = 500;
const FURTHER = 10;

async function inputOf(arena: Arena, player: Remote<typeof Player>, plan: string): Promise<number> {
  const runs = await player.call('conversations', [plan], { gapMs: 0, wait: 'all' });
  return median((await arena.line(plan, runs)).input);
}

async function withMcpTools(arena: Arena, lane: Lane): Promise<number> {
  const { place } = await startErp(arena, { tools: MCP_TOOLS });
  return inputOf(arena, await arena.coldPlayer(lane, place), 'turn');
}

/** What the model itself writes to make a plan's calls, as the request holds it, and what the tools return. */
function ownBytes(plan: string): number {
  const { steps, filler = 0 } = planOf(plan);
  const calls = steps.map(({ id }) => ({ name: toolOf(id), arguments: { plan, step: id, text: 'x'.repeat(filler) } }));
  return JSON.stringify(JSON.stringify(calls)).length + sum(steps.map(({ id }) => resultOf(id).length));
}

export const sizes: Row = {
  name: 'sizes',
  title: 'The size of a request',
  async run(arena) {
    const [ours, codeMode] = [await arena.player(ALL), await arena.player(CODE_MODE)];
    const [short, long] = ['list-1', `list-${1 + FURTHER}`];
    const further = ((await inputOf(arena, ours, long)) - (await inputOf(arena, ours, short))) / FURTHER;
    const own = (ownBytes(long) - ownBytes(short)) / FURTHER;
    return {
      lines: [],
      figures: [
        {
          what: 'First request, 3 tools, B',
          cost: true,
          value: await inputOf(arena, ours, 'turn'),
          target: ['at most', 4200],
        },
        { what: 'The same in code mode', value: await inputOf(arena, codeMode, 'turn') },
        { what: 'Added to each further call in a list, B', cost: true, value: further - own, target: ['at most', 150] },
        { what: 'The same, with the call and its result', value: further },
        {
          what: `First request, ${MCP_TOOLS} MCP tools, KB`,
          cost: true,
          value: (await withMcpTools(arena, ALL)) / 1e3,
          target: ['at most', 13],
        },
        { what: 'The same in code mode, which names none', value: (await withMcpTools(arena, CODE_MODE)) / 1e3 },
      ],
    };
  },
};
