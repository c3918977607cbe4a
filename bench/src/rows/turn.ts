import { type Arena, type Entrant, labelOf } from '../arena.js';
import { median } from '../measure.js';
import type { Run } from '../processes/player.js';
import type { Line } from '../report/line.js';
import type { Row } from '../row.js';

const WARM_TURNS = 5;
const TURNS = 40;

const ENTRANTS: readonly Entrant[] = [
  { name: 'meanwhile' },
  { name: 'bare' },
  { name: 'agents' },
  { name: 'codex-sdk' },
  { name: 'meanwhile', oneCertificate: true },
  { name: 'bare', oneCertificate: true },
];

async function takeTurns(arena: Arena, entrants: readonly Entrant[]): Promise<Line[]> {
  const started = [];
  for (const entrant of entrants) {
    const player = await arena.player(entrant);
    await player.call('turns', WARM_TURNS);
    started.push({ label: labelOf(entrant), player, runs: [] as Run[] });
  }
  // They take it in turns, so that a slow spell of the machine falls on all of them.
  for (let taken = 0; taken < TURNS; taken += 5) {
    for (const { player, runs } of started) runs.push(...(await player.call('turns', 5)));
  }
  // Each turn is a run of its own to the model, so it cannot tell which part of the input a cache would hold.
  return Promise.all(
    started.map(async ({ label, runs }) => ({ ...(await arena.line(label, runs)), uncached: undefined })),
  );
}

export const turn: Row = {
  name: 'turn',
  title: 'A plain turn, with a model that answers at once',
  async run(arena) {
    const lines = await takeTurns(arena, ENTRANTS);
    const [ours = 0, bare = 0, , sdk = 0, oursLean = 0, bareLean = 0] = lines.map(({ ms }) => median(ms));
    return {
      lines,
      figures: [
        { what: 'Time ÷ bare', value: ours / bare, target: ['at most', 1.25] },
        { what: 'Time ÷ bare, one certificate', value: oursLean / bareLean },
        { what: 'codex-sdk time ÷ ours', value: sdk / ours, target: ['at least', 5] },
      ],
    };
  },
  async withoutPeers(arena) {
    const ours = ENTRANTS.filter(({ name }) => name === 'meanwhile');
    return { lines: await takeTurns(arena, ours), figures: [] };
  },
};
