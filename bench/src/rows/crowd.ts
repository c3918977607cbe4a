import { type Arena, type Entrant, labelOf } from '../arena.js';
import { median, now, sum } from '../measure.js';
import type { Row } from '../row.js';

const CONVERSATIONS = 200;

const OURS: Entrant = { name: 'meanwhile' };
const BARE: Entrant = { name: 'bare' };
const AGENTS: Entrant = { name: 'agents' };
const OURS_LEAN: Entrant = { ...OURS, oneCertificate: true };
const BARE_LEAN: Entrant = { ...BARE, oneCertificate: true };

/** The two that the target compares run twice, in mirrored order, so that a steady drift of the machine cancels out. */
const ORDER = [OURS, BARE, BARE, OURS, AGENTS, OURS_LEAN, BARE_LEAN];

/** In a new process each time, from the first conversation's start to the last one's end. */
async function round(arena: Arena, entrant: Entrant) {
  const player = await arena.player(entrant);
  const before = await player.call('usage');
  const begun = now();
  const runs = await player.call('conversations', Array(CONVERSATIONS).fill('crowd'), { gapMs: 0 });
  const ms = now() - begun;
  const { own, codex } = await player.call('usage');
  await player.close();
  const { requests, input, uncached } = await arena.line(entrant.name, runs);
  return {
    entrant,
    ms,
    requests: sum(requests),
    input: sum(input),
    uncached: sum(uncached),
    ownBytes: own.peakBytes,
    codexBytes: codex.peakBytes,
    ownCpuMs: own.cpuMs - before.own.cpuMs,
    codexCpuMs: codex.cpuMs - before.codex.cpuMs,
  };
}

export const crowd: Row = {
  name: 'crowd',
  title: `${CONVERSATIONS} conversations at once, each with three 5 ms calls`,
  async run(arena) {
    const rounds: Awaited<ReturnType<typeof round>>[] = [];
    for (const each of ORDER) rounds.push(await round(arena, each));
    const of = (who: Entrant, measure: Exclude<keyof (typeof rounds)[number], 'entrant'>) =>
      rounds.filter(({ entrant }) => entrant === who).map((samples) => samples[measure]);
    const throughput = (ours: Entrant, peer: Entrant) => median(of(peer, 'ms')) / median(of(ours, 'ms'));
    return {
      lines: [...new Set(ORDER)].map((entrant) => ({
        label: labelOf(entrant),
        ms: of(entrant, 'ms'),
        requests: of(entrant, 'requests'),
        input: of(entrant, 'input'),
        uncached: of(entrant, 'uncached'),
      })),
      figures: [
        { what: 'Throughput ÷ bare', value: throughput(OURS, BARE), target: ['at least', 0.8] },
        { what: 'The same, one certificate', value: throughput(OURS_LEAN, BARE_LEAN) },
        {
          what: 'Peak memory of our process, MB',
          value: Math.max(...of(OURS, 'ownBytes')) / 1e6,
          target: ['at most', 250],
        },
        { what: 'Peak memory of its Codex, MB', value: Math.max(...of(OURS, 'codexBytes')) / 1e6 },
        { what: 'CPU time of our process, s', value: median(of(OURS, 'ownCpuMs')) / 1000 },
        { what: 'CPU time of its Codex, s', value: median(of(OURS, 'codexCpuMs')) / 1000 },
      ],
    };
  },
  // With the system's certificates, nearly all the time is Codex's, which would hide a change in ours.
  async withoutPeers(arena) {
    const { ms, requests, input, uncached, ownBytes, ownCpuMs } = await round(arena, OURS_LEAN);
    return {
      lines: [{ label: labelOf(OURS_LEAN), ms: [ms], requests: [requests], input: [input], uncached: [uncached] }],
      figures: [
        { what: 'Peak memory of our process, MB', cost: true, value: ownBytes / 1e6 },
        { what: 'CPU time of our process, s', cost: true, value: ownCpuMs / 1000 },
      ],
    };
  },
};
