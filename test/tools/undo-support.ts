import { execFileSync } from 'node:child_process';
import {
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { standardTools } from '../../src/tools/index.js';
import { diffOf } from '../../src/tools/standard/undo/diff.js';
import { Tracker } from '../../src/tools/standard/undo/tracker.js';
import { planUndo, undo } from '../../src/tools/standard/undo/undo.js';
import { deferred } from '../support/harness.js';
import { caller } from '../support/tools.js';

export const GIT = 'git -c user.name=A -c user.email=a@example.com -c init.defaultBranch=main';

/** A folder with these files, and a place for its snapshots beside it. `sh` acts as the user. */
export function workspaceWith(files: Record<string, string | Buffer> = {}) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), 'undo-test-')));
  onTestFinished(() => rmSync(top, { recursive: true, force: true }));
  const root = join(top, 'my [wörk]');
  mkdirSync(root);
  const write = (path: string, data: string | Buffer) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), data);
  };
  for (const [path, data] of Object.entries(files)) write(path, data);
  const sh = (command: string) =>
    execFileSync('bash', ['-ec', command], { cwd: root, encoding: 'utf8', stdio: 'pipe' });
  const read = (path: string) => readFileSync(join(root, path), 'utf8');
  return { top, root, snapshots: join(top, 'snapshots'), write, read, sh };
}

/** One conversation, with no runtime and no sandbox. Each box is an exchange of its own, and `next` begins another. */
export function conversationIn(place, name = 'a', { root = place.root, hidden = [] } = {}) {
  const owner = {
    folder: place.snapshots,
    listFolder: join(place.snapshots, 'conversations', name),
    incarnation: name,
    boxCount: 1,
  };
  const tracker = () => new Tracker({ ...owner }, root, { hidden });
  const { signal } = new AbortController();
  const findExchange = async (box: number) => ({ after: box - 1, message: `exchange ${box}` });
  const use = caller(standardTools({ workspace: root, hidden }));
  const told = [];
  return {
    owner,
    told,
    next: () => owner.boxCount++,
    run: (command: string) => tracker().command(false, signal, async () => place.sh(command)),
    /** Starts a command, and gives the function that ends it. */
    async start({ keepsRunning = true, signal: given = signal } = {}) {
      const [started, ended] = [deferred(), deferred()];
      const running = tracker().command(keepsRunning, given, () => {
        started.resolve();
        return ended.promise;
      });
      await started.promise;
      return () => {
        ended.resolve();
        return running;
      };
    },
    async use(tool: string, input: object) {
      expect(await use(tool, input, { changeOwner: async () => ({ ...owner }) })).toMatchObject({ status: 'ok' });
    },
    diff: () => diffOf(owner, (change) => change),
    plan: (options = {}) => planUndo(owner, findExchange, options),
    undo: (options = {}) => undo(owner, findExchange, options, async (done) => told.push(done)),
  };
}

/** A plan in brief, such as `restore a.txt` or `ignored .env`. */
export function brief({ files, left }): string[] {
  return [
    ...files.map(({ action, path }) => `${action} ${path}`),
    ...left.map(({ reason, path }) => `${reason} ${path}`),
  ];
}

/** Every entry below a folder with its exact bytes and mode. With `times`, also when it last changed. */
export function treeOf(root: string, { times = false } = {}): Record<string, string> {
  const entries = {};
  const visit = (path: string) => {
    const bytes = Buffer.from(Buffer.from(root).toString('latin1') + path, 'latin1');
    const stats = lstatSync(bytes);
    const data = stats.isFile()
      ? readFileSync(bytes, 'latin1')
      : stats.isSymbolicLink()
        ? readlinkSync(bytes, 'latin1')
        : '';
    entries[path] = `${stats.mode.toString(8)} ${times ? stats.ctimeMs : ''} ${data}`;
    if (stats.isDirectory()) for (const name of readdirSync(bytes, 'latin1')) visit(`${path}/${name}`);
  };
  visit('');
  return entries;
}

export function holds(folder: string, text: string): boolean {
  return Object.values(treeOf(folder)).some((entry) => entry.includes(text));
}
