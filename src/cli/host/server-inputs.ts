// What decides which code a project's MCP server runs, besides its entry. The model's tools can write in the project, so a
// yes to a server holds only while all of this stays as it was. Any program may build or load what it finds in its folder,
// as `cargo run` and `make` do. So a server depends on the whole project, unless its entry has a form that is known not to.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, delimiter, dirname, join, relative, resolve } from 'node:path';
import { isJsonObject } from '../../base/json-text.js';
import { decodeText } from '../../tools/files/text-file.js';
import type { StdioServer } from '../../tools/mcp/config.js';
import { serverCode } from '../../tools/mcp/server-code.js';
import { PACKAGES, withImports } from '../../tools/standard/access/host-code.js';
import {
  absolute,
  contains,
  entriesOf,
  existing,
  foldersAbove,
  isProgram,
  statOf,
} from '../../tools/standard/access/paths.js';
import type { Digests, ProjectDigests } from './project-digests.js';

const MANIFEST = 'package.json';
const PROGRAMS = join(PACKAGES, '.bin');
const SOURCE_BYTES = 32 << 20;

/** The launchers that download a package, with the files in a project that can tell them to run something else. */
const DOWNLOADERS = new Map([
  ['npx', [MANIFEST, PROGRAMS, '.npmrc']],
  ['pnpx', [MANIFEST, PROGRAMS, '.npmrc', '.pnpmfile.cjs', 'pnpm-workspace.yaml']],
  ['bunx', [MANIFEST, PROGRAMS, '.npmrc', 'bunfig.toml']],
  ['uvx', ['uv.toml', '.python-version']],
]);
/** A version manager's settings can name a folder to take a program from. */
const VERSIONS = '.tool-versions';
const RUNS_SCRIPTS = /^(npm|pnpm|yarn|bun)$/;

/** Source that runs more than its imports say. A match in a comment costs only a question. */
const RUNS_OTHER_CODE = [
  /\b(?:import|require)\s*\((?!\s*(['"])[^'"\n]*\1\s*[,)])/,
  /\b(?:eval|Function|Worker|createRequire|dlopen)\s*\(/,
  /['"](?:node:)?(?:child_process|cluster|vm|execa|zx|shelljs|cross-spawn)['"]/,
];

export interface ServerInputs {
  /** Whether the server may run any file of the project. */
  readonly wholeProject: boolean;
  readonly digests: Digests;
  /** What the tools must not change. A manifest is not among them, as ordinary work changes it. */
  readonly readOnly: string[];
}

/** The server must have a `cwd`. */
export function serverInputs(project: ProjectDigests, server: StdioServer): ServerInputs {
  const { root } = project;
  const launch = new Launch(root, server);
  const known = launch.knownInputs();
  // Python fills its cache by itself, each time that a server runs.
  const paths = [...new Set(known ?? launch.namedCode())]
    .filter((path) => path !== root && contains(root, path) && statOf(path) && basename(path) !== '__pycache__')
    .sort();
  const readOnly = paths.filter((path) => basename(path) !== MANIFEST);
  if (!known) return { wholeProject: true, digests: project.ofAll(), readOnly };
  // These go by what they hold, so that a checkout which writes the same again asks nothing.
  const files = paths.filter((path) => sourceOf(path));
  const digests = {
    ...project.of(paths.filter((path) => !files.includes(path))),
    ...Object.fromEntries(files.map((path) => [relative(root, path), digestOf(path)])),
  };
  return { wholeProject: false, digests, readOnly };
}

/** One server's command line, as it would start in the project. */
class Launch {
  readonly #root: string;
  readonly #command: string;
  readonly #args: readonly string[];
  readonly #env: Readonly<Record<string, string>>;
  readonly #cwd: string;

  constructor(root: string, { command, args = [], env = {}, cwd = root }: StdioServer) {
    this.#root = root;
    this.#command = command;
    this.#args = args;
    this.#env = Object.fromEntries(
      Object.entries(env).flatMap(([name, value]) => (value === null ? [] : [[name, value]])),
    );
    this.#cwd = existing([cwd])[0] ?? cwd;
  }

  /** All that decides what would run, or undefined if that can be any file of the project. */
  knownInputs(): string[] | undefined {
    const name = basename(this.#command);
    const isOwnProgram = this.#programsNamed(this.#command).some((path) => this.#namesProject(path));
    if (isOwnProgram || Object.values(this.#env).some((value) => this.#namesProject(value))) return undefined;
    const namesProject = this.#args.some((argument) => this.#namesProject(argument));
    if (!namesProject && !contains(this.#root, this.#cwd)) return [];
    // Such a variable can name a package to load first.
    if (Object.keys(this.#env).some((variable) => /^NODE_(OPTIONS|PATH)$/.test(variable))) return undefined;
    if (name === 'node') return this.#scriptInputs();
    if (namesProject) return undefined;
    if (/^(docker|podman)$/.test(name)) return this.#args[0] === 'run' ? [] : undefined;
    const settings = DOWNLOADERS.get(name);
    return settings && this.#isPublishedServer() ? this.#inFolders([...settings, VERSIONS]) : undefined;
  }

  /** The code that the command line names, also through an `npm run`. A server that is running may load it again. */
  namedCode(): string[] {
    const words = new Set([this.#command, ...this.#args, ...this.#args.flatMap(wordsOf)]);
    const runsScripts = [...words].some((word) => RUNS_SCRIPTS.test(basename(word)));
    const scripts = this.#manifests().flatMap((manifest) => Object.entries(Object(manifest.scripts)));
    // A Set's loop also visits what is added during it, so a script that runs another is followed.
    for (const word of runsScripts ? words : []) {
      const run = scripts.filter(([name]) => name === word);
      for (const inner of run.flatMap(([, line]) => wordsOf(String(line)))) words.add(inner);
    }
    const code = serverCode({ command: this.#command, cwd: this.#cwd, args: [...words] });
    return withImports(code.filter((path) => contains(this.#root, path)));
  }

  /** For `node FILE`, where each file says in plain words what it loads. */
  #scriptInputs(): string[] | undefined {
    const isOwn = (path: string) => contains(this.#root, path);
    const script = resolve(this.#cwd, this.#args[0] ?? '');
    const code = withImports([script], new Map()).filter(isOwn);
    const sources = code.filter((path) => basename(path) !== PACKAGES);
    const isPlain = (path: string) => {
      const text = sourceOf(path)?.toString();
      return text !== undefined && !RUNS_OTHER_CODE.some((pattern) => pattern.test(text));
    };
    if (sources[0] !== script || !sources.every(isPlain)) return undefined;
    const manifests = sources.flatMap(foldersAbove).map((folder) => join(folder, MANIFEST));
    return [...code, ...manifests, ...this.#inFolders([VERSIONS])];
  }

  /**
   * Whether the package is itself an MCP server that comes from a registry. Any other, such as a task runner or a proxy, may
   * start the project's code, and so may one that the project has installed for its own work.
   */
  #isPublishedServer(): boolean {
    const [first = '', ...rest] = this.#args.filter((argument) => !/^(-y|--yes|-q|--quiet)$/.test(argument));
    const [name = ''] = /^(@[\w.-]+\/)?\w[\w.-]*(?=$|@[\w.^~-]+$|[=[])/.exec(first) ?? [];
    const isOwn =
      this.#inFolders([join(PACKAGES, name), join(PROGRAMS, name)]).some(statOf) ||
      this.#manifests().some((manifest) => manifest.name === name || Object.hasOwn(Object(manifest.bin), name));
    const startsAnother = rest
      .flatMap(wordsOf)
      .some((word) => word === 'run' || this.#programsNamed(word).some(isProgram));
    return /mcp|modelcontextprotocol/i.test(name) && !isOwn && !startsAnother;
  }

  /** Whether a word of the text leads to something in the project, if need be with an ending such as `.js`. */
  #namesProject(text: string): boolean {
    return [text, ...wordsOf(text)].filter(Boolean).some((word) => {
      const path = absolute(word, this.#cwd);
      if (statOf(path)) return [path, ...existing([path])].some((each) => contains(this.#root, each));
      const isBeside = (entry: { path: string }) => entry.path.startsWith(`${path}.`);
      return contains(this.#root, path) && entriesOf(dirname(path)).some(isBeside);
    });
  }

  /** Where the system would look for a program. */
  #programsNamed(name: string): string[] {
    const folders = /[/\\]/.test(name) ? [''] : (this.#env.PATH ?? process.env.PATH ?? '').split(delimiter);
    return folders.map((folder) => resolve(this.#cwd, folder, name));
  }

  #inFolders(names: readonly string[]): string[] {
    const own = [...foldersAbove(this.#cwd), this.#cwd].filter((folder) => contains(this.#root, folder));
    return own.flatMap((folder) => names.map((name) => join(folder, name)));
  }

  #manifests(): Record<string, unknown>[] {
    return this.#inFolders([MANIFEST]).map(manifestOf);
  }
}

/** An argument can be a shell's command line, an option with its value, or a list of paths. */
function wordsOf(line: string): string[] {
  return line.split(/[\s;&|()<>'"=:,]+/).filter(Boolean);
}

/** Undefined for a folder, and for a file that is huge or cannot be read. */
function sourceOf(path: string): Buffer | undefined {
  const stats = statOf(path);
  try {
    return stats?.isFile() && stats.size <= SOURCE_BYTES ? readFileSync(path) : undefined;
  } catch {
    return undefined;
  }
}

function manifestOf(file: string): Record<string, unknown> {
  try {
    const source = sourceOf(file);
    const manifest: unknown = source && JSON.parse(decodeText(source, file));
    return isJsonObject(manifest) ? manifest : {};
  } catch {
    return {};
  }
}

/** Of a manifest, only what says where code is. */
function digestOf(file: string): string {
  const hash = createHash('sha256');
  if (basename(file) !== MANIFEST) return hash.update(sourceOf(file) ?? '').digest('base64url');
  const { bin, main, directories, workspaces, imports, exports, packageManager } = manifestOf(file);
  return hash
    .update(JSON.stringify([bin, main, directories, workspaces, imports, exports, packageManager]))
    .digest('base64url');
}
