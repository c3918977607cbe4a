import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BUILD = join(ROOT, 'dist');

const MODULES = [
  'boxes/errors.js',
  'codex/errors.js',
  'codex/held-calls.js',
  'codex/turn-events.js',
  'runtime/limits.js',
  'runtime/runtime.js',
];

/** The runtime under test, from the build or from a broken copy of it. */
export async function loadProduct(build = BUILD) {
  const modules = await Promise.all(MODULES.map((path) => import(pathToFileURL(join(build, path)).href)));
  return Object.assign({}, ...modules);
}
