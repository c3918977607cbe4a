import type { Random } from './random.js';

export type Profile = ReturnType<typeof chooseProfile>;

/**
 * How often each thing happens in one run. A seed leaves some faults out and makes others common, which reaches deeper states than a
 * little of everything would.
 */
export function chooseProfile(random: Random, seed: number) {
  const rate = (usual: number) => random.pick([0, usual, usual, usual * 4]);
  const pace = random.pick([0.1, 0.3, 1, 3]);
  const command = (usual: number) => rate(usual) * pace;
  const scripts = random.pick([0, 0.3, 0.8]);
  return {
    conversations: random.pick([['a'], ['a'], ['a', 'b']]),
    /** How many processes there are, and whether several are a cluster or share one machine. */
    nodes: random.pick([1, 1, 2, 2, 2, 3]),
    cluster: random.chance(0.5),
    capacity: random.pick([2, 500, 500]),
    /** How often a live node's lease runs out. */
    lapses: rate(0.01),
    lostHints: random.pick([0, 0.2, 1]),
    /** It takes long for a script to fail and to be mended. */
    steps: 80 + random.below(160) + scripts * 200,
    commands: {
      send: 0.06 * pace,
      ask: command(0.02),
      stop: command(0.015),
      cancel: command(0.015),
      decide: command(0.05),
      resolve: command(0.03),
      retry: command(0.02),
      settled: command(0.01),
      close: command(0.008),
    },
    /** How often a conversation is deleted, and its ID used again. */
    replacements: random.pick([0, 0, 0.01, 0.04]),
    crashes: rate(0.03),
    failedWrites: rate(0.01),
    /** How often the store begins to refuse every write for a while. */
    outages: random.pick([0, 0, 0.005, 0.02]),
    restarts: rate(0.003),
    codexDeaths: rate(0.005),
    toolChanges: rate(0.005),
    providerFaults: rate(0.1),
    /** How often the model or its stream misbehaves: a bad call, a broken stream, silence, a compaction. */
    oddities: rate(0.06),
    calling: random.pick([0.5, 0.8]),
    /** Whether the model calls the tools that need approval. */
    approvals: random.chance(0.6),
    /** Whether approvals are edited and have a deadline, and deferred calls ask questions. */
    people: seed % 3 === 0,
    /** The shares of the model's calls that go to a tool that defers, and to a sub-agent. */
    deferrals: random.pick([0, 0.15, 0.6]),
    children: random.pick([0, 0, 0.2, 0.6]),
    /** The share of the model's calls that are scripts, and how often an engine answers late or is lost. */
    scripts,
    slowEngines: random.pick([0, 0.1, 0.5]),
    lostEngines: random.pick([0, 0, 0.1]),
    /** The share of the model's calls that cancel an open one. */
    cancels: rate(0.05),
    /** How often a child is given commands directly, compared with other conversations. */
    meddling: random.pick([0, 0, 0.5]),
    /** The share of messages and of tools' results that come with files. */
    attachments: random.pick([0, 0, 0.3]),
    storeSpeed: random.pick([0.3, 1, 5]),
    lateAnswers: random.pick([0, 0, 0.05, 0.3]),
    toolSpeed: random.pick([0.03, 0.3, 1]),
    timerSpeed: random.pick([0.01, 0.05, 0.3, 1]),
    /** How often a step comes while the runtime is still busy with the one before. */
    haste: random.pick([0, 0.2, 0.6]),
    contextLimit: random.pick([3000, 200_000]),
    limits: {
      retryMs: 250,
      idleMs: random.pick([0, 50, 300_000]),
      parkMs: random.pick([0, 2000]),
      subagentDepth: random.pick([1, 2]),
      threadMs: random.pick([0, 1_800_000]),
      waitMs: random.pick([1000, 300_000, 300_000]),
      concurrentTools: random.pick([1, 2, 64]),
      unattendedRequests: random.pick([4, 500, 500]),
    },
    /** Whether every process has a subscription to the activity. */
    subscribes: seed % 4 === 0,
    /** Whether a process has room for only one conversation, or two while they are short. */
    isShortOfMemory: random.chance(0.2),
  };
}
