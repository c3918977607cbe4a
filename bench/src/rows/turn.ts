import { NAMES } from '../arena.js';
import { median } from '../measure.js';
import type { Run } from '../player.js';
import type { Row } from '../row.js';

const WARM_TURNS = 5;
const TURNS = 40;

export const turn: Row = {
  name: 'turn',
  title: 'A plain turn, with a model that answers at once',
  async run(arena) {
    const entrants = [];
    for (const name of ['meanwhile', 'bare', 'agents', 'codex-sdk'] as const) {
      const player = await arena.player(name);
      await player.call('turns', WARM_TURNS);
      entrants.push({ name, player, runs: [] as Run[] });
    }
    // They take it in turns, so that a slow spell of the machine falls on all of them.
    for (let taken = 0; taken < TURNS; taken += 5) {
      for (const { player, runs } of entrants) runs.push(...(await player.call('turns', 5)));
    }
    // Each turn is a run of its own to the model, so it cannot tell which part of the input a cache would hold.
    const lines = await Promise.all(
      entrants.map(async ({ name, runs }) => ({ ...(await arena.line(NAMES[name], runs)), uncached: undefined })),
    );
    const [ours = 0, bare = 0, agents = 0, sdk = 0] = lines.map(({ ms }) => median(ms));
    return {
      lines,
      figures: [
        { what: 'Time ÷ bare', value: ours / bare, target: ['at most', 1.25] },
        { what: 'codex-sdk time ÷ ours', value: sdk / ours, target: ['at least', 5] },
        { what: 'Time ÷ @openai/agents', value: ours / agents },
      ],
    };
  },
};
