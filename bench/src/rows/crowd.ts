import { type Arena, NAMES, type Name } from '../arena.js';
import { median, sum } from '../measure.js';
import type { Row } from '../row.js';

const CONVERSATIONS = 200;
const ROUNDS = 3;

/** In a new process each time, from the first conversation's start to the last one's end. */
async function round(arena: Arena, name: Name) {
  const player = await arena.player(name);
  const before = await player.call('usage');
  const runs = await player.call('conversations', Array(CONVERSATIONS).fill('crowd'), { gapMs: 0 });
  const { peakBytes, cpuMs } = await player.call('usage');
  await player.close();
  const { ms, requests, input, uncached } = await arena.line(name, runs);
  const totals = { requests: sum(requests), input: sum(input), uncached: sum(uncached) };
  return { name, ms: Math.max(...ms), ...totals, peakBytes, cpuMs: cpuMs - before.cpuMs };
}

export const crowd: Row = {
  name: 'crowd',
  title: `${CONVERSATIONS} conversations at once, each with three 5 ms calls`,
  async run(arena) {
    const names = ['meanwhile', 'bare', 'agents'] as const;
    const rounds: Awaited<ReturnType<typeof round>>[] = [];
    for (let done = 0; done < ROUNDS; done += 1) for (const name of names) rounds.push(await round(arena, name));
    const of = (who: Name, measure: Exclude<keyof (typeof rounds)[number], 'name'>) =>
      rounds.filter(({ name }) => name === who).map((samples) => samples[measure]);
    const throughputAgainst = (peer: Name) => median(of(peer, 'ms')) / median(of('meanwhile', 'ms'));
    return {
      lines: names.map((name) => ({
        label: NAMES[name],
        ms: of(name, 'ms'),
        requests: of(name, 'requests'),
        input: of(name, 'input'),
        uncached: of(name, 'uncached'),
      })),
      figures: [
        { what: 'Throughput ÷ bare', value: throughputAgainst('bare'), target: ['at least', 0.8] },
        {
          what: 'Peak memory of our process, MB',
          value: Math.max(...of('meanwhile', 'peakBytes')) / 1e6,
          target: ['at most', 250],
        },
        { what: 'CPU time of our process, s', value: median(of('meanwhile', 'cpuMs')) / 1000 },
        { what: 'Throughput ÷ @openai/agents', value: throughputAgainst('agents') },
      ],
    };
  },
};
