import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, readdirSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { planUndo, Tracker } from '../internals.js';
import { median, now, sum, timed } from '../measure.js';
import type { Figure } from '../report/outcome.js';
import type { Row } from '../row.js';

const FILES = 50_000;
const FILES_IN_FOLDER = 25;
const RUNS = 15;

/** Runs commands as the shell tool does, but with no sandbox, so that only the snapshots are timed. */
function trackedIn(root: string, folder: string) {
  const owner = { folder, listFolder: join(folder, 'conversations/one'), incarnation: 'one', boxCount: 1 };
  const tracker = new Tracker(owner, root, {});
  return {
    /** The milliseconds of the snapshot before the command, and of the one after it. */
    async run(command: () => void) {
      const started = now();
      let [before, ended] = [0, 0];
      await tracker.command(false, new AbortController().signal, async () => {
        before = now() - started;
        command();
        ended = now();
      });
      return { before, after: now() - ended };
    },
    plan: () => planUndo(owner, async () => ({ after: 0, message: '' }), {}),
    megabytes: () =>
      sum(readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, `${name}`)).size)) / 2 ** 20,
  };
}

function fileAt(root: string, number: number): string {
  const folder = Math.floor(number / FILES_IN_FOLDER);
  return join(root, `package-${Math.floor(folder / 40)}`, `module-${folder}`, `file-${number}.ts`);
}

async function hugeFiles(scratch: string): Promise<Figure[]> {
  const root = join(scratch, 'videos');
  mkdirSync(root);
  for (let at = 0; at < 30; at += 1) writeFileSync(join(root, `clip-${at}`), randomBytes(10 << 20));
  writeFileSync(join(root, 'film'), '');
  truncateSync(join(root, 'film'), 10 * 2 ** 30);
  const tracked = trackedIn(root, join(scratch, 'of-videos'));
  const { before, after } = await tracked.run(() => appendFileSync(join(root, 'film'), 'x'));
  const { left } = await tracked.plan();
  return [
    {
      what: 'A folder with 30 files of 10 MiB and one of 10 GiB: both first snapshots, s',
      value: (before + after) / 1e3,
      target: ['at most', 6],
    },
    { what: 'Their disk space, MiB', value: tracked.megabytes(), target: ['at most', 140] },
    { what: 'Changed huge files that the undo names as left, of 1', value: left.length, target: ['exactly', 1] },
  ];
}

async function noRepository(root: string, scratch: string): Promise<Figure[]> {
  const tracked = trackedIn(root, join(scratch, 'of-plain'));
  const run = () => tracked.run(() => appendFileSync(fileAt(root, 0), '//\n'));
  const [first, next] = [await run(), await run()];
  const { notes } = await tracked.plan();
  return [
    {
      what: '50,000 files in no repository: added to the first command, s',
      value: (first.before + first.after) / 1e3,
      target: ['at most', 3],
    },
    { what: 'Added to the next, ms', value: next.before + next.after, target: ['at most', 50] },
    { what: 'Disk space, MiB', value: tracked.megabytes(), target: ['at most', 1] },
    { what: 'Notes in which the undo says why it cannot help', value: notes.length, target: ['exactly', 1] },
  ];
}

export const snapshots: Row = {
  name: 'snapshots',
  title: 'Snapshots for undo',
  async run(arena) {
    const { data: scratch } = await arena.place();
    const root = join(scratch, 'repository');
    for (let number = 0; number < FILES; number += 1) {
      if (number % FILES_IN_FOLDER === 0) mkdirSync(dirname(fileAt(root, number)), { recursive: true });
      writeFileSync(fileAt(root, number), `export const value = ${number};\n`.repeat(70));
    }
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
    const git = (...args: string[]) => promisify(execFile)('git', args, { cwd: root, env });
    const plain = await noRepository(root, scratch);
    await git('init', '-q');
    await git('-c', 'core.bigFileThreshold=1', '-c', 'core.compression=0', 'add', '-A');
    await git('-c', 'user.name=A', '-c', 'user.email=a@example.com', '-c', 'gc.auto=0', 'commit', '-qm', 'All');
    // Neither side trusts the times of files that are only a second old.
    await sleep(1_100);
    await git('status');

    const tracked = trackedIn(root, join(scratch, 'of-repository'));
    const delays = monitorEventLoopDelay();
    delays.enable();
    const first = await tracked.run(() => {});
    delays.disable();
    const [ours, status]: [number[], number[]] = [[], []];
    while (ours.length < RUNS) {
      ours.push((await tracked.run(() => appendFileSync(fileAt(root, 3_001 * ours.length), '//\n'))).after);
      status.push(await timed(() => git('status')));
    }
    const { files } = await tracked.plan();
    return {
      lines: [
        { label: 'A snapshot of 50,000 files, after a small change', ms: ours },
        { label: '`git status`', ms: status },
      ],
      figures: [
        { what: 'Time ÷ `git status`', value: median(ours) / median(status), target: ['at most', 2] },
        { what: `Changed files that can be taken back, of ${RUNS}`, value: files.length, target: ['exactly', RUNS] },
        { what: "The workspace's first snapshot, s", cost: true, value: first.before / 1e3 },
        { what: 'The longest that it holds up the process, ms', value: delays.max / 1e6 },
        { what: 'Disk space, MiB', cost: true, value: tracked.megabytes() },
        ...plain,
        ...(await hugeFiles(scratch)),
      ],
    };
  },
};
