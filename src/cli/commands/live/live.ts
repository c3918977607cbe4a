import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Adapter } from '../../../codex/index.js';
import type { AgentFlags } from '../../host/flags.js';
import { interruption } from '../../host/signals.js';
import { plain, print } from '../../output/terminal.js';
import { TASKS } from './tasks.js';
import { MOST_REQUESTS, Trial } from './trial.js';

const MOST_SECONDS = 120;

const sum = (numbers: readonly number[]) => numbers.reduce((total, number) => total + number, 0);

/** Scores the user's own model on the protocol, with all tasks side by side. Returns whether it passed them all. */
export async function liveCheck({ model, effort }: Pick<AgentFlags, 'model' | 'effort'>): Promise<boolean> {
  const tasks = Object.entries(TASKS);
  const fewest = sum(tasks.map(([, task]) => task.fewest));
  const interrupted = interruption();
  await print(
    plain(
      `\nLive check: ${tasks.length} small tasks on ${model ?? 'your default model'}, at your expense. ` +
        `It takes ${fewest} to ${tasks.length * MOST_REQUESTS} short requests, ` +
        `and at most ${MOST_SECONDS} s. Ctrl+C stops it.\n\n`,
    ),
  );

  const folder = await mkdtemp(join(tmpdir(), 'meanwhile-live-'));
  const provider = new Adapter();
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`it was stopped after ${MOST_SECONDS} s`)), MOST_SECONDS * 1000);
  const signal = AbortSignal.any([interrupted, late.signal]);
  try {
    const verdicts = await Promise.all(
      tasks.map(async ([name, task]) => {
        const verdict = await Trial.score(task, { provider, data: join(folder, name), model, effort, signal });
        const { passed, evidence, requests } = verdict;
        const heading = `${passed ? '✓' : '✗'} ${task.claim} (requests: ${requests}, fewest possible: ${task.fewest})`;
        if (!interrupted.aborted) await print(plain(`${heading}\n    ${evidence}\n`));
        return verdict;
      }),
    );
    const passed = verdicts.filter((verdict) => verdict.passed).length;
    const score = interrupted.aborted ? 'Interrupted' : `Passed ${passed} of ${tasks.length}`;
    await print(
      `\n${score} (requests: ${sum(verdicts.map(({ requests }) => requests))}, fewest possible: ${fewest})\n`,
    );
    return passed === tasks.length;
  } finally {
    clearTimeout(timer);
    await provider.close();
    await rm(folder, { recursive: true, force: true });
  }
}
