// What decides which code a project's MCP server runs, besides its entry. The model's tools can write in the project, so a
// yes to a server holds only while all of this stays as it was.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, delimiter, join, relative, resolve } from 'node:path';
import { isJsonObject } from '../../base/json-text.js';
import { decodeText } from '../../tools/files/text-file.js';
import type { StdioServer } from '../../tools/mcp/config.js';
import { serverCode } from '../../tools/mcp/server-code.js';
import { PACKAGES, withImports } from '../../tools/standard/access/host-code.js';
import { contains, entriesOf, existing, statOf } from '../../tools/standard/access/paths.js';
import { projectFolders } from '../../tools/standard/project-folders.js';

const MANIFEST = 'package.json';
const HASHED_BYTES = 32 << 20;

/** The files in a project from which a launcher takes code, or the address to fetch it from. */
const LAUNCHERS = [
  [
    /^(npx|pnpx|bunx|npm|pnpm|yarn|bun)$/,
    [MANIFEST, PACKAGES, '.npmrc', '.yarnrc', '.yarnrc.yml', '.pnpmfile.cjs', 'pnpm-workspace.yaml', 'bunfig.toml'],
  ],
  [/^(uv|poetry|pdm|hatch)$/, ['pyproject.toml', 'uv.toml', 'uv.lock', '.python-version', '.venv']],
  [/^uvx$/, ['uv.toml', '.python-version']],
  [/^deno$/, ['deno.json', 'deno.jsonc', MANIFEST, PACKAGES]],
  [/^make$/, ['GNUmakefile', 'makefile', 'Makefile']],
  [/^(docker-)?compose$/, ['compose.yaml', 'compose.yml', 'docker-compose.yaml', 'docker-compose.yml', '.env']],
] as const;

/** These take only programs from a manifest. The other launchers also run its scripts. */
const RUNS_NO_SCRIPT = /^(npx|pnpx|bunx)$/;

export interface ServerInputs {
  /** A digest for each file of the project that exists, by its path from the project's root. */
  readonly digests: Record<string, string>;
  /** What the tools must not change. A manifest is not among them, as ordinary work changes it. */
  readonly readOnly: string[];
}

/** `root` is the project's real path, and each server has a `cwd`. */
export function serverInputs(root: string, servers: readonly StdioServer[]): ServerInputs {
  const found = servers.map((server) => inputsOf(root, server));
  const runsScripts = found.some((each) => each.runsScripts);
  const paths = [...new Set(found.flatMap((each) => each.paths))]
    // Python fills its cache by itself, each time that a server runs.
    .filter((path) => path !== root && contains(root, path) && statOf(path) && basename(path) !== '__pycache__')
    .sort();
  return {
    digests: Object.fromEntries(paths.map((path) => [relative(root, path), digestOf(path, runsScripts)])),
    readOnly: paths.filter((path) => basename(path) !== MANIFEST),
  };
}

function inputsOf(root: string, server: StdioServer) {
  const { command, args = [], env = {}, cwd = root } = server;
  const folders = existing([cwd]).flatMap(projectFolders);
  // An argument can be a shell's command line, and a variable can name a module to load first.
  const given = [command, ...args, ...[...args, ...Object.values(env)].flatMap(wordsOf)];
  const scripts = folders.flatMap((folder) => Object.entries(Object(manifestOf(join(folder, MANIFEST)).scripts)));
  const runsScripts = given.some(
    (word) => LAUNCHERS[0][0].test(basename(word)) && !RUNS_NO_SCRIPT.test(basename(word)),
  );
  const words = new Set(given);
  // A Set's loop also visits what is added during it, so a script that runs another is followed.
  for (const word of runsScripts ? words : []) {
    const run = scripts.filter(([name]) => [word, `pre${word}`, `post${word}`].includes(name));
    for (const inner of run.flatMap(([, line]) => wordsOf(String(line)))) words.add(inner);
  }
  const launched = LAUNCHERS.flatMap(([name, files]) =>
    [...words].some((word) => name.test(basename(word))) ? files : [],
  );
  const onPath = (env.PATH ?? process.env.PATH ?? '').split(delimiter).map((folder) => resolve(cwd, folder, command));
  // `python -m` looks in the current folder first, also for each module that the server imports.
  const shadowing = words.has('-m') ? entriesOf(cwd).flatMap(({ path }) => (path.endsWith('.py') ? path : [])) : [];
  const code = [...serverCode(server), ...serverCode({ command, cwd, args: [...words] }), ...onPath, ...shadowing];
  const own = code.filter((path) => contains(root, path));
  const settings = folders.flatMap((folder) => launched.map((name) => join(folder, name)));
  return { paths: [...own, ...withImports(own), ...settings], runsScripts };
}

function wordsOf(line: string): string[] {
  return line.split(/[\s;&|()<>'"=]+/).filter(Boolean);
}

function manifestOf(file: string): Record<string, unknown> {
  try {
    const manifest: unknown = statOf(file)?.isFile() && JSON.parse(decodeText(readFileSync(file), file));
    return isJsonObject(manifest) ? manifest : {};
  } catch {
    return {};
  }
}

/** A folder counts only by being there. It is read-only for the tools, and its user installs packages in it every day. */
function digestOf(path: string, runsScripts: boolean): string {
  const stats = statOf(path);
  if (!stats?.isFile()) return 'folder';
  const hash = createHash('sha256');
  if (basename(path) === MANIFEST) {
    const { bin, directories, workspaces, imports, exports, packageManager, scripts } = manifestOf(path);
    hash.update(
      JSON.stringify([bin, directories, workspaces, imports, exports, packageManager, runsScripts && scripts]),
    );
  } else hash.update(stats.size > HASHED_BYTES ? `${stats.size} ${stats.ctimeMs}` : readFileSync(path));
  return hash.digest('base64url');
}
