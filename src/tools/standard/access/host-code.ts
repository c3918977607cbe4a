// Finds the files that run outside the sandbox when the host, a module or an MCP server next starts. It reads sources
// instead of asking Node what it has loaded, so that it also finds what a tool imports only when it is called.
import { readFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { hostPaths } from '../../host-paths.js';
import { existing, foldersAbove, statOf } from './paths.js';

export const PACKAGES = 'node_modules';

/** How long a result is used again. Only the user can add an import, since the tools cannot change these files. */
const FRESH_MS = 2_000;
const SOURCE_BYTES = 32 << 20;

const SCRIPT = /\.[cm]?[jt]sx?$|(^|\/)[^./]+$/;
const ENDINGS = ['', '.js', '.ts', '.tsx', '.json', '.node', '/index.js', '/index.ts'];
/** These can also match in a comment or a string, which protects a file too many and none too few. */
const IMPORT = /\b(?:from|import|(?:import|require|fork|Worker)\s*\()\s*(['"`])([^'"`\n]{1,500})\1/g;
const SCRIPT_URL = /\bURL\s*\(\s*(['"`])([^'"`\n]{1,500}\.[cm]?[jt]s)\1\s*,\s*import\.meta\.url/g;
const PYTHON_IMPORT = /^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))/gm;

let last: { readonly entries: string; readonly at: number; readonly paths: string[] } | undefined;

/** Real paths: source files, and whole folders for installed packages. */
export function hostCode(): string[] {
  const preloaded = process.execArgv.map((argument) => argument.replace(/^--[\w-]+=/, ''));
  const own = [...process.argv.slice(1, 2), ...preloaded].filter((path) => statOf(path)?.isFile());
  const all = [...own, ...hostPaths().code];
  const entries = all.join('\0');
  if (last?.entries !== entries || Math.abs(Date.now() - last.at) > FRESH_MS) {
    last = { entries, paths: withImports(all), at: Date.now() };
  }
  return last.paths;
}

/** For each file as it was at `changedAt`: where each of its imports leads. */
type Scans = Map<string, { readonly changedAt: number; readonly imports: Map<string, string[]> }>;

const scans: Scans = new Map();

/** The real paths of those that exist, and of all that they import. With an empty `scanned`, it looks at each anew. */
export function withImports(entries: readonly string[], scanned = scans): string[] {
  const found = new Set(existing(entries).map(outermostPackages));
  // A Set's loop also visits what is added during it.
  for (const file of found) for (const path of importsOf(file, scanned)) found.add(path);
  // A file may have been removed since its import was followed.
  return [...found].filter(statOf);
}

/** A package can load any other, and one that is missing today, so the whole folder of packages counts. */
function outermostPackages(path: string): string {
  const names = path.split(sep);
  return names.includes(PACKAGES) ? names.slice(0, names.indexOf(PACKAGES) + 1).join(sep) : path;
}

function importsOf(file: string, scanned: Scans): string[] {
  const stats = statOf(file);
  const isPython = file.endsWith('.py');
  if (!stats?.isFile() || stats.size > SOURCE_BYTES || !(isPython || SCRIPT.test(file))) return [];
  let known = scanned.get(file);
  if (known?.changedAt !== stats.ctimeMs) {
    const names = importedNames(sourceOf(file), isPython).filter((name) => isPython || !isBuiltin(name));
    known = { changedAt: stats.ctimeMs, imports: new Map(names.map((name) => [name, []])) };
    scanned.set(file, known);
  }
  for (const [name, paths] of known.imports) {
    // What was missing may have been made since.
    if (paths.length > 0) continue;
    const targets = isPython ? pythonModule(dirname(file), name) : targetsOf(name, file);
    paths.push(...existing(targets).map(outermostPackages));
  }
  return [...known.imports.values()].flat();
}

function sourceOf(file: string): string {
  try {
    // This is how Node reads a module, which is what counts here.
    return readFileSync(file, 'utf8').replace(/^\uFEFF/, '');
  } catch {
    return '';
  }
}

function importedNames(source: string, isPython: boolean): string[] {
  if (isPython)
    return [...source.matchAll(PYTHON_IMPORT)].flatMap(([, one, list]) => (one ?? list)?.match(/\w+/g) ?? []);
  const urls = [...source.matchAll(SCRIPT_URL)].map(([, , name = '']) => (name.startsWith('/') ? name : `./${name}`));
  return [...[...source.matchAll(IMPORT)].map(([, , name = '']) => name), ...urls];
}

/** What Python's `import name` can load from `folder`. */
export function pythonModule(folder: string, name: string): string[] {
  return [join(folder, `${name}.py`), join(folder, name), join(folder, '__pycache__')];
}

function targetsOf(name: string, file: string): string[] {
  if (!/^(\.{0,2}\/|\.\.?$|file:\/\/\/)/.test(name)) return packageTargets(name, file);
  const [fixed = '', computed] = name.replace(/[?#].*/, '').split('${');
  const path = fixed.startsWith('file:') ? pathOfUrl(fixed) : resolve(dirname(file), fixed);
  // A computed name, as in `./plugins/${name}.js`, can be any file of its folder.
  if (computed !== undefined) return [fixed.endsWith('/') ? path : dirname(path)];
  // TypeScript's `./a.js` is `a.ts`.
  const candidates = [...ENDINGS.map((ending) => path + ending), path.replace(/\.([cm]?)js(x?)$/, '.$1ts$2')];
  return candidates.filter((candidate) => statOf(candidate)?.isFile());
}

function pathOfUrl(url: string): string {
  try {
    return fileURLToPath(url);
  } catch {
    return '';
  }
}

function packageTargets(name: string, file: string): string[] {
  const [scope = '', rest = ''] = name.split('/');
  const packageName = scope.startsWith('@') ? `${scope}/${rest}` : scope;
  const folders = foldersAbove(file).reverse();
  const packages = folders.map((folder) => join(folder, PACKAGES)).find((folder) => statOf(join(folder, packageName)));
  const resolved = resolvedBy(file, name);
  // A linked package, as in a monorepo, lies outside the folder of packages.
  if (packages) return [packages, resolved ?? join(packages, packageName)];
  // The project's own name, or a `#name`, leads where its package.json says.
  const manifest = folders.map((folder) => join(folder, 'package.json')).find(statOf);
  return resolved && manifest ? [resolved, manifest] : [];
}

function resolvedBy(file: string, name: string): string | undefined {
  try {
    return createRequire(file).resolve(name);
  } catch {
    return undefined;
  }
}
