// Git only lists names, and it does so with a git folder of our own that has no settings. So it writes nothing to the user's
// repository, and runs no hook, filter or file monitor.
import { execFile } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { gitFolders, repositoryOf, SYSTEM_PATH } from '../access/git.js';
import { absolute, contains, foldersAbove, statOf } from '../access/paths.js';
import type { Snapshots } from './database.js';
import { bytesOf, pathOf } from './versions.js';

const OUTPUT_BYTES = 64 << 20;
const TIMEOUT_MS = 10_000;

/** The workspace holds more than a snapshot may take on, so the next attempt would fail too. */
export class TooLarge extends Error {}

interface Options {
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: readonly string[];
  readonly timeoutMs?: number;
}

/** Where the rules on ignored files come from. */
interface Rules {
  /** The times of the files that decided the other fields. */
  readonly basis: string;
  /** The top of the repository, or else the workspace. */
  readonly top: string;
  readonly excludesFile: string;
}

/** Git, set up for one workspace. The paths that it takes and gives are relative to that. */
export class Git {
  readonly #root: string;
  readonly #folder: string;
  readonly #rules: Rules;

  private constructor({ root, folder }: Snapshots, rules: Rules) {
    this.#root = root;
    this.#folder = join(folder, 'git');
    this.#rules = rules;
  }

  static async of(snapshots: Snapshots): Promise<Git> {
    const { root } = snapshots;
    const top = repositoryOf(root) ?? root;
    const shared = gitFolders(join(top, '.git')).at(-1);
    const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
    const ofUser = join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'git');
    const settings = [
      GIT_CONFIG_GLOBAL,
      join(homedir(), '.gitconfig'),
      join(ofUser, 'config'),
      shared && join(shared, 'config'),
    ].flatMap((file) => file || []);
    const exclude = shared && join(shared, 'info/exclude');
    const above = foldersAbove(root).flatMap((folder) => (contains(top, folder) ? join(folder, '.gitignore') : []));
    const basis = timesOf([...settings, ...above, ...(exclude ? [exclude] : [])]);
    const known: Rules | null = JSON.parse(snapshots.setting('rules') || 'null');
    if (known?.basis === basis) return new Git(snapshots, known);

    // Reading settings runs nothing.
    const env = { HOME: homedir(), XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL };
    const [named] = settings.some(statOf) ? await run(['config', '-z', 'core.excludesFile'], { cwd: root, env }) : [];
    const excludesFile = named ? absolute(bytesOf(named).toString(), top) : join(ofUser, 'ignore');
    let git = new Git(snapshots, { basis, top, excludesFile });
    git.#makeFolder(exclude);
    // A workspace that the repository around it ignores is a project of its own.
    if (top !== root && (await git.#matching([git.prefix.slice(0, -1)], { cwd: top })).length > 0) {
      git = new Git(snapshots, { basis, top: root, excludesFile });
      git.#makeFolder(undefined);
    }
    snapshots.set('rules', JSON.stringify(git.#rules));
    return git;
  }

  get isRepository(): boolean {
    return this.#usersIndex() !== undefined;
  }

  /** What comes before each path in an index. */
  get prefix(): string {
    return this.#rules.top === this.#root ? '' : `${pathOf(relative(this.#rules.top, this.#root))}/`;
  }

  /** It changes when a rule does that is not in a `.gitignore` of the workspace. */
  get rulesStamp(): string {
    return `${this.#rules.basis} ${timesOf([this.#rules.excludesFile])}`;
  }

  /** It changes when `trackedButIgnored` may. */
  get trackedStamp(): string {
    const index = this.#usersIndex();
    return timesOf(index ? [index] : []);
  }

  /** The files that are neither in the index nor ignored, nor below `skipped`. A nested repository ends in a slash. */
  others(index: string, skipped: readonly string[], timeoutMs: number): Promise<string[]> {
    const patterns = skipped.map(
      (path) => `--exclude=/${relative(this.#rules.top, path).replace(/[*?[\\ ]/g, '\\$&')}`,
    );
    const env = { GIT_INDEX_FILE: index };
    return this.#run(['ls-files', '-z', '--others', '--exclude-standard', ...patterns], { env, timeoutMs });
  }

  /** The files of the index that are no longer as it says. */
  changed(index: string, timeoutMs: number): Promise<string[]> {
    return this.#run(['diff-files', '-z', '--name-only', '--relative'], { env: { GIT_INDEX_FILE: index }, timeoutMs });
  }

  /** The files that the user has added to the repository although a rule matches them. They do not count as ignored. */
  async trackedButIgnored(): Promise<string[]> {
    const env = { GIT_INDEX_FILE: this.#usersIndex() };
    if (!env.GIT_INDEX_FILE) return [];
    // Some forms of index cannot be read without their repository's settings. The rules alone decide then.
    return this.#run(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'], { env }).catch(() => []);
  }

  async ignored(paths: readonly string[]): Promise<Set<string>> {
    const matching = await this.#matching(paths, {});
    const tracked = new Set(matching.length > 0 ? await this.trackedButIgnored() : []);
    return new Set(matching.filter((path) => !tracked.has(path)));
  }

  /** Those of `paths` that would be ignored if the workspace had these `.gitignore` files. */
  async ignoredUnder(files: ReadonlyMap<string, Buffer>, paths: readonly string[]): Promise<Set<string>> {
    const tree = join(this.#folder, 'earlier');
    const cwd = join(tree, relative(this.#rules.top, this.#root));
    try {
      mkdirSync(cwd, { recursive: true });
      for (const [path, data] of files) {
        mkdirSync(bytesOf(dirname(join(pathOf(cwd), path))), { recursive: true });
        writeFileSync(bytesOf(join(pathOf(cwd), path)), data);
      }
      return new Set(await this.#matching(paths, { cwd, env: { GIT_WORK_TREE: tree } }));
    } finally {
      rmSync(tree, { recursive: true, force: true });
    }
  }

  async #matching(paths: readonly string[], options: Options): Promise<string[]> {
    if (paths.length === 0) return [];
    // Git would read a leading colon as an instruction.
    const input = paths.map((path) => `./${path}`);
    const found = await this.#run(['check-ignore', '-z', '--no-index', '--stdin'], { ...options, input });
    return found.map((path) => path.slice(2));
  }

  #usersIndex(): string | undefined {
    const [own] = gitFolders(join(this.#rules.top, '.git'));
    return own && join(own, 'index');
  }

  #makeFolder(exclude: string | undefined): void {
    for (const name of ['objects', 'refs', 'info']) mkdirSync(join(this.#folder, name), { recursive: true });
    writeFileSync(join(this.#folder, 'HEAD'), 'ref: refs/heads/none\n');
    rmSync(join(this.#folder, 'info/exclude'), { force: true });
    if (exclude) symlinkSync(exclude, join(this.#folder, 'info/exclude'));
  }

  #run(args: readonly string[], options: Options): Promise<string[]> {
    const { top, excludesFile } = this.#rules;
    const env = { GIT_DIR: this.#folder, GIT_WORK_TREE: top, GIT_CONFIG_NOSYSTEM: '1', GIT_OPTIONAL_LOCKS: '0' };
    return run(['-c', `core.excludesFile=${excludesFile}`, ...args], {
      cwd: this.#root,
      ...options,
      env: { ...env, ...options.env },
    });
  }
}

function timesOf(files: readonly string[]): string {
  return JSON.stringify(files.map((file) => [file, statOf(file)?.ctimeMs]));
}

function run(args: readonly string[], { cwd, env, input, timeoutMs = TIMEOUT_MS }: Options): Promise<string[]> {
  return new Promise((done, fail) => {
    const options = {
      cwd,
      env: { ...env, PATH: SYSTEM_PATH, LC_ALL: 'C' },
      encoding: 'latin1',
      timeout: timeoutMs,
      killSignal: 'SIGKILL',
      maxBuffer: OUTPUT_BYTES,
    } as const;
    const child = execFile('git', args, options, (error, output, said) => {
      // `config` and `check-ignore` end with 1 when they find nothing.
      const foundNothing = error?.code === 1 && (args.includes('config') || args.includes('check-ignore'));
      if (!error || foundNothing) done(output.split('\0').slice(0, -1));
      else if (error.code === 'ENOENT') fail(new Error(`Undo needs git, and there is none in ${SYSTEM_PATH}.`));
      else if (error.killed || error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
        fail(new TooLarge(`The workspace's files could not be listed in ${timeoutMs / 1000} s.`));
      else fail(new Error(`Git failed: ${bytesOf(said).toString().trim().split('\n').at(-1) || error.code}`));
    });
    // Git may end before it has read its input, and its exit code then says why.
    child.stdin?.on('error', () => {}).end(bytesOf(input?.map((path) => `${path}\0`).join('') ?? ''));
  });
}
